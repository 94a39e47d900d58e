"""Tokenizer training, encoding and padding."""

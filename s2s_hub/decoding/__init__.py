"""Generation, streaming, scoring and attention maps for models with a decoder."""

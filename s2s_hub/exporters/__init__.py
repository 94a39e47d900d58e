"""Converts a trained model to ONNX."""

"""Runs a model on PyTorch or on ONNX Runtime, behind one interface."""

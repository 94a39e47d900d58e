"""Metrics, and `evaluate`."""

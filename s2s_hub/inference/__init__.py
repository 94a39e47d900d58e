"""Pipelines, and the conversion of their inputs and outputs."""

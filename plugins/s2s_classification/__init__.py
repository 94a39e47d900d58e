"""The `classification` task."""

from s2s_classification.task import Classification

__all__ = ["Classification"]

"""The `normalization` task."""

from s2s_normalization.task import Normalization

__all__ = ["Normalization"]

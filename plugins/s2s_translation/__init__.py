"""The `translation` task."""

from s2s_translation.task import Translation

__all__ = ["Translation"]

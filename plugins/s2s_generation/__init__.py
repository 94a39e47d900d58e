"""The `generation` task."""

from s2s_generation.task import Generation

__all__ = ["Generation"]

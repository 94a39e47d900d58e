"""The `summarization` task."""

from s2s_summarization.task import Summarization

__all__ = ["Summarization"]

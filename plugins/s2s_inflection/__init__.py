"""The `inflection` task."""

from s2s_inflection.task import Inflection

__all__ = ["Inflection"]

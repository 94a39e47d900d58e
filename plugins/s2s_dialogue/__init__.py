"""The `dialogue` task."""

from s2s_dialogue.task import Dialogue

__all__ = ["Dialogue"]

"""The `g2p` task."""

from s2s_g2p.task import GraphemeToPhoneme

__all__ = ["GraphemeToPhoneme"]

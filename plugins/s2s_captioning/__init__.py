"""Captioning: a picture in, and a sentence about it out."""

from s2s_captioning.task import Captioning

__all__ = ["Captioning"]

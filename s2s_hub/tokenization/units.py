"""The unit types of a vocabulary."""

from typing import Literal

Units = Literal["subwords", "characters", "words", "symbols"]

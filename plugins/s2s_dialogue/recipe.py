"""The keys of a dialogue recipe."""

from pydantic import Field

from s2s_dialogue.messages import MAX_TURNS
from s2s_hub import TextRecipe


class DialogueRecipe(TextRecipe):
    turns: int = Field(3, ge=1, le=MAX_TURNS)
    matching: float | None = Field(None, ge=0)
    keep_yaml_hashes: bool = False  # New runs take `true` from the default recipe.

    structural = TextRecipe.structural | {"turns", "matching"}

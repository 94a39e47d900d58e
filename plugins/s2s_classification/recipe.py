"""The keys of a classification recipe."""

from typing import Literal

from pydantic import Field

from s2s_hub import Recipe
from s2s_hub.models import Cell
from s2s_hub.toolkit import Units


class ClassificationRecipe(Recipe):
    source_units: Units | None = None
    vocab_size: int = Field(8000, ge=1)
    lowercase: bool = True
    hidden_size: int = Field(96, ge=2, le=4096, multiple_of=2)
    encoder_layers: int = Field(1, ge=1, le=16)
    cell: Cell = "lstm"
    dropout: float = Field(0.4, ge=0, lt=1)
    word_dropout: float = Field(0.25, ge=0, lt=1)
    adversarial: float = Field(0.6, ge=0)
    naive_bayes: bool = True
    merge_labels: Literal["none", "text", "all"] = "text"  # New runs take "all" from the default recipe.
    replay_rows: int | None = Field(None, ge=0)

    structural = frozenset(
        {"source_units", "vocab_size", "lowercase", "hidden_size", "encoder_layers", "cell", "merge_labels"}
    )

"""The processor of the classification task."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from transformers import TokenizersBackend


@dataclass(frozen=True)
class ClassificationProcessor:
    """A stock tokenizer for the texts, and the label names in the order of their ids."""

    tokenizer: TokenizersBackend
    labels: Sequence[str]

    def save_pretrained(self, directory: str | PathLike[str]) -> None:
        """Save the tokenizer. The labels are saved as `id2label` in the model's config."""
        self.tokenizer.save_pretrained(directory)

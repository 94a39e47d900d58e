"""The recipe keys of a language model, and the defaults that depend on the corpus and the budget."""

from typing import Literal, Self

from pydantic import Field

from s2s_hub import Budget, Recipe, toolkit
from s2s_hub.models import Cell


class GenerationRecipe(Recipe):
    units: Literal["characters", "subwords"] = "subwords"
    vocab_size: int | None = Field(None, ge=1)
    hidden_size: int | None = Field(None, ge=2, le=4096, multiple_of=2)
    decoder_layers: int = Field(2, ge=1, le=16)
    cell: Cell = "lstm"
    dropout: float | None = Field(None, ge=0, lt=1)
    recall: int = Field(2048, ge=0, le=16384)
    span: int = Field(32, ge=2, le=1000)
    temperature: float = Field(0.8, gt=0)
    max_new_tokens: int = Field(300, ge=1)

    structural = frozenset({"units", "vocab_size", "hidden_size", "decoder_layers", "cell", "recall"})

    def resolve_defaults(self, token_count: int, vocab_size: int, budget: Budget) -> Self:
        # Smaller than a translation model: sampling reads every weight for each token, so it is memory-bound.
        hidden_size = self.hidden_size or 3 * toolkit.select_hidden_size(token_count, budget, 64) // 4
        flops_per_token = 6 * hidden_size * (8 * self.decoder_layers * hidden_size + vocab_size) + 5e5
        batch_tokens, steps = toolkit.select_batch_and_steps(token_count, flops_per_token, budget, self.batch_tokens, 1)
        learning_rate = self.learning_rate or toolkit.select_learning_rate(hidden_size)
        return self.with_defaults(
            hidden_size=hidden_size,
            batch_tokens=batch_tokens,
            learning_rate=learning_rate,
            dropout=toolkit.select_dropout(steps * batch_tokens / token_count),
            weight_decay=toolkit.select_weight_decay(learning_rate, steps),
        )

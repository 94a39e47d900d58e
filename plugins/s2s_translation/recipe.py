"""The translation recipe, which selects the model's depth from the budget."""

from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from s2s_hub import Budget, TextRecipe, toolkit

_MIN_TOKENS_FOR_TWO_LAYERS = 4e6  # Below it, more steps of a one-layer model gain more than second layers do.
_WIDTH_FLOPS_FRACTION = 0.2  # A one-layer model gains more from additional steps than from a larger `hidden_size`.
_SAMPLED_TOKENS = 600


class TranslationRecipe(TextRecipe):
    copy_examples: float | None = Field(None, ge=0, le=1)
    lowercase_source: bool | None = None

    structural = TextRecipe.structural | {"lowercase_source"}

    @model_validator(mode="after")
    def _validate_lowercase_source(self) -> Self:
        if self.lowercase_source and (self.shared_vocab or self.copying):
            raise ValueError("lowercase_source=true needs shared_vocab=false and copying=false")
        return self

    def resolve_defaults(self, token_count: int, vocab_size: int, budget: Budget, target_fraction: float = 1) -> Self:
        """The classic architectures keep the settings of their papers."""
        recipe = self
        if self.attention == "multi-head":
            recipe = recipe.with_defaults(counted_start=True)
            if toolkit.estimate_token_budget(budget, vocab_size) < _MIN_TOKENS_FOR_TWO_LAYERS:
                recipe = recipe._with_one_layer_defaults(token_count, budget)
        return super(TranslationRecipe, recipe).resolve_defaults(token_count, vocab_size, budget, target_fraction)

    def _with_one_layer_defaults(self, token_count: int, budget: Budget) -> Self:
        reduced_budget = replace(budget, flops=_WIDTH_FLOPS_FRACTION * budget.flops)
        hidden_size = self.hidden_size or toolkit.select_hidden_size(token_count, reduced_budget, self.width_multiple)
        return self.with_defaults(
            encoder_layers=1,
            decoder_layers=1,
            hidden_size=hidden_size,
            tracking=True,
            tie_word_embeddings=self.shared_vocab is not False or bool(self.vectors),
            sampled_tokens=0 if self.copying else _SAMPLED_TOKENS,
            learning_rate=round(0.003 * min(256 / hidden_size, (256 / hidden_size) ** 0.5), 5),
            embedding_rate=1.5,
        )

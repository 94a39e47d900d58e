"""The recipes of tasks that generate text, and the defaults that depend on the corpus and the budget."""

import math
from typing import Self

from pydantic import Field, model_validator
from transformers import PreTrainedConfig

from s2s_hub.models.configuration_recurrent import AttentionKind, Cell, Context, check_architecture
from s2s_hub.tasks import hyperparameters
from s2s_hub.tasks.recipe import Recipe
from s2s_hub.tasks.types import Budget
from s2s_hub.tokenization.units import Units


class DecoderRecipe(Recipe):
    """The keys of the decoder and its search, for any kind of source."""

    target_units: Units | None = None
    vocab_size: int | None = Field(None, ge=1)
    hidden_size: int | None = Field(None, ge=2, le=4096)
    decoder_layers: int = Field(2, ge=1, le=16)
    cell: Cell = "lstm"
    attention: AttentionKind = "multi-head"
    attention_heads: int = Field(4, ge=1, le=32)
    context: Context | None = None

    dropout: float | None = Field(None, ge=0, lt=1)
    token_dropout: float = Field(0, ge=0, lt=1)
    label_smoothing: float | None = Field(None, ge=0, lt=1)
    sampled_tokens: int = Field(0, ge=0)
    num_beams: int = Field(5, ge=1, le=64)
    length_penalty: float = 1.0
    no_repeat_phrase_size: int | None = Field(None, ge=0)

    structural = frozenset(
        {
            "target_units",
            "vocab_size",
            "hidden_size",
            "decoder_layers",
            "cell",
            "attention",
            "attention_heads",
            "context",
        }
    )

    @model_validator(mode="after")
    def _validate_architecture(self) -> Self:
        check_architecture(self.hidden_size, self.attention_heads, self.attention, self.context)
        return self

    @property
    def width_multiple(self) -> int:
        return math.lcm(32, self.attention_heads)

    @property
    def layer_counts(self) -> tuple[int, int]:
        """The number of recurrent layers in the encoder and in the decoder."""
        return 0, self.decoder_layers

    def inherit_from(self, config: PreTrainedConfig) -> Self:
        """Also lower the learning rate and the weight decay, to limit forgetting."""
        return super().inherit_from(config).with_defaults(learning_rate=0.001, weight_decay=0.05)

    def resolve_defaults(self, token_count: int, vocab_size: int, budget: Budget, target_share: float = 1) -> Self:
        """Fill in the keys that are not set. `target_share` is the fraction of `token_count` that is in targets."""
        hidden_size = self.hidden_size or hyperparameters.select_hidden_size(token_count, budget, self.width_multiple)
        class_count = min(vocab_size, 2 * self.sampled_tokens or vocab_size)
        token_flops = hyperparameters.estimate_flops_per_token(
            hidden_size, class_count, *self.layer_counts, target_share
        )
        batch_tokens, steps = hyperparameters.select_batch_and_steps(
            token_count, token_flops, budget, self.batch_tokens, target_share
        )
        learning_rate = self.learning_rate or hyperparameters.select_learning_rate(hidden_size)
        return self.with_defaults(
            hidden_size=hidden_size,
            context="state" if self.attention == "none" else "none",
            batch_tokens=batch_tokens,
            learning_rate=learning_rate,
            dropout=0.0 if self.memorize else hyperparameters.select_dropout(steps * batch_tokens / token_count),
            label_smoothing=0.0 if self.memorize else 0.1,
            weight_decay=0.01 if self.memorize else hyperparameters.select_weight_decay(learning_rate, steps),
        )


class TextRecipe(DecoderRecipe):
    source_units: Units | None = None
    shared_vocab: bool | None = None
    encoder_layers: int = Field(2, ge=1, le=16)
    bidirectional: bool = True
    copying: bool | None = None
    tracking: bool = False
    transducer: bool = False
    ngram_buckets: int = Field(0, ge=0, le=1 << 20)
    tie_word_embeddings: bool = True
    counted_start: bool = False

    structural = DecoderRecipe.structural | {
        "source_units",
        "shared_vocab",
        "encoder_layers",
        "bidirectional",
        "copying",
        "tracking",
        "transducer",
        "ngram_buckets",
        "tie_word_embeddings",
    }

    @model_validator(mode="after")
    def _validate_architecture(self) -> Self:
        context = None if self.transducer else self.context
        check_architecture(self.hidden_size, self.attention_heads, self.attention, context, self.tracking)
        if self.copying and (self.shared_vocab is False or self.label_smoothing):
            raise ValueError("copying needs a shared vocabulary and no label smoothing, so also set copying=false")
        if self.transducer and self.label_smoothing:
            raise ValueError("a transducer has no label smoothing, so also set transducer=false")
        return self

    @property
    def layer_counts(self) -> tuple[int, int]:
        return self.encoder_layers, self.decoder_layers

    def resolve_defaults(self, token_count: int, vocab_size: int, budget: Budget, target_share: float = 1) -> Self:
        recipe = self.with_defaults(copying=False)
        if self.copying or self.transducer:
            recipe = recipe.with_defaults(label_smoothing=0.0)
        return super(TextRecipe, recipe).resolve_defaults(token_count, vocab_size, budget, target_share)

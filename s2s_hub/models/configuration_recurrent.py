"""The base configuration, and those of the models that have the recurrent decoder."""

from typing import Any, Literal

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .hub_mixin import PrivateByDefault

LATEST_FORMAT_VERSION = 3
"""A model is saved in the oldest format version that supports its config. Version 2 adds `tracking`.
Version 3 adds `transducer`, `ngram_buckets`, the classifier's `ensemble_weights` and window scaling in forecasts."""

Cell = Literal["lstm", "gru", "rnn"]
AttentionKind = Literal["multi-head", "dot", "additive", "none"]
Context = Literal["none", "state", "first", "every", "only"]
"""How the encoder's summary reaches the decoder: not at all, as its initial state through a bridge, as its first
input, concatenated with every input, or as its only input."""


def check_architecture(
    hidden_size: int | None, attention_heads: int, attention: str, context: str | None, tracking: bool = False
) -> None:
    """Raise `ValueError` if the values are incompatible. `None` is a value that is undecided or does not apply."""
    if hidden_size and (hidden_size % 2 or hidden_size % attention_heads):
        raise ValueError(f"{hidden_size=} must be divisible by 2 and by {attention_heads=}")
    if attention == context == "none":
        raise ValueError("with attention='none' and context='none', the decoder has no access to the source")
    if tracking and attention != "multi-head":
        raise ValueError(f"tracking needs multi-head attention, not {attention=}")


@strict
class RecurrentConfig(PrivateByDefault, PreTrainedConfig):
    """`task` and `task_distribution` name the plugin that runs the model, and `task_options` belongs to it.

    `column_names` are those of the training table, if it had any. `vocabulary_checksum` identifies the tokenizer.
    """

    format_version: int = 1
    task: str | None = None
    task_distribution: str | None = None
    task_options: dict[str, Any] | None = None
    column_names: list[str] | None = None
    vocabulary_checksum: int | None = None

    hidden_size: int = 256
    cell: Cell = "lstm"
    dropout: float | int = 0.1

    def validate_format(self) -> None:
        if self.format_version > LATEST_FORMAT_VERSION:
            raise ValueError(
                f"The model has format version {self.format_version}, and this release of s2s-hub reads up to "
                f"{LATEST_FORMAT_VERSION}. Upgrade s2s-hub."
            )


@strict
class DecoderConfig(RecurrentConfig):
    """The keys of the recurrent decoder. `vocab_size` is the size of the target vocabulary.

    With `sampled_tokens`, the training loss is a sampled softmax over the batch's labels and that many other tokens.
    `token_dropout` is the probability that training hides a previous output token from the decoder's layers.
    """

    keys_to_ignore_at_inference = ["cache"]  # noqa: RUF012
    attribute_map = {"num_hidden_layers": "decoder_layers", "num_attention_heads": "attention_heads"}  # noqa: RUF012

    vocab_size: int = 6000
    decoder_layers: int = 2
    attention: AttentionKind = "multi-head"
    attention_heads: int = 4
    context: Context = "none"
    label_smoothing: float | int = 0.0
    sampled_tokens: int = 0
    token_dropout: float | int = 0.0

    is_encoder_decoder: bool = True
    tie_word_embeddings: bool = True
    use_cache: bool = True
    decoder_start_token_id: int = 0
    pad_token_id: int = 1
    eos_token_id: int = 2

    def describe_decoder(self) -> str:
        attention = "no" if self.attention == "none" else self.attention
        layers = f"{self.decoder_layers}-layer {self.cell.upper()}"
        return f"a {layers} decoder of width {self.hidden_size}, with {attention} attention"

    def validate_architecture(self) -> None:
        context = self.context if self.is_encoder_decoder else None
        check_architecture(self.hidden_size, self.attention_heads, self.attention, context)


@strict
class RecurrentSeq2SeqConfig(DecoderConfig):
    """With `source_vocab_size=None`, the encoder and the decoder share one embedding table.

    `ngram_buckets` is the size of a hashed table of source n-gram embeddings.
    `matching` is the weight of a contrastive loss between the encodings of a source and of its target.
    """

    model_type = "s2s_hub_seq2seq"

    source_vocab_size: int | None = None
    encoder_layers: int = 2
    bidirectional: bool = True
    copying: bool = False
    tracking: bool = False
    transducer: bool = False
    ngram_buckets: int = 0
    matching: float | int = 0.0

    def __post_init__(self, **kwargs: Any) -> None:
        self.format_version = max(
            self.format_version, 3 if self.transducer or self.ngram_buckets else 2 if self.tracking else 1
        )
        super().__post_init__(**kwargs)

    def validate_architecture(self) -> None:
        context = None if self.transducer else self.context
        check_architecture(self.hidden_size, self.attention_heads, self.attention, context, self.tracking)

    def validate_copying(self) -> None:
        if (self.copying or self.matching) and self.source_vocab_size is not None:
            raise ValueError(f"copying and matching need source_vocab_size=None, not {self.source_vocab_size}")


@strict
class CaptionerConfig(DecoderConfig):
    """`vision_config` defines the CNN. Its `feature_size` channels are pooled to at most `grid_size` cells a side."""

    model_type = "s2s_hub_captioner"
    sub_configs_defaults = {"vision_config": SubConfigSpec(AutoConfig, model_type="resnet")}  # noqa: RUF012

    vision_config: dict[str, Any] | PreTrainedConfig | None = None
    feature_size: int = 2048
    grid_size: int = 4
    feature_dropout: float | int = 0.0


@strict
class RecurrentLMConfig(DecoderConfig):
    """A text has no end token, and `bos_token_id` is a line break.

    `recall` is the number of recent tokens that the match model searches.
    `reset` is the probability, at each training step, that a stream's state is reset.
    """

    model_type = "s2s_hub_lm"

    attention: AttentionKind = "none"
    attention_heads: int = 1
    recall: int = 0
    reset: float | int = 0.005
    is_encoder_decoder: bool = False
    bos_token_id: int = 0
    eos_token_id: int | None = None  # type: ignore[assignment]

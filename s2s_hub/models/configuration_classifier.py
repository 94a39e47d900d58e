"""The configuration of the classifier."""

from typing import Any

from huggingface_hub.dataclasses import strict

from .configuration_recurrent import RecurrentConfig


@strict
class RecurrentClassifierConfig(RecurrentConfig):
    """`ensemble_weights` scale the logits of the network and of each member of `LinearClassifier`, in that order.
    The `confidence_` keys map the log-odds of the best label to those of its being correct (Platt scaling).

    `feature_count` is that module's number of n-grams, and 0 disables it. `vector_size` is the dimension of its static
    embeddings. The `typicality_` keys are a linear regression of its `compute_typicality` on the log of the token
    count, fitted on validation rows.

    A model of format version 1 has no `ensemble_weights`. Its network is averaged with a table of hashed tokens and
    token pairs, which has `buckets` rows.
    """

    model_type = "s2s_hub_classifier"

    vocab_size: int = 6000
    encoder_layers: int = 1
    bidirectional: bool = True
    word_dropout: float | int = 0.0
    adversarial: float | int = 0.0
    buckets: int = 0
    label_weights: list[float] | None = None
    pad_token_id: int = 1

    ensemble_weights: list[float] | None = None
    feature_count: int = 0
    vector_size: int = 0
    max_token_length: int = 0
    frequent_token_count: int = 0
    confidence_slope: float = 1.0
    confidence_intercept: float = 0.0
    typicality_intercept: float = -1.5
    typicality_slope: float = 0.0
    typicality_std: float = 0.6

    def __post_init__(self, **kwargs: Any) -> None:
        self.format_version = max(self.format_version, 3 if self.ensemble_weights else 1)
        super().__post_init__(**kwargs)

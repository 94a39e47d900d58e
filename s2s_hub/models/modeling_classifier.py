"""The classifier: an ensemble of the recurrent encoder and linear models on TF-IDF features."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.modeling_outputs import SequenceClassifierOutput

from .configuration_classifier import RecurrentClassifierConfig
from .encoder import Encoder
from .linear_classifier import LinearClassifier
from .loss import IGNORE_INDEX
from .modeling_base import RecurrentModel

# A text counts as in-distribution with probability 0.5 at this z-score of its typicality, and 0.98 one above it.
_TYPICALITY_THRESHOLD, _TYPICALITY_SLOPE = -2.3, 4.0


class EnsembleOutput(NamedTuple):
    member_logits: list[Tensor]  # [B, L] each
    logits: Tensor  # [B, L], their weighted sum
    typicality: Tensor | None  # [B]


class RecurrentForSequenceClassification(RecurrentModel):
    """The network trains alone, and `linear` is fitted outside gradient descent. Evaluation mode combines them.

    There, if the config has `ensemble_weights`, `softmax(logits)` is the probability of each label, and `exp(logits)`
    is its confidence: the probability that it is correct, which is low for text unlike the training data.
    """

    config: RecurrentClassifierConfig
    evidence: Tensor

    def __init__(self, config: RecurrentClassifierConfig) -> None:
        super().__init__(config)
        self.encoder = Encoder(config, config.vocab_size)
        self.dropout = nn.Dropout(config.dropout)
        self.head = nn.Linear(2 * config.hidden_size, config.num_labels)
        self.linear = LinearClassifier(config) if config.feature_count else None
        self.register_buffer("evidence", torch.zeros(config.buckets + 1, config.num_labels))  # The last row stays 0.
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        return_dict: bool | None = None,
        **unused: Any,
    ) -> SequenceClassifierOutput | tuple[Tensor, ...]:
        mask = input_ids != self.config.pad_token_id if attention_mask is None else attention_mask.bool()
        if self.training:
            logits, loss = self._run_training_pass(input_ids, mask, labels)
        else:
            logits = self._compute_evaluation_logits(input_ids, mask)
            loss = None if labels is None else self._compute_loss(logits, labels)
        output = SequenceClassifierOutput(loss=loss, logits=logits)
        return output.to_tuple() if return_dict is False else output

    def run_ensemble(self, input_ids: Tensor, mask: Tensor) -> EnsembleOutput:
        assert self.config.ensemble_weights
        member_logits = [self._run_network(input_ids, mask)]
        if self.linear:
            features = self.linear.compute_tfidf(self.linear.count_ngrams(input_ids, mask), input_ids.shape[0])
            member_logits += self.linear(features, self.linear.embed_texts(input_ids, mask))
        terms = [weight * logits for weight, logits in zip(self.config.ensemble_weights, member_logits, strict=True)]
        logits = torch.stack(terms).sum(0)
        if not self.linear:
            return EnsembleOutput(member_logits, logits, None)
        typicality = self.linear.compute_typicality(features, member_logits[1:], logits.argmax(1))
        return EnsembleOutput(member_logits, logits, typicality)

    @staticmethod
    def compute_best_log_odds(logits: Tensor) -> Tensor:
        """Return log(p / (1 - p)) for the largest probability p in each row, [B]. It is at most about 9."""
        return -((logits - logits.amax(1, keepdim=True)).exp().sum(1) - 1 + 1e-4).log()

    def _compute_evaluation_logits(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        if not self.config.ensemble_weights:
            logits = self._run_network(input_ids, mask)
            return (logits + self._sum_evidence(input_ids, mask)) / 2 if self.config.buckets else logits
        _, logits, typicality = self.run_ensemble(input_ids, mask)
        log_odds = self.config.confidence_slope * self.compute_best_log_odds(logits) + self.config.confidence_intercept
        penalty = functional.softplus(-log_odds)  # -log(sigmoid)
        if typicality is not None:
            expected = self.config.typicality_intercept + self.config.typicality_slope * mask.float().sum(1).log()
            z_scores = (typicality - expected) / self.config.typicality_std
            penalty = penalty + functional.softplus(_TYPICALITY_SLOPE * (_TYPICALITY_THRESHOLD - z_scores))
        return logits - (logits.amax(1) + penalty)[:, None]

    def _run_training_pass(
        self, input_ids: Tensor, mask: Tensor, labels: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        if self.config.word_dropout:  # An unmasked padding token represents an unknown word.
            dropped = torch.rand(input_ids.shape, device=input_ids.device) < self.config.word_dropout
            input_ids = input_ids.masked_fill(dropped, self.config.pad_token_id)
        embeddings = self.encoder.embedding(input_ids)
        logits = self._run_network(input_ids, mask, embeddings)
        if labels is None:
            return logits, None
        loss = self._compute_loss(logits, labels)
        if self.config.adversarial and embeddings.requires_grad:
            # Adversarial training (Miyato et al., 2017): perturb the embeddings along the loss gradient.
            (gradient,) = torch.autograd.grad(loss, embeddings)
            direction = functional.normalize(gradient.flatten(1), eps=1e-20).view_as(gradient)
            perturbed = embeddings + self.config.adversarial * direction
            loss = self._compute_loss(self._run_network(input_ids, mask, perturbed), labels)
        return logits, loss

    def _run_network(self, input_ids: Tensor, mask: Tensor, embeddings: Tensor | None = None) -> Tensor:
        states, mask = self.encoder(input_ids, mask, inputs_embeds=embeddings).last_hidden_state, mask[..., None]
        pooled = torch.cat([states.masked_fill(~mask, -1e4).amax(1), (states * mask).sum(1) / mask.long().sum(1)], 1)
        return self.head(self.dropout(pooled)).float()

    def _sum_evidence(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """Sum the rows of `evidence` for each token and each pair of adjacent tokens (format version 1)."""
        pairs = (input_ids[:, :-1] + 1) * 1_000_003 + input_ids[:, 1:]
        rows = torch.cat([input_ids, pairs], 1) * 40_503 % 2_147_483_647 % self.config.buckets
        rows = rows.masked_fill(~torch.cat([mask, mask[:, :-1] & mask[:, 1:]], 1), self.config.buckets)
        return self.evidence[rows].sum(1)

    def _compute_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        weights = logits.new_tensor(self.config.label_weights) if self.training and self.config.label_weights else None
        total = functional.cross_entropy(logits, labels, weights, reduction="sum")
        return total / (labels != IGNORE_INDEX).sum().clamp(min=1)

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.embedding

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        self.encoder.embedding = value

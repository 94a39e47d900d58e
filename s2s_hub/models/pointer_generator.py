"""Copying from the source: a pointer-generator (See et al., 2017) with no loop over time."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .encoder import EncoderOutput

_MIN_PROBABILITY = 1e-30


class CopyDistribution(NamedTuple):
    generation_prob: Tensor  # [B, T, 1], the probability of generating from the vocabulary
    copy_probs: Tensor  # [B, T, S], the remaining probability, by source position
    source_ids: Tensor  # [B, S]

    def mix(self, logits: Tensor) -> Tensor:
        """Return the log-probability of each token under the mixture, [B, T, V]."""
        probs = logits.float().softmax(-1) * self.generation_prob
        probs.scatter_add_(2, self.source_ids[:, None].expand_as(self.copy_probs), self.copy_probs)
        return (probs + _MIN_PROBABILITY).log()

    def mix_losses(self, losses: Tensor, labels: Tensor) -> Tensor:
        """Convert the negative log-likelihoods of `labels` under the vocabulary to those under the mixture, [B, T]."""
        copy_prob = (self.copy_probs * (labels[..., None] == self.source_ids[:, None])).sum(-1)
        return -(self.generation_prob[..., 0] * (-losses).exp() + copy_prob + _MIN_PROBABILITY).log()


class PointerGenerator(nn.Module):
    """Scores a source position by its content and by two features, whose weights depend on the decoder state.

    The position follows the previous output token, which lets a name be copied to its end; and its token has been
    generated already, which replaces See's coverage.
    """

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.query = nn.Linear(hidden_size, hidden_size, bias=False)
        self.controls = nn.Linear(hidden_size, 3)

    def forward(
        self, states: Tensor, input_ids: Tensor, source: EncoderOutput, previous_copied_mask: Tensor | None
    ) -> tuple[CopyDistribution, Tensor]:
        mask = source.mask[:, None]
        is_previous = (input_ids[..., None] == source.input_ids[:, None]) & mask  # [B, T, S]
        follows_previous = functional.pad(is_previous[..., :-1].float(), (1, 0))
        copied_mask = is_previous.long().cumsum(1) > 0
        if previous_copied_mask is not None:
            copied_mask = copied_mask | previous_copied_mask[:, None]

        gate, follow_weight, repeat_weight = self.controls(states).float().split(1, -1)
        keys, size = source.last_hidden_state, self.query.in_features  # The beams of a source share its keys.
        scores = self.query(states).reshape(keys.shape[0], -1, size) @ keys.transpose(1, 2)
        scores = scores.reshape_as(copied_mask).float() * size**-0.5
        # The constants are the initial values of the two weights.
        scores = scores + (follow_weight + 2) * follows_previous + (repeat_weight - 1) * copied_mask
        copy_probs = scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1) * (-gate).sigmoid()
        return CopyDistribution(gate.sigmoid(), copy_probs, source.input_ids), copied_mask[:, -1]

"""Attention with a monotonic bias and coverage, computed with no loop over time. The config key is `tracking`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .attention import Memory, MultiHeadAttention
from .layers import State

_SIMILARITY_SCALE, _MATCH_THRESHOLD = 12.0, 5.0


class CoverageGate(nn.Linear):
    """Predicts each head's weights for the three position features."""

    initial_biases = (2.0, 0.0, -1.0)


class CoverageAttention(MultiHeadAttention):
    """Aligns the previous output token with the source, by embedding similarity and the first head's scores.

    Each head then weights three features of a source position: it follows the aligned position, it is the aligned
    position, and it was aligned earlier, which is coverage (Tu et al., 2016). N is the number of target rows.
    """

    def __init__(self, hidden_size: int, head_count: int) -> None:
        super().__init__(hidden_size, head_count)
        self.controls = CoverageGate(hidden_size, 3 * head_count)

    def project_memory(self, source: Tensor, embeddings: Tensor, mask: Tensor) -> Memory:
        keys, values, bias, _ = super().project_memory(source, embeddings, mask)
        embeddings = (embeddings * (_SIMILARITY_SCALE / self.output.in_features)).to(keys.dtype).transpose(1, 2)
        return Memory(keys, values, bias - _MATCH_THRESHOLD, embeddings)  # The offset affects only the sigmoid.

    def create_initial_state(self, memory: Memory) -> State:
        return (torch.zeros_like(memory.bias),)

    def forward(
        self, states: Tensor, memory: Memory, input_embeddings: Tensor, state: State, mask: Tensor | None
    ) -> tuple[Tensor, Tensor, State]:
        """`state` holds the coverage, [N, 1, 1, S]."""
        scores = self.compute_scores(states, memory.keys) + memory.bias
        (source_count, head_count, _, source_length), (row_count, length, size) = scores.shape, states.shape
        aligned = torch.baddbmm(scores[:, 0], input_embeddings.reshape(source_count, -1, size), memory.embeddings)
        aligned = aligned.sigmoid().view(row_count, length, 1, source_length)
        aligned = aligned if mask is None else aligned * mask[..., None, None]
        coverage = (state[0] + (aligned.cumsum(1) if length > 1 else aligned)).clamp(max=1)
        features = torch.cat([functional.pad(aligned, (1, -1)), aligned, coverage], 2)
        offsets = self.controls(states).view(row_count, length, head_count, 3) @ features
        weights = (scores + offsets.view(source_count, -1, head_count, source_length).transpose(1, 2)).softmax(-1)
        return self.compute_context(weights, memory, states), weights, (coverage[:, -1:],)

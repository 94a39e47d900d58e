"""Attention over the source. The subclasses differ in their score function."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .layers import State

_MAX_BLOCK_ELEMENTS = 1 << 22


class Memory(NamedTuple):
    """One attention layer's projection of the source, which is constant during decoding."""

    keys: Tensor  # [B, A, S, any]
    values: Tensor  # [B, A, S, H/A]
    bias: Tensor  # [B, 1, 1, S], a large negative number at padding
    embeddings: Any = None  # [B, H, S], for coverage attention


class Attention(nn.Module):
    output: nn.Linear

    def __init__(self, hidden_size: int, head_count: int) -> None:
        super().__init__()

    def project_keys_values(self, source: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Return the keys and the values."""
        raise NotImplementedError

    def compute_scores(self, states: Tensor, keys: Tensor) -> Tensor:
        """Return [B, A, T, S]."""
        raise NotImplementedError

    def project_memory(self, source: Tensor, embeddings: Tensor, mask: Tensor) -> Memory:
        keys, values = self.project_keys_values(source, embeddings)
        bias = keys.new_zeros(mask.shape).masked_fill(~mask, torch.finfo(keys.dtype).min / 2)
        return Memory(keys.contiguous(), values.contiguous(), bias[:, None, None])

    def create_initial_state(self, memory: Memory) -> State:
        return ()

    def forward(
        self, states: Tensor, memory: Memory, input_embeddings: Tensor, state: State, mask: Tensor | None
    ) -> tuple[Tensor, Tensor, State]:
        """Return the context, the weights and the new `state`. The last three arguments serve stateful subclasses.

        `states` may have several rows for each source, such as its beams, which are treated as more target positions.
        """
        weights = (self.compute_scores(states, memory.keys) + memory.bias).softmax(-1)
        return self.compute_context(weights, memory, states), weights, state

    def compute_context(self, weights: Tensor, memory: Memory, states: Tensor) -> Tensor:
        return self.output((weights @ memory.values).transpose(1, 2).reshape_as(states))


class MultiHeadAttention(Attention):
    """Vaswani et al. (2017).

    The source embeddings are added to the values, a lexical shortcut (after Nguyen and Chiang, 2018)
    that passes token identity to the decoder before the encoder is trained.
    """

    def __init__(self, hidden_size: int, head_count: int) -> None:
        super().__init__(hidden_size, head_count)
        self.shape = (head_count, hidden_size // head_count)
        self.query = nn.Linear(hidden_size, hidden_size, bias=False)
        self.key = nn.Linear(hidden_size, hidden_size, bias=False)
        self.value = nn.Linear(hidden_size, hidden_size, bias=False)
        self.output = nn.Linear(hidden_size, hidden_size, bias=False)

    def project_keys_values(self, source: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        keys, values = self._split_heads(self.key(source), source), self.value(source)
        return keys * self.shape[1] ** -0.5, self._split_heads(values + embeddings.to(values.dtype), source)

    def compute_scores(self, states: Tensor, keys: Tensor) -> Tensor:
        return self._split_heads(self.query(states), keys) @ keys.transpose(2, 3)

    def _split_heads(self, states: Tensor, source: Tensor) -> Tensor:
        return states.reshape(source.shape[0], -1, *self.shape).transpose(1, 2)


class DotAttention(Attention):
    """Luong et al. (2015), divided by sqrt(H) because both sides are normalised to unit variance."""

    def __init__(self, hidden_size: int, head_count: int) -> None:
        super().__init__(hidden_size, head_count)
        self.output = nn.Linear(hidden_size, hidden_size, bias=False)

    def project_keys_values(self, source: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        return source[:, None] * self.output.in_features**-0.5, source[:, None]

    def compute_scores(self, states: Tensor, keys: Tensor) -> Tensor:
        return states.reshape(keys.shape[0], 1, -1, keys.shape[3]) @ keys.transpose(2, 3)


class AdditiveAttention(Attention):
    """Bahdanau et al. (2015): a one-layer network scores each pair of positions."""

    def __init__(self, hidden_size: int, head_count: int) -> None:
        super().__init__(hidden_size, head_count)
        self.query = nn.Linear(hidden_size, hidden_size // 2)
        self.key = nn.Linear(hidden_size, hidden_size // 2, bias=False)
        self.rating = nn.Linear(hidden_size // 2, 1, bias=False)
        self.output = nn.Linear(hidden_size, hidden_size, bias=False)

    def project_keys_values(self, source: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        return self.key(source)[:, None], source[:, None]

    def compute_scores(self, states: Tensor, keys: Tensor) -> Tensor:
        # [B, T, S, H/2] is computed in blocks of target positions, which bounds the memory for long pairs.
        queries = self.query(states).reshape(keys.shape[0], -1, keys.shape[3])
        blocks = [queries] if states.shape[1] == 1 else queries.split(max(1, _MAX_BLOCK_ELEMENTS // keys.numel()), 1)
        return torch.cat([self.rating((block[:, :, None] + keys).tanh_()) for block in blocks], 1)[:, None, :, :, 0]


ATTENTION_CLASSES: dict[str, type[Attention] | None] = {
    "multi-head": MultiHeadAttention,
    "dot": DotAttention,
    "additive": AdditiveAttention,
    "none": None,
}

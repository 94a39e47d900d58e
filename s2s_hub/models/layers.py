"""The recurrent layers, sequence dropout and tensor helpers."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

State = tuple[Tensor, ...]
"""A layer's hidden state, followed by the cell state of an LSTM; each [B, H]."""
_MAX_PARALLEL_ROWS, _MIN_PARALLEL_WEIGHTS = 32, 250_000


class SequenceDropout(nn.Dropout):
    """Drops the same features at every position of a sequence (Gal and Ghahramani, 2016)."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p:
            return input
        return input * functional.dropout(torch.ones_like(input[:, :1]), self.p)


class NgramEmbedding(nn.Embedding):
    """The sum of hashed embeddings of the two bigrams and the trigram around each token (after Joulin et al., 2017).

    They memorize local context in far fewer steps than a recurrent layer. Padding must have the id 0.
    """

    def forward(self, input: Tensor) -> Tensor:
        left, right = functional.pad(input, (1, -1)) * 1009 + input, functional.pad(input, (-1, 1))
        ngrams = torch.stack([left, right * 1009 + input + 1_000_003, left * 1009 + right], -1)
        return super().forward(ngrams % 2_147_483_647 * 40_503 % 2_147_483_647 % self.num_embeddings).sum(2)


class RecurrentLayer(nn.RNNBase):
    """A unidirectional layer over [B, T, H], which uses the fused kernel where possible."""

    step: ClassVar[Callable[..., Any]]
    state_count: ClassVar[int] = 1
    gate_biases: ClassVar[tuple[float, ...]]
    """Initial values in torch's order. The forget or update gate starts at 1 (Jozefowicz et al., 2015)."""

    def run(self, inputs: Tensor, state: State | None = None, mask: Tensor | None = None) -> tuple[Tensor, State]:
        """Where `mask` [B, T] is false, the state passes through unchanged."""
        if mask is None and (inputs.shape[1] > 1 or torch.jit.is_tracing()):
            # cuDNN needs contiguous states, which the chunks of a bridge's output are not.
            outputs, final_state = self(
                inputs, state and _to_torch_state(tuple(part[None].contiguous() for part in state))
            )
            return outputs, tuple(part[0] for part in _from_torch_state(final_state))

        # The fused kernel repacks its weights on every call, which costs far more than a single step.
        state, outputs = state or self.create_initial_state(inputs), []
        weights = (self.weight_ih_l0, self.weight_hh_l0, self.bias_ih_l0, self.bias_hh_l0)
        if mask is None:
            state = _from_torch_state(type(self).step(inputs.squeeze(1), _to_torch_state(state), *weights))
            return state[0].unsqueeze(1), state
        for position, vector in enumerate(inputs.unbind(1)):
            new_state = _from_torch_state(type(self).step(vector, _to_torch_state(state), *weights))
            state = tuple(part.where(mask[:, position, None], old) for part, old in zip(new_state, state, strict=True))
            outputs.append(state[0])
        return torch.stack(outputs, 1), state

    def create_initial_state(self, inputs: Tensor) -> State:
        return (inputs.new_zeros(inputs.shape[0], self.hidden_size),) * self.state_count


class LSTM(RecurrentLayer, nn.LSTM):
    """Hochreiter and Schmidhuber (1997)."""

    step = torch.lstm_cell
    state_count = 2
    gate_biases = (0.0, 1.0, 0.0, 0.0)


class GRU(RecurrentLayer, nn.GRU):
    """Cho et al. (2014)."""

    step = torch.gru_cell
    gate_biases = (0.0, 1.0, 0.0)


class RNN(RecurrentLayer, nn.RNN):
    """Elman (1990)."""

    step = torch.rnn_tanh_cell
    gate_biases = (0.0,)


def normalize_rms(states: Tensor, dims: tuple[int, ...]) -> Tensor:
    return states * (states.square().mean(dims, keepdim=True) + 1e-6).rsqrt()


def parallelize_linear(layer: nn.Linear) -> Callable[[Tensor], Tensor]:
    """Return `layer` for single steps as a batched product, which uses all cores even when there are few rows."""
    shard_count = math.gcd(torch.get_num_threads(), layer.out_features)
    is_unmodified = type(layer) is nn.Linear and not (layer._forward_hooks or layer._forward_pre_hooks)
    if shard_count == 1 or not is_unmodified or not layer.weight.is_cpu or layer.weight.numel() < _MIN_PARALLEL_WEIGHTS:
        return layer
    weight, bias = layer.weight.unflatten(0, (shard_count, -1)).transpose(1, 2), layer.bias.view(shard_count, 1, -1)

    def project(states: Tensor) -> Tensor:
        if torch.jit.is_tracing() or (row_count := states.shape[0]) > _MAX_PARALLEL_ROWS:
            return layer(states)
        outputs = torch.baddbmm(bias, states.transpose(0, 1).expand(shard_count, -1, -1), weight)
        return outputs.transpose(0, 1).reshape(row_count, 1, -1)

    return project


def create_rnn(cell: str, input_size: int, hidden_size: int) -> RecurrentLayer:
    layer_classes: dict[str, Callable[..., RecurrentLayer]] = {"lstm": LSTM, "gru": GRU, "rnn": RNN}
    return layer_classes[cell](input_size, hidden_size, batch_first=True)


def _to_torch_state(state: State) -> State | Tensor:
    return state if len(state) > 1 else state[0]


def _from_torch_state(state: State | Tensor) -> State:
    return (state,) if isinstance(state, Tensor) else state


def get_padding_mask(mask: Tensor | None, length: int) -> Tensor | None:
    """Return the last `length` columns of `mask`, or `None` if they have no padding."""
    if mask is None or mask[:, -length:].all():
        return None
    return mask[:, -length:].bool()

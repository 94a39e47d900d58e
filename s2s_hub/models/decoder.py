"""The recurrent decoder and its cache.

Each layer runs its RNN over the whole target and then attends at all positions at once, so training has no loop
over time. The next layer reads the attention output, which replaces input feeding (Luong et al., 2015).
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from transformers import Cache

from .attention import ATTENTION_CLASSES, Attention, Memory
from .configuration_recurrent import DecoderConfig
from .coverage_attention import CoverageAttention
from .encoder import EncoderOutput
from .layers import SequenceDropout, State, create_rnn
from .pointer_generator import CopyDistribution, PointerGenerator
from .transducer import Transducer, TransducerDistribution


class LayerCache(NamedTuple):
    state: State | None  # The RNN's state, followed by the attention's
    memory: Memory | None


class RecurrentCache(Cache):
    """The state and the attention memory of each layer, then a transducer's. The size is constant in T."""

    is_compileable = False
    is_croppable = False

    def __init__(
        self,
        entries: list[LayerCache],
        length: int,
        copied_mask: Tensor | None = None,
        token_window: Tensor | None = None,
    ) -> None:
        super().__init__(layers=[])
        self.entries, self.length = entries, length
        self.copied_mask = copied_mask  # [B, S], the source tokens that a copying model has generated
        self.token_window = token_window  # [B, W], the most recent tokens of a language model

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.length

    def reorder_cache(self, beam_idx: Tensor) -> None:
        # A beam's parent belongs to the same source, so the memories need no reordering.
        self.entries = [
            LayerCache(state and tuple(part[beam_idx] for part in state), memory) for state, memory in self.entries
        ]
        self.copied_mask, self.token_window = (
            None if tensor is None else tensor[beam_idx] for tensor in (self.copied_mask, self.token_window)
        )


class DecoderOutput(NamedTuple):
    hidden_states: tuple[Tensor, ...]  # The input of each layer, then the output; each [B, T, H]
    attentions: tuple[Tensor, ...]  # [B, A, T, S] for each attention layer; or a transducer's alignment, with A = 1
    cache: RecurrentCache
    copy: CopyDistribution | TransducerDistribution | None  # What `lm_head`'s distribution is mixed with


class DecoderLayer(nn.Module):
    def __init__(self, config: DecoderConfig, attention_class: type[Attention] | None) -> None:
        super().__init__()
        size = config.hidden_size
        self.concatenates_summary = config.context == "every"
        self.recurrence_norm = nn.LayerNorm(size)
        self.recurrence = create_rnn(config.cell, 2 * size if self.concatenates_summary else size, size)
        self.bridge = nn.Linear(size, self.recurrence.state_count * size) if config.context == "state" else None
        self.attention_norm = nn.LayerNorm(size) if attention_class else nn.Identity()
        self.attention = attention_class(size, config.attention_heads) if attention_class else None
        self.dropout = SequenceDropout(config.dropout)

    def create_cache(self, source: EncoderOutput) -> LayerCache:
        state = self.recurrence.create_initial_state(source.last_hidden_state)
        if self.bridge:
            state = self.bridge(source.summary).tanh().to(source.summary.dtype).chunk(self.recurrence.state_count, -1)
        if self.attention is None:
            return LayerCache(state, None)
        memory = self.attention.project_memory(source.last_hidden_state, source.embeddings, source.mask)
        return LayerCache((*state, *self.attention.create_initial_state(memory)), memory)

    def forward(
        self, states: Tensor, source: EncoderOutput, cache: LayerCache, mask: Tensor | None
    ) -> tuple[Tensor, LayerCache, Tensor | None]:
        state, state_count = cache.state or (), self.recurrence.state_count
        rnn_input = normalized = self.recurrence_norm(states)
        if self.concatenates_summary:
            rnn_input = torch.cat([rnn_input, source.summary[:, None].expand_as(rnn_input)], -1)
        rnn_output, rnn_state = self.recurrence.run(rnn_input, state[:state_count] or None, mask)
        states = states + (self.dropout(rnn_output) if self.training else rnn_output)
        if self.attention is None:
            return states, LayerCache(rnn_state, None), None
        context, weights, attention_state = self.attention(
            self.attention_norm(states), cache.memory, normalized, state[state_count:], mask
        )
        states = states + (self.dropout(context) if self.training else context)
        return states, LayerCache((*rnn_state, *attention_state), cache.memory), weights


class Decoder(nn.Module):
    def __init__(
        self, config: DecoderConfig, copying: bool = False, tracking: bool = False, transducer: bool = False
    ) -> None:
        super().__init__()
        self.context, self.start_token_id = config.context, config.decoder_start_token_id
        self.token_dropout, self.pad_token_id = config.token_dropout, config.pad_token_id
        self.embedding = nn.Embedding(config.vocab_size, config.hidden_size)
        self.dropout = SequenceDropout(config.dropout)
        layers = nn.ModuleList(
            DecoderLayer(config, CoverageAttention if tracking and not index else ATTENTION_CLASSES[config.attention])
            for index in range(config.decoder_layers)
        )
        self.layers = cast(Sequence[DecoderLayer], layers)
        self.norm = nn.LayerNorm(config.hidden_size)
        self.pointer = PointerGenerator(config.hidden_size) if copying and not transducer else None
        self.transducer = Transducer(config, copying) if transducer else None

    def create_cache(self, source: EncoderOutput) -> RecurrentCache:
        entries = [layer.create_cache(source) for layer in self.layers]
        if self.transducer:
            memory = self.transducer.project_memory(source)
            entries.append(LayerCache(self.transducer.create_initial_state(memory), memory))
        return RecurrentCache(entries, 0)

    def forward(
        self,
        input_ids: Tensor,
        source: EncoderOutput,
        cache: RecurrentCache | None = None,
        mask: Tensor | None = None,
        extra_embeddings: Tensor | None = None,
    ) -> DecoderOutput:
        """Continue from `cache` without modifying it. `extra_embeddings` are added to those of `input_ids`."""
        if cache is None:
            cache = self.create_cache(source)
        states = self._embed_inputs(input_ids, source)
        states = states if extra_embeddings is None else states + extra_embeddings
        states = self.dropout(states) if self.training else states
        layer_inputs, attentions, entries = [], [], []
        for layer, entry in zip(self.layers, cache.entries, strict=False):
            layer_inputs.append(states)
            states, entry, weights = layer(states, source, entry, mask)
            entries.append(entry)
            if weights is not None:
                attentions.append(weights)
        states = self.norm(states)
        copy, copied_mask = self.pointer(states, input_ids, source, cache.copied_mask) if self.pointer else (None, None)
        if self.transducer:
            state, memory = cache.entries[-1]
            assert memory
            copy, positions, state = self.transducer(states, input_ids, source, memory, state)
            entries.append(LayerCache(state, memory))
            attentions = [positions]
            states = states + self.transducer.compute_context(positions, memory).to(states.dtype)
        cache = RecurrentCache(entries, cache.length + input_ids.shape[1], copied_mask)
        return DecoderOutput((*layer_inputs, states), tuple(attentions), cache, copy)

    def _embed_inputs(self, input_ids: Tensor, source: EncoderOutput) -> Tensor:
        if self.training and self.token_dropout:
            is_dropped = torch.rand(input_ids.shape, device=input_ids.device) < self.token_dropout
            input_ids = input_ids.masked_fill(is_dropped & (input_ids != self.start_token_id), self.pad_token_id)
        # Not scaled by sqrt(H), unlike a Transformer's: they would dominate the RNN output in the residual stream.
        embeddings = self.embedding(input_ids)
        if self.context not in ("first", "only"):
            return embeddings
        summary = source.summary[:, None] * self.embedding.embedding_dim**-0.5  # The norm of an embedding.
        if self.context == "only":
            return summary.expand_as(embeddings)
        return summary.where(input_ids[..., None] == self.start_token_id, embeddings)

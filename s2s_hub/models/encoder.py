"""The recurrent encoder."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from .configuration_classifier import RecurrentClassifierConfig
from .configuration_recurrent import RecurrentSeq2SeqConfig
from .layers import NgramEmbedding, SequenceDropout, create_rnn, normalize_rms

EncoderConfig = RecurrentSeq2SeqConfig | RecurrentClassifierConfig


@dataclass
class EncoderOutput(BaseModelOutput):
    """Beam search repeats each top-level tensor along its first dimension, so all are batch-first."""

    embeddings: Any = None  # [B, S, H], at unit scale
    mask: Any = None  # [B, S], false at padding
    summary: Any = None  # [B, H], the final states, if the decoder reads them
    input_ids: Any = None  # [B, S], to copy from

    def select_rows(self, indices: Tensor) -> "EncoderOutput":
        """Index the batch dimension, so that a source with many targets is encoded once."""
        tensors = {name: value for name, value in self.items() if isinstance(value, Tensor)}
        return EncoderOutput(**{name: value.index_select(0, indices) for name, value in tensors.items()})


class EncoderLayer(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.hidden_size)
        shape = (config.cell, config.hidden_size, config.hidden_size // (2 if config.bidirectional else 1))
        self.rightward = create_rnn(*shape)
        self.leftward = create_rnn(*shape) if config.bidirectional else None
        self.dropout = SequenceDropout(config.dropout)

    def forward(self, states: Tensor, reverse_order: Tensor) -> Tensor:
        normalized = self.norm(states)
        rnn_output, _ = self.rightward.run(normalized)
        if self.leftward:
            # Packed sequences are 2 to 3 times slower on a CPU. Reversing within each length keeps the padding last.
            backward_output, _ = self.leftward.run(_permute(normalized, reverse_order))
            rnn_output = torch.cat([rnn_output, _permute(backward_output, reverse_order)], -1)
        return states + self.dropout(rnn_output)


class Encoder(nn.Module):
    main_input_name = "input_ids"

    def __init__(
        self, config: EncoderConfig, vocab_size: int, outputs_summary: bool = False, ngram_buckets: int = 0
    ) -> None:
        super().__init__()
        self.pad_token_id, self.bidirectional = config.pad_token_id, config.bidirectional
        self.outputs_summary = outputs_summary
        self.embedding = nn.Embedding(vocab_size, config.hidden_size)
        self.ngram_embedding = NgramEmbedding(ngram_buckets, config.hidden_size) if ngram_buckets else None
        self.dropout = SequenceDropout(config.dropout)
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.norm = nn.LayerNorm(config.hidden_size)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        output_attentions: bool | None = False,
        output_hidden_states: bool | None = False,
        inputs_embeds: Tensor | None = None,
        **unused: Any,
    ) -> EncoderOutput:
        mask = input_ids != self.pad_token_id if attention_mask is None else attention_mask.bool()
        # Move each row's padding to the end, so that left and right padding give the same result.
        positions, lengths = torch.arange(mask.shape[1], device=mask.device), mask.long().sum(1, keepdim=True)
        restore_order = torch.where(mask, mask.long().cumsum(1), lengths + (~mask).long().cumsum(1)) - 1
        compact_order = restore_order.scatter(1, restore_order, positions.expand_as(restore_order))
        reverse_order = torch.where(positions < lengths, lengths - 1 - positions, positions)

        embeddings = self.embedding(input_ids) if inputs_embeds is None else inputs_embeds
        if self.ngram_embedding:
            embeddings = embeddings + self.ngram_embedding(input_ids * mask)
        embeddings = self.dropout(embeddings)
        states = _permute(embeddings, compact_order)
        layer_inputs = []
        for layer in self.layers:
            layer_inputs.append(states)
            states = layer(states, reverse_order)
        summary = self.norm(self._get_final_states(states, lengths)) if self.outputs_summary else None
        states = self.norm(_permute(states, restore_order))
        hidden_states = None
        if output_hidden_states:
            hidden_states = (*(_permute(layer_input, restore_order) for layer_input in layer_inputs), states)
        return EncoderOutput(
            last_hidden_state=states,
            hidden_states=hidden_states,
            attentions=() if output_attentions else None,
            embeddings=normalize_rms(embeddings, (2,)),
            mask=mask,
            summary=summary,
            input_ids=input_ids,
        )

    def _get_final_states(self, states: Tensor, lengths: Tensor) -> Tensor:
        """Return the forward RNN's state at the last token and the backward RNN's at the first."""
        last = states[torch.arange(states.shape[0], device=states.device), lengths[:, 0] - 1]
        half = states.shape[-1] // 2
        return torch.cat([last[:, :half], states[:, 0, half:]], -1) if self.bidirectional else last


def _permute(states: Tensor, order: Tensor) -> Tensor:
    """Reorder each row of [B, S, H] by [B, S], copying whole vectors, which is faster than `gather`."""
    offsets = torch.arange(order.shape[0], device=order.device)[:, None] * order.shape[1]
    return states.flatten(0, 1).index_select(0, (order + offsets).flatten()).view(states.shape)

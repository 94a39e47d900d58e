"""An output layer with hard, mostly monotonic attention, which is marginalized exactly (Wu and Cotterell, 2019).

Each output token is emitted from one source position, a latent variable. The forward algorithm tracks its
distribution given the earlier tokens, so the model remains autoregressive and needs no special search.
N is the number of target rows, and C the number of emission classes.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .attention import Memory
from .configuration_recurrent import DecoderConfig
from .encoder import EncoderOutput
from .layers import State

_RESERVED_TOKEN_COUNT = 259  # The special tokens and the 256 byte tokens, which are too rare to have classes.
_COPY_CLASS, _FALLBACK_CLASS, _END_CLASS, _FIRST_TOKEN_CLASS = range(4)
_TRANSITION_BIASES = (0.0, 2.0, 0.0, -1.0, -2.0, -2.0)  # The offsets 0 to 4, then a jump.
_MIN_PROBABILITY = 1e-20
_MAX_BLOCK_ELEMENTS = 1 << 24


class EmissionClasses(NamedTuple):
    """The end token has a class, and so has each of the `token_count` tokens from `first_token_id`."""

    eos_token_id: int
    first_token_id: int
    token_count: int

    def classify_tokens(self, token_ids: Tensor) -> Tensor:
        indices = token_ids - self.first_token_id
        other_classes = torch.where(token_ids == self.eos_token_id, _END_CLASS, _FALLBACK_CLASS)
        return torch.where((indices >= 0) & (indices < self.token_count), indices + _FIRST_TOKEN_CLASS, other_classes)


class TransducerDistribution(NamedTuple):
    class_probs: Tensor  # [N, T, C]
    copy_probs: Tensor  # [N, T, S]
    source_ids: Tensor  # [N, S]
    classes: EmissionClasses

    def mix(self, logits: Tensor) -> Tensor:
        """Return the log-probability of each token, [N, T, V]. `logits` distribute the fallback class."""
        eos_token_id, first_token_id, token_count = self.classes
        _, fallback, end, tokens = self.class_probs.split([1, 1, 1, token_count], 2)
        probs = torch.cat([functional.pad(end, (eos_token_id, first_token_id - eos_token_id - 1)), tokens], 2)
        if added_count := int(logits.shape[2]) - first_token_id - token_count:  # After `resize_token_embeddings`.
            probs = functional.pad(probs, (0, added_count))
        probs = probs + fallback * logits.float().softmax(-1)
        probs.scatter_add_(2, self.source_ids[:, None].expand_as(self.copy_probs), self.copy_probs)
        return (probs + _MIN_PROBABILITY).log()

    def mix_losses(self, losses: Tensor, labels: Tensor) -> Tensor:
        """Convert the negative log-likelihoods of `labels` under the fallback to those under the mixture, [N, T]."""
        classes = self.classes.classify_tokens(labels)
        probs = self.class_probs.gather(2, classes[..., None])[..., 0] * (classes != _FALLBACK_CLASS)
        probs = probs + (self.copy_probs * (labels[..., None] == self.source_ids[:, None])).sum(-1)
        return -(probs + self.class_probs[..., _FALLBACK_CLASS] * (-losses).exp() + _MIN_PROBABILITY).log()


class TransducerHead(nn.Linear):
    """Scores the emission classes and the transitions. Initially it favours advancing by one, and copying."""

    def __init__(self, hidden_size: int, token_count: int, copying: bool) -> None:
        self.initial_biases = (4.0 if copying else -10.0, -2.0, 0.0, *[0.0] * token_count, *_TRANSITION_BIASES)
        super().__init__(hidden_size, len(self.initial_biases))


class Transducer(nn.Module):
    """A token is emitted by its own class, as a copy of the aligned source token, or by the fallback to `lm_head`.

    Before each token, the position advances by an offset, or jumps to where a dot-product attention points.
    """

    def __init__(self, config: DecoderConfig, copying: bool) -> None:
        super().__init__()
        size, self.copying = config.hidden_size, copying
        first_token_id = _RESERVED_TOKEN_COUNT if config.vocab_size > _RESERVED_TOKEN_COUNT else config.eos_token_id + 1
        self.classes = EmissionClasses(config.eos_token_id, first_token_id, config.vocab_size - first_token_id)
        self.class_count = _FIRST_TOKEN_CLASS + self.classes.token_count
        self.query = nn.Linear(size, size)
        self.key = nn.Linear(size, size, bias=False)
        self.jump_query = nn.Linear(size, size, bias=False)
        self.head = TransducerHead(size, self.classes.token_count, copying)

    def project_memory(self, source: EncoderOutput) -> Memory:
        keys = self.key(source.last_hidden_state + source.embeddings)
        return Memory(keys[:, None], source.last_hidden_state, (~source.mask[:, None]).float() * -1e9)

    def create_initial_state(self, memory: Memory) -> State:
        """The state is the joint probability of the last token's position and class, [N, S, C]."""
        return (torch.zeros_like(memory.bias).transpose(1, 2).repeat(1, 1, self.class_count),)

    def forward(
        self, states: Tensor, input_ids: Tensor, source: EncoderOutput, memory: Memory, state: State
    ) -> tuple[TransducerDistribution, Tensor, State]:
        """Return the distribution of the next tokens, that of their positions [N, 1, T, S], and the new state."""
        blocks = [(states, input_ids)]
        if states.shape[1] > 1:  # [N, T, S, H] is computed in blocks of positions, which bounds the memory.
            block_size = max(1, _MAX_BLOCK_ELEMENTS // memory.keys.numel())
            blocks = list(zip(states.split(block_size, 1), input_ids.split(block_size, 1), strict=True))
        source_ids = source.input_ids if self.copying else torch.zeros_like(source.input_ids)
        (joint,), outputs = state, []
        for block_states, token_ids in blocks:
            emissions, transitions, jumps = self._compute_probabilities(block_states, memory)
            likelihoods = [self._compute_likelihoods(joint[:, None], token_ids[:, :1], source_ids)[:, 0]]
            if token_ids.shape[1] > 1:  # Rolling the ids is cheaper than slicing `emissions`.
                likelihoods += self._compute_likelihoods(emissions, token_ids.roll(-1, 1), source_ids).unbind(1)[:-1]
            is_start = token_ids < self.classes.eos_token_id
            priors = _run_forward_algorithm(likelihoods, transitions, jumps, is_start, source.mask)
            joint = priors[:, -1, :, None] * emissions[:, -1]
            with torch.autocast(states.device.type, enabled=False):
                class_probs = (priors[:, :, None] @ emissions)[:, :, 0]
            outputs.append((class_probs, priors * emissions[..., _COPY_CLASS], priors))
        class_probs, copy_probs, priors = (torch.cat(parts, 1) for parts in zip(*outputs, strict=True))
        return TransducerDistribution(class_probs, copy_probs, source_ids, self.classes), priors[:, None], (joint,)

    def compute_context(self, positions: Tensor, memory: Memory) -> Tensor:
        """Return the expected source state, [N, T, H], by which the fallback depends on the aligned position."""
        source_count, source_length, size = memory.values.shape
        context = positions.reshape(source_count, -1, source_length).to(memory.values.dtype) @ memory.values
        return context.reshape(positions.shape[0], -1, size)

    def _compute_probabilities(self, states: Tensor, memory: Memory) -> tuple[Tensor, Tensor, Tensor]:
        """Return the emissions [N, T, S, C], the transitions [N, T, S, 6] and the jump targets [N, T, S]."""
        row_count, length, size = states.shape
        states = states.reshape(memory.keys.shape[0], -1, size)  # The beams of a source share its memory.
        logits = self.head((self.query(states)[:, :, None] + memory.keys).relu_()).float()
        logits = logits.reshape(row_count, length, -1, self.head.out_features)
        emissions, transitions = logits.split([self.class_count, len(_TRANSITION_BIASES)], 3)
        jumps = (self.jump_query(states) @ memory.values.transpose(1, 2)).float() * self.key.in_features**-0.5
        return (
            emissions.softmax(-1),
            transitions.softmax(-1),
            (jumps + memory.bias).softmax(-1).view(row_count, length, -1),
        )

    def _compute_likelihoods(self, emissions: Tensor, token_ids: Tensor, source_ids: Tensor) -> Tensor:
        """Return the probability of each token's class, or of a copy of it, at each source position, [N, T, S]."""
        classes = self.classes.classify_tokens(token_ids)[:, :, None, None].expand_as(emissions[..., :1])
        probs = emissions.gather(3, torch.cat([classes, torch.full_like(classes, _COPY_CLASS)], 3))
        return probs[..., 0] + probs[..., 1] * (token_ids[..., None] == source_ids[:, None])


def _run_forward_algorithm(
    likelihoods: list[Tensor], transitions: Tensor, jumps: Tensor, is_start: Tensor, mask: Tensor
) -> Tensor:
    """Return the distribution of each next token's position, [N, T, S].

    `likelihoods[t]` [N, S] is that of input token t, the first one already multiplied by its prior. Where `is_start`
    [N, T], at the start token and at padding, the position is reset to the first.
    """
    positions, is_start = torch.arange(mask.shape[1], device=mask.device), is_start[..., None]
    is_first = (mask.long().cumsum(1) == 1) & mask
    resets = (is_first[:, None] & is_start).float() + mask[:, None].float() * _MIN_PROBABILITY
    last_positions = (positions * mask).amax(1)[:, None, None]
    offset_count = len(_TRANSITION_BIASES) - 1
    offsets = torch.arange(offset_count, device=mask.device)
    destinations = torch.minimum(positions[:, None] + offsets, last_positions).flatten(1)

    prior: Tensor | None = None
    priors, zeros = [], torch.zeros_like(likelihoods[0])
    steps = (tensor.unbind(1) for tensor in ((~is_start).float(), resets, transitions, jumps))
    for likelihood, keep, reset, transition, jump in zip(likelihoods, *steps, strict=True):
        posterior = torch.addcmul(reset, likelihood, keep if prior is None else prior * keep)
        moves, jump_probs = ((posterior / posterior.sum(1, True))[..., None] * transition).split([offset_count, 1], 2)
        prior = torch.addcmul(zeros.scatter_add(1, destinations, moves.flatten(1)), jump_probs.sum(1), jump)
        priors.append(prior)
    return torch.stack(priors, 1)

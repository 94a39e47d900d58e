"""Greedy and beam search with the results of the stock `generate()`, at a fraction of its cost.

The beams of a source share one copy of its keys and values, and a source leaves the batch when its search ends.
`initialize_state`, `decode_step` and `remove_finished` never branch on tensor values, so an export can trace them.
K is the number of beams, N = B × K, and L the current output length.
"""

import math
import time
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from .attention import Memory
from .decoder import Decoder, LayerCache, RecurrentCache
from .encoder import EncoderOutput
from .layers import State, parallelize_linear
from .logits_process import NoRepeatPhraseLogitsProcessor

_MASKED_SCORE = -1e9
VOCAB_BLOCK_SIZE = 32


class SpecialTokenIds(Protocol):
    decoder_start_token_id: int
    pad_token_id: int
    eos_token_id: int


class SearchInputs(NamedTuple):
    """The parts of the encoder's output that the decoder reads at every step."""

    rows: Tensor  # [B], the indices in the original batch
    memories: tuple[Memory | None, ...]
    last_hidden_state: Tensor | None
    mask: Tensor | None
    input_ids: Tensor | None
    summary: Tensor | None


class ActiveHypotheses(NamedTuple):
    tokens: Tensor  # [N, L]
    states: tuple[State | None, ...]
    copied_mask: Tensor | None  # [N, S]


class FinishedHypotheses(NamedTuple):
    """Sorted by descending score, which is the log-probability divided by length ** `length_penalty`."""

    tokens: Tensor  # [B, K, L]
    scores: Tensor  # [B, K]


class SearchState(NamedTuple):
    done: Tensor  # [B]
    active: ActiveHypotheses
    scores: Tensor  # [B, K], the log-probabilities of the active hypotheses
    finished: FinishedHypotheses | None = None


class SearchConfig(NamedTuple):
    """Each field is a number, or a scalar tensor during export."""

    num_beams: Any
    max_length: Any
    length_penalty: Any


class GreedySearch:
    def __init__(
        self,
        decoder: Decoder,
        lm_head: nn.Linear,
        token_ids: SpecialTokenIds,
        logits_processor: NoRepeatPhraseLogitsProcessor | None,
    ) -> None:
        self.decoder, self.logits_processor = decoder, logits_processor
        self.compute_logits, self.vocab_size = parallelize_linear(lm_head), lm_head.out_features
        self.start_token_id = token_ids.decoder_start_token_id
        self.pad_token_id, self.eos_token_id = token_ids.pad_token_id, token_ids.eos_token_id

    def __call__(self, source: EncoderOutput, config: SearchConfig, deadline: float) -> FinishedHypotheses:
        """`deadline` is the `time.monotonic()` value after which every hypothesis ends at its next token."""
        inputs, state, results = self.initialize_state(source, config)
        while len(inputs.rows):
            while not state.done.any():
                if time.monotonic() > deadline:
                    config = config._replace(max_length=0)
                state = self.decode_step(inputs, state, config)
            inputs, state, results = self.remove_finished(inputs, state, results, config)
        return results

    def initialize_state(
        self, source: EncoderOutput, config: SearchConfig
    ) -> tuple[SearchInputs, SearchState, FinishedHypotheses]:
        rows = torch.arange(source.mask.shape[0], device=source.mask.device)
        entries = self.decoder.create_cache(source).entries
        pointer_inputs: tuple[Any, Any, Any] = (
            (source.last_hidden_state, source.mask, source.input_ids)
            if self.decoder.pointer or self.decoder.transducer
            else (None, None, None)
        )
        summary = source.summary if self.decoder.context in ("first", "every", "only") else None
        inputs = SearchInputs(rows, tuple(entry.memory for entry in entries), *pointer_inputs, summary)
        copied_mask = torch.zeros_like(source.mask) if self.decoder.pointer else None
        tokens = torch.full_like(rows, self.start_token_id)[:, None]
        active = ActiveHypotheses(tokens, tuple(entry.state for entry in entries), copied_mask)
        scores = (0.0 * rows)[:, None]
        return inputs, SearchState(rows < 0, active, scores), FinishedHypotheses(tokens[:, None], scores)

    def decode_step(self, inputs: SearchInputs, state: SearchState, config: SearchConfig) -> SearchState:
        logits, active = self._run_decoder(inputs, state.active)
        log_probs, next_tokens = self._process_scores(active.tokens, logits.log_softmax(1)).max(1, True)
        tokens = torch.cat([active.tokens, next_tokens], 1)
        done = (next_tokens.reshape(-1) == self.eos_token_id) | (tokens.shape[1] >= config.max_length)
        return SearchState(done, active._replace(tokens=tokens), state.scores + log_probs)

    def remove_finished(
        self, inputs: SearchInputs, state: SearchState, results: FinishedHypotheses, config: SearchConfig
    ) -> tuple[SearchInputs, SearchState, FinishedHypotheses]:
        """Write every source's current outputs to `results`, and drop the sources for which `state.done` is set."""
        tokens, scores = state.finished or FinishedHypotheses(
            state.active.tokens[:, None], state.scores / (state.active.tokens.shape[1] - 1.0) ** config.length_penalty
        )
        padding = (0, tokens.shape[2] - results.tokens.shape[2])
        padded_tokens = functional.pad(results.tokens, padding, value=self.pad_token_id)
        source_indices = (~state.done).nonzero()[:, 0]
        beam_offsets = torch.arange(config.num_beams, device=source_indices.device)
        beam_indices = (source_indices[:, None] * config.num_beams + beam_offsets).reshape(-1)
        done, active_scores, finished = _select_rows((state.done, state.scores, state.finished), source_indices)
        return (
            _select_rows(inputs, source_indices),
            SearchState(done, _select_rows(state.active, beam_indices), active_scores, finished),
            FinishedHypotheses(
                padded_tokens.index_put((inputs.rows,), tokens), results.scores.index_put((inputs.rows,), scores)
            ),
        )

    def _run_decoder(self, inputs: SearchInputs, active: ActiveHypotheses) -> tuple[Tensor, ActiveHypotheses]:
        """Return the next token's logits, [N, V], and the decoder states after the last token."""
        cache = RecurrentCache(list(map(LayerCache, active.states, inputs.memories)), 0, active.copied_mask)
        decoded = self.decoder(active.tokens[:, -1:], inputs, cache)
        logits = self.compute_logits(decoded.hidden_states[-1])
        states = tuple(entry.state for entry in decoded.cache.entries)
        logits = (decoded.copy.mix(logits) if decoded.copy else logits).flatten(1).float()
        return logits, ActiveHypotheses(active.tokens, states, decoded.cache.copied_mask)

    def _process_scores(self, tokens: Tensor, scores: Tensor) -> Tensor:
        return self.logits_processor(tokens, scores) if self.logits_processor else scores


class BeamSearch(GreedySearch):
    def initialize_state(
        self, source: EncoderOutput, config: SearchConfig
    ) -> tuple[SearchInputs, SearchState, FinishedHypotheses]:
        inputs, state, _ = super().initialize_state(source, config)
        source_indices = _expand_to_beams(inputs.rows, config)
        active = _select_rows(state.active, source_indices.reshape(-1))
        finished = FinishedHypotheses(
            torch.full_like(source_indices, self.start_token_id)[..., None],
            torch.full_like(source_indices, _MASKED_SCORE, dtype=torch.float),
        )
        # The beams of a source start identical, so all but the first are masked.
        is_duplicate = torch.arange(config.num_beams, device=source_indices.device) > 0
        return inputs, SearchState(state.done, active, finished.scores * is_duplicate, finished), finished

    def decode_step(self, inputs: SearchInputs, state: SearchState, config: SearchConfig) -> SearchState:
        assert state.finished
        num_beams, source_indices = config.num_beams, torch.arange(inputs.rows.shape[0], device=inputs.rows.device)
        if inputs.mask is not None or inputs.summary is not None:
            mask, input_ids, summary = _select_rows(inputs[-3:], _expand_to_beams(source_indices, config).reshape(-1))
            inputs = inputs._replace(mask=mask, input_ids=input_ids, summary=summary)
        logits, active = self._run_decoder(inputs, state.active)
        log_probs = self._process_scores(active.tokens, logits.log_softmax(1))

        # With 2K candidates, K remain active even if every beam produces the end token.
        row_offsets = source_indices[:, None] * num_beams
        candidate_scores, parent_rows, next_tokens = _select_candidates(
            log_probs, state.scores, row_offsets, 2 * num_beams, self.vocab_size
        )
        length = active.tokens.shape[1]
        tokens = torch.cat([active.tokens[parent_rows], next_tokens[..., None]], 2)  # [B, 2K, L]
        is_last_step = length + 1 >= config.max_length
        is_finished = (next_tokens == self.eos_token_id) | is_last_step
        active_scores, active_indices = candidate_scores.masked_fill(is_finished, _MASKED_SCORE).topk(num_beams)
        active_indices = (active_indices + 2 * row_offsets).reshape(-1)
        states, copied_mask = _select_rows(active[1:], parent_rows.reshape(-1).index_select(0, active_indices))
        active = ActiveHypotheses(tokens.flatten(0, 1).index_select(0, active_indices), states, copied_mask)

        length_divisor = (length * 1.0) ** config.length_penalty
        new_scores = (candidate_scores / length_divisor).masked_fill(~is_finished, _MASKED_SCORE)[:, :num_beams]
        finished_scores, finished_indices = torch.cat([state.finished.scores, new_scores], 1).topk(num_beams)
        previous_tokens = functional.pad(state.finished.tokens, (0, 1), value=self.pad_token_id)
        candidate_tokens = torch.cat([previous_tokens, tokens[:, :num_beams]], 1).flatten(0, 1)
        finished = FinishedHypotheses(candidate_tokens[finished_indices + 2 * row_offsets], finished_scores)
        # The stock criterion: stop when the best active hypothesis, ended now, would not be among the K best.
        done = (active_scores[:, 0] / length_divisor <= finished_scores[:, -1]) | is_last_step
        return SearchState(done, active, active_scores, finished)


def _select_candidates(
    log_probs: Tensor, beam_scores: Tensor, row_offsets: Tensor, count: Any, vocab_size: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the scores, parent rows and tokens of each source's `count` best continuations, each [B, count].

    `topk` is much slower than `amax`, so the best blocks of the vocabulary are selected first.
    """
    block_size = max(1, min(VOCAB_BLOCK_SIZE, vocab_size // VOCAB_BLOCK_SIZE))
    block_count, source_count = math.ceil(vocab_size / block_size), row_offsets.shape[0]
    if vocab_size % block_size:
        log_probs = functional.pad(log_probs, (0, -vocab_size % block_size), value=-torch.inf)
    blocks = log_probs.reshape(-1, block_size)
    block_scores = blocks.amax(1).reshape(source_count, -1, block_count) + beam_scores[..., None]
    block_indices = block_scores.flatten(1).topk(count).indices + row_offsets * block_count
    parent_scores = beam_scores.reshape(-1, 1)[block_indices // block_count]
    scores, indices = (blocks[block_indices] + parent_scores).flatten(1).topk(count)
    block_indices = block_indices.gather(1, indices // block_size)
    return scores, block_indices // block_count, block_indices % block_count * block_size + indices % block_size


def _expand_to_beams(rows: Tensor, config: SearchConfig) -> Tensor:
    """[B] to [B, K]."""
    return rows[:, None].expand(-1, config.num_beams)


def _select_rows(value: Any, rows: Tensor) -> Any:
    """Apply `index_select` to every tensor in the nested tuple `value`."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)([_select_rows(item, rows) for item in value])
    return value if value is None else value.index_select(0, rows)

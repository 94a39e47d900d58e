"""Predicts the token that followed the longest earlier match of the most recent tokens.

This is the match model of text compressors. It lets a language model repeat a name that its state no longer encodes.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

_MAX_MATCH_LENGTH, _TOKEN_BITS, _AGE_BITS = 5, 9, 14
_BLOCK_ELEMENTS = 1 << 18


class MatchResult(NamedTuple):
    tokens: Tensor  # [B, T], the token after the longest match
    misses: Tensor  # [B, T], the maximum match length minus that match's length
    window: Tensor  # The most recent tokens, for the next call


class MatchModel(nn.Module):
    def __init__(self, hidden_size: int, window: int, pad_token_id: int) -> None:
        super().__init__()
        self.window, self.pad_token_id = window, pad_token_id
        self.by_misses = nn.Embedding(_MAX_MATCH_LENGTH + 1, hidden_size)
        self.trust = nn.Linear(hidden_size, 1)
        self._constants: dict[torch.device, tuple[Tensor, Tensor]] = {}

    def find_matches(self, input_ids: Tensor, window: Tensor | None) -> MatchResult:
        if window is None:
            window = input_ids.new_full((len(input_ids), self.window + _MAX_MATCH_LENGTH - 1), self.pad_token_id)
        multipliers, ages = self._constants.get(input_ids.device) or self._create_constants(input_ids.device)
        tokens, length = torch.cat([window, input_ids], 1), input_ids.shape[1]
        # Each n-gram is one integer, with its last token in the highest bits. The minimum XOR is the longest match.
        ngrams = (
            (tokens & (1 << _TOKEN_BITS) - 1)
            .unfold(1, self.window + length, 1)
            .contiguous()
            .mul(multipliers[:, None])
            .sum(1)
        )
        candidates, queries = ngrams[:, :-1].unfold(1, self.window, 1), ngrams[:, self.window :, None]
        block_size = max(1, _BLOCK_ELEMENTS // (len(tokens) * self.window))

        def find_minimum(keys: Tensor, query: Tensor) -> Tensor:
            return (keys ^ query).bitwise_or_(ages).amin(-1)

        if length <= block_size:
            best = find_minimum(candidates, queries)
        else:
            best = torch.cat(list(map(find_minimum, candidates.split(block_size, 1), queries.split(block_size, 1))), 1)
        ends = torch.arange(window.shape[1], tokens.shape[1], device=tokens.device)
        next_tokens = tokens.gather(1, ends - (best & (1 << _AGE_BITS) - 1))
        return MatchResult(next_tokens, torch.bucketize(best, multipliers, right=True), tokens[:, length:])

    def embed_matches(self, match_embeddings: Tensor, misses: Tensor) -> Tensor:
        """Return the decoder's extra input. `match_embeddings` are rescaled, to distinguish them from input tokens."""
        length_embeddings = self.by_misses(misses)
        return torch.addcmul(
            length_embeddings, match_embeddings, length_embeddings, value=length_embeddings.shape[-1] ** 0.5 / 2
        )

    def boost_matches(self, states: Tensor, match_embeddings: Tensor) -> Tensor:
        """Raise the predicted token's logit by a gated amount, which works because the output embeddings are tied."""
        return torch.addcmul(states, self.trust(states), match_embeddings)

    def _create_constants(self, device: torch.device) -> tuple[Tensor, Tensor]:
        # Not buffers: `from_pretrained` would leave them uninitialized.
        with torch.inference_mode(False):
            multipliers = 1 << (_AGE_BITS + _TOKEN_BITS * torch.arange(_MAX_MATCH_LENGTH, device=device))
            self._constants[device] = multipliers, torch.arange(self.window, device=device).flip(0)
        return self._constants[device]

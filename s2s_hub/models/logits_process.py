"""A logits processor that blocks repeated n-grams."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from transformers import LogitsProcessor

_MAX_REPEAT_LENGTH = 16


class NoRepeatPhraseLogitsProcessor(LogitsProcessor):
    """Blocks a second occurrence of any n-gram of `phrase_size` tokens that has none of `repeatable_token_ids`.

    Digits are repeatable, because `no_repeat_ngram_size=3` cannot generate 1,000,000. No n-gram of
    `_MAX_REPEAT_LENGTH` tokens may repeat, whatever its tokens.
    """

    def __init__(self, phrase_size: int, repeatable_token_ids: Sequence[int], vocab_size: int) -> None:
        self.phrase_size, self.is_repeatable = phrase_size, torch.zeros(vocab_size, dtype=torch.bool)
        self.is_repeatable[list(repeatable_token_ids)] = True

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        size, window_size, device = self.phrase_size, max(self.phrase_size, _MAX_REPEAT_LENGTH), input_ids.device
        indices = torch.arange(input_ids.shape[1], device=device)[:, None] + torch.arange(window_size, device=device)
        # [B, T, window_size]: the n-gram that ends at each position.
        windows = functional.pad(input_ids, (window_size - 1, 0), value=-1)[:, indices]
        mismatches = (windows[..., :-1] != windows[:, -1:, 1:]).float()
        repeatable_counts = self.is_repeatable.to(device)[windows[..., -size:]].float().sum(-1)
        is_banned = (mismatches.sum(-1) == 0) | (mismatches[..., window_size - size :].sum(-1) + repeatable_counts == 0)
        return scores.scatter_add(1, input_ids, torch.zeros_like(repeatable_counts).masked_fill(is_banned, -torch.inf))

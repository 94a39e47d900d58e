"""The recipe of `TransductionTask`, and its defaults for a transducer."""

import math
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from statistics import fmean
from typing import Self

from pydantic import Field

from s2s_hub.data.arrow import sample_rows
from s2s_hub.tasks import hyperparameters
from s2s_hub.tasks.types import Budget, Corpus
from s2s_hub.text.recipe import TextRecipe

_MAX_SAMPLED_ROWS = 5000
_MAX_MEAN_LENGTH = 30  # A transducer's cost grows with the product of both lengths and the number of target units.
_MAX_TARGET_UNITS = 600
_NEEDS_ATTENTION = re.compile(r"[\t\d]")  # Tags and numbers affect distant parts of the output.
_NGRAM_BUCKETS, _MIN_NGRAM_TOKENS = 8192, 100_000
_SYNTHETIC_ROWS = 12_000
_MAX_ROWS_FOR_STEMS, _MAX_ROWS_FOR_ALIGNMENTS = 5000, 2000
_MIN_LARGE_CORPUS_TOKENS = 30_000
_BASE_TOKEN_BUDGET = 750_000  # About what `estimate_token_budget` gives for two minutes on two cores.
_UNBOUNDED_TOKENS = 10_000_000


class TransductionRecipe(TextRecipe):
    """The field defaults disable augmentation, so that a checkpoint whose recipe lacks these keys resumes unchanged."""

    synthetic_rows: int = Field(0, ge=0, le=10_000_000)
    duplicate_exponent: float = Field(1.0, ge=0, le=1)

    def resolve_corpus_defaults(self, corpus: Corpus) -> Self:
        rows = sample_rows(corpus.rows, _MAX_SAMPLED_ROWS)
        words, targets = [source.partition("\t")[0] for source in rows["source"]], rows["target"]
        can_share = self.shared_vocab is not False and self.target_units in (None, self.source_units or "characters")
        is_copied = can_share and _is_mostly_copied(words, targets)
        is_suitable = self._allows_transducer() and self._is_word_corpus(words, targets, is_copied)
        recipe = self.with_defaults(transducer=is_suitable)
        if not recipe.transducer:
            return recipe
        recipe = recipe.with_defaults(
            source_units="characters",
            context="none",
            copying=is_copied,
            precision="fp32",  # The matrix products are too small to repay conversions to bf16.
            max_length=300,  # The memory for one row grows with the product of its two lengths.
            valid_rows=500,
            length_penalty=0.0,  # The most probable output is the most likely to match exactly.
        )
        if fmean(bool(_NEEDS_ATTENTION.search(source)) for source in rows["source"]) < 0.2:
            recipe = recipe.with_defaults(attention="none")
        if recipe.memorize:
            return recipe
        max_rows = _MAX_ROWS_FOR_STEMS if recipe.copying else _MAX_ROWS_FOR_ALIGNMENTS * (recipe.attention == "none")
        if len(corpus.rows) <= max_rows:
            recipe = recipe.with_defaults(synthetic_rows=_SYNTHETIC_ROWS)
        return recipe.with_defaults(duplicate_exponent=0.6)

    def resolve_defaults(self, token_count: int, vocab_size: int, budget: Budget, target_share: float = 1) -> Self:
        recipe = self._with_transducer_sizes(token_count, vocab_size, budget) if self.transducer else self
        return super(TransductionRecipe, recipe).resolve_defaults(token_count, vocab_size, budget, target_share)

    def _with_transducer_sizes(self, token_count: int, vocab_size: int, budget: Budget) -> Self:
        """The alignment is built in, so a narrower model with smaller batches learns faster than an attention model."""
        token_budget = hyperparameters.estimate_token_budget(budget, vocab_size)
        budget_scale = (token_budget if math.isfinite(token_budget) else _UNBOUNDED_TOKENS) / _BASE_TOKEN_BUDGET
        is_small = bool(self.synthetic_rows) or token_count < _MIN_LARGE_CORPUS_TOKENS
        corpus_scale = token_count / _MIN_LARGE_CORPUS_TOKENS
        size = 96 if is_small else 128 * min(max(min(budget_scale, corpus_scale) ** 0.25, 0.5), 3)
        hidden_size = self.hidden_size or self.width_multiple * max(1, round(size / self.width_multiple))
        batch_tokens = min(600 * budget_scale**0.5, token_count / 20, 400 if is_small else 4000)
        recipe = self.with_defaults(
            hidden_size=hidden_size,
            encoder_layers=1 if is_small else 2,
            decoder_layers=1,
            batch_tokens=max(200, 50 * round(batch_tokens / 50)),
            learning_rate=round(0.006 * min(1, 128 / hidden_size) ** 0.75, 5),
        )
        if self.memorize:
            return recipe
        if self.synthetic_rows:
            recipe = recipe.with_defaults(dropout=0.25 if self.copying else 0.3)
        elif not is_small:
            recipe = recipe.with_defaults(optimizer="muon")
        if not is_small and token_count >= max(1, budget_scale) * _MIN_NGRAM_TOKENS and self.attention == "none":
            return recipe.with_defaults(ngram_buckets=_NGRAM_BUCKETS)  # In more epochs, the table would overfit.
        return recipe.with_defaults(token_dropout=0.1 if self.copying else 0.2 if is_small else 0.15)

    def _allows_transducer(self) -> bool:
        """The classic architectures, and settings that only they have, keep soft attention."""
        return self.attention == "multi-head" and not (self.tracking or self.label_smoothing or self.vectors)

    def _is_word_corpus(self, words: Sequence[str], targets: Sequence[str], is_copied: bool) -> bool:
        has_character_sources = self.source_units == "characters" or (
            self.source_units is None and fmean(len(word.split()) for word in words) < 2
        )
        if not has_character_sources or fmean(map(len, words)) > _MAX_MEAN_LENGTH:
            return False
        units = [target.split() for target in targets]
        if is_copied or fmean(map(len, units)) < 2:
            units = list(map(list, targets))
        if fmean(map(len, units)) > _MAX_MEAN_LENGTH or len(set().union(*units)) > _MAX_TARGET_UNITS:
            return False
        return not is_copied or _is_monotonic(words, targets)


def _is_mostly_copied(sources: Sequence[str], targets: Sequence[str]) -> bool:
    """Return whether the two sides share an alphabet: most characters of the shorter side occur in the other."""
    overlaps = [
        len(set(source) & set(target)) / max(1, min(len(set(source)), len(set(target))))
        for source, target in zip(sources, targets, strict=True)
    ]
    return fmean(overlaps) > 0.6


def _is_monotonic(sources: Sequence[str], targets: Sequence[str]) -> bool:
    """Return whether most of the characters that both sides have are in the same order."""
    stride = math.ceil(len(sources) / 500)
    pairs = zip(sources[::stride], targets[::stride], strict=True)
    matchers = [SequenceMatcher(None, source[:200], target[:200], autojunk=False) for source, target in pairs]
    return sum(matcher.ratio() for matcher in matchers) > 0.75 * sum(matcher.quick_ratio() for matcher in matchers)

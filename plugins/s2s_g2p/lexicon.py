"""Infers a lexicon's conventions from its entries."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import regex

_INNER_CAPITAL = regex.compile(r"\p{Ll}\p{Lu}")
_MIN_FRACTION = 0.03  # A convention holds for at least this fraction of the entries.


def is_case_distinctive(words: Sequence[str], pronunciations: Sequence[str]) -> bool:
    """Return whether capitals are letters of their own, as in a romanization, or often change a pronunciation."""
    variants: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for word, pronunciation in zip(words, pronunciations, strict=True):
        variants[word.lower()][word].add(pronunciation)
    contrast_count = sum(len(by_case) > 1 and not set.intersection(*by_case.values()) for by_case in variants.values())
    evidence_count = contrast_count + sum(bool(_INNER_CAPITAL.search(word)) for word in set(words))
    return evidence_count >= max(2, _MIN_FRACTION * len(variants))


def detect_conventions(words: Sequence[str], pronunciations: Sequence[str]) -> dict[str, Any]:
    """Return the `task_options` for running text."""
    word_counts = [len(word.split()) for word in words]
    has_phrases = sum(count > 1 for count in word_counts) >= _MIN_FRACTION * len(words)
    has_spaced_phones = sum(" " in pronunciation for pronunciation in pronunciations) > len(pronunciations) / 2
    boundary = " # " if any("|" in pronunciation for pronunciation in pronunciations) else " | "
    return {
        "max_entry_words": max(word_counts) if has_phrases else 1,
        "punctuation": "".join(sorted(set(regex.findall(r"\p{P}", "".join(words))))),
        "word_boundary": boundary if has_spaced_phones else " ",
    }

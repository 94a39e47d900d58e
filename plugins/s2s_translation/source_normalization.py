"""Adds the initial capital and the final punctuation to an input, if nearly all training sources have them.

A model trained only on complete sentences treats "good morning" as a fragment, and generates unrelated text for it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import regex

from s2s_translation.spans import SENTINEL_CLASS

_MIN_CONVENTION_FRACTION = 0.97
_MIN_QUESTION_COUNT, _MIN_QUESTION_FRACTION = 10, 0.6
_FULL_STOPS, _QUESTION_MARKS = ".。।۔։።", "?？؟"
_FIRST_WORD = regex.compile(r"\p{Script=Han}|[\p{L}\p{M}]*")
_UNPUNCTUATED_END = regex.compile(rf"(?<=[\p{{L}}\p{{M}}\p{{N}}]|{SENTINEL_CLASS})(?=\s*$)")
_LOWERCASE_INITIAL = regex.compile(r"^\p{Ll}(?!\p{Ll}*\p{Lu})")  # The lookahead excludes words such as iPhone.


def detect_conventions(sources: Sequence[str]) -> dict[str, Any]:
    """Return the task options `capital`, `stop` and `openers`, which maps a question's first word to its mark."""
    min_count = _MIN_CONVENTION_FRACTION * len(sources)
    conventions: dict[str, Any] = {"capital": sum(source[:1].isupper() for source in sources) > min_count}
    full_stops = Counter(source[-1] for source in sources if source.endswith(tuple(_FULL_STOPS)))
    if full_stops and sum(not _UNPUNCTUATED_END.search(source) for source in sources) > min_count:
        word_counts = Counter(map(_get_first_word, sources))
        word_and_mark_counts = Counter((_get_first_word(source), source[-1:]) for source in sources)
        conventions["stop"] = full_stops.most_common(1)[0][0]
        conventions["openers"] = {
            word: mark
            for (word, mark), count in sorted(word_and_mark_counts.items())
            if word and mark in _QUESTION_MARKS
            if count >= max(_MIN_QUESTION_COUNT, _MIN_QUESTION_FRACTION * word_counts[word])
        }
    return conventions


def apply_conventions(sentence: str, conventions: Mapping[str, Any]) -> str:
    if conventions.get("stop"):
        final_mark = conventions["openers"].get(_get_first_word(sentence), conventions["stop"])
        sentence = _UNPUNCTUATED_END.sub(final_mark, sentence, count=1)
    return _LOWERCASE_INITIAL.sub(lambda match: match[0].title(), sentence) if conventions.get("capital") else sentence


def _get_first_word(sentence: str) -> str:
    return str(_FIRST_WORD.match(sentence.lower())[0])

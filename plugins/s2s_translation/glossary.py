"""Finds the terms of a glossary in an input."""

from collections.abc import Iterator
from functools import lru_cache

import regex

from s2s_hub.toolkit import LookupTable
from s2s_translation.spans import WORD_CHARACTER_PATTERN, Match

_BOUNDARY = rf"(?!(?<={WORD_CHARACTER_PATTERN}){WORD_CHARACTER_PATTERN})"


class Glossary:
    """A term matches whole words in any letter case, but an acronym such as IT matches only in capitals."""

    def __init__(self, table: LookupTable) -> None:
        self.table = table
        self.pattern = regex.compile(
            rf"{_BOUNDARY}(?:(?i:\L<terms>)|\L<acronyms>){_BOUNDARY}",
            # No text has a lone surrogate, which keeps an empty list from matching everywhere.
            terms=["\ud800", *(source for source in table.sources if source and not source.isupper())],
            acronyms=["\ud800", *filter(str.isupper, table.sources)],
        )

    def find_terms(self, text: str) -> Iterator[Match]:
        for match in self.pattern.finditer(text):
            for prediction in self.table.get_predictions(match[0], ignore_case=True):
                yield match.start(), match.end(), "term", prediction.output


get_glossary = lru_cache(maxsize=4)(Glossary)

"""Splits running text into words, and restricts each word to the characters that a model has learned."""

import unicodedata
from collections.abc import Container

import regex

_WORD_CHARACTER = r"(?:[^\s\p{P}]|[#%&*@/\\§‰])"  # These punctuation marks are read aloud, and the others are not.
_SENTENCE_END = regex.compile(r"^[^.]*[.,;!?]$")
_READ_ALOUD = regex.compile(_WORD_CHARACTER)
_LETTER = regex.compile(r"[\p{L}\p{M}]")
_NONSPACING_MARK = regex.compile(r"\p{Mn}")


def split_words(text: str, max_entry_words: int, punctuation: str) -> list[str]:
    """Return the words of `text`, or all of it if it can be one entry of a lexicon with that `punctuation`."""
    text = unicodedata.normalize("NFC", text).strip()
    is_entry = all(character in punctuation or character == " " or _READ_ALOUD.match(character) for character in text)
    if text and is_entry and len(text.split()) <= max_entry_words and not _SENTENCE_END.match(text):
        return [text]
    joiners = "'’·" + "".join(mark for mark in ":-" if mark in punctuation)
    return regex.findall(f"{_WORD_CHARACTER}+(?:(?:[{joiners}]|(?<=[0-9])[.,:](?=[0-9])){_WORD_CHARACTER}+)*", text)


def get_substitutes(character: str) -> list[str]:
    """Return the forms of a character in order of preference: itself, in either case, and without diacritics."""
    base = _NONSPACING_MARK.sub("", unicodedata.normalize("NFKD", character))
    return [character, character.lower(), character.upper(), base, base.lower(), base.upper()]


def restrict_word(word: str, unknown: Container[str]) -> tuple[str, str]:
    """Replace each `unknown` character by a known substitute. Return the word, and the symbols that have none.

    A letter without a substitute stays, and silent punctuation is dropped.
    """
    kept, omitted = [], []
    for character in word:
        substitute = next((form for form in get_substitutes(character) if form not in unknown), None)
        if substitute is not None or _LETTER.match(character):
            kept.append(character if substitute is None else substitute)
        elif _READ_ALOUD.match(character):
            omitted.append(character)
    return "".join(kept), "".join(omitted)

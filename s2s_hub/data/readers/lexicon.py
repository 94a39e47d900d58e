"""Reads pronunciation lexicons: CMUdict in both layouts, and those of Kaldi and the Montreal Forced Aligner."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from s2s_hub.data.readers.table import RawTable, Row
from s2s_hub.data.skipped_rows import SkippedRows
from s2s_hub.utils.formatting import format_count
from s2s_hub.utils.logging import logger

_FILE_NAME = re.compile(r".*\.(?:dict?|lex)(?:\.gz)?|.*(?:cmudict|lexicon).*", re.IGNORECASE)
_COMMENT_PREFIXES = (";;;", "## ")
_FIELD_SEPARATOR = re.compile(r" *\t\s*| {2,}")
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?")
_VARIANT_NUMBER = re.compile(r"(?<=\S)\(\d{1,2}\)$")
_NON_SPEECH = re.compile(r"<\w+>|\[[\w-]+\]|!SIL", re.IGNORECASE)
_WORD_POSITION = re.compile(r"_[BIES]$")


class _Entry(NamedTuple):
    word: str
    fields: list[str]
    """What follows the word and its probabilities. A lexicon has one such field: the phones."""
    has_annotation: bool


def is_lexicon(sample: Sequence[str], name: str) -> bool:
    """Return whether each line is a word and its phones. Unless `name` says so, the phones must be short symbols."""
    lines = [line for line in sample if not line.startswith(_COMMENT_PREFIXES)]
    entries = [entry for line in lines if (entry := _parse_entry(line, False)).fields]
    delimited_count = sum("\t" not in line and bool(re.search("[,;|]", line.partition(" # ")[0])) for line in lines)
    if not delimited_count <= len(lines) / 2 < len(entries) or any(len(entry.fields) > 1 for entry in entries):
        return False
    if _FILE_NAME.fullmatch(Path(name).name):
        return True
    phones = [phone for entry in entries for phone in entry.fields[0].split()]
    word_count = sum(" " not in entry.word for entry in entries)
    has_phones = len(phones) >= 2 * len(entries) and sum(map(_is_phone, phones)) >= 0.8 * len(phones)
    return has_phones and word_count >= 0.9 * len(entries)


def read_lexicon(lines: Iterable[str], sample: Sequence[str], name: str) -> RawTable:
    """Return rows of a word and its phones. Variants such as `word(2)` are further rows of the same word."""
    tokens = [line.split() for line in sample if not line.startswith(_COMMENT_PREFIXES)]
    has_probabilities = all(len(entry) > 2 and _NUMBER.fullmatch(entry[1]) for entry in tokens)
    return RawTable(name, "pronunciation lexicon", _iter_rows(lines, name, has_probabilities))


def _iter_rows(lines: Iterable[str], name: str, has_probabilities: bool) -> Iterator[Row]:
    skipped, annotated_count = SkippedRows(name), 0
    for line_number, line in enumerate(lines, 1):
        if line.startswith(_COMMENT_PREFIXES):
            skipped.add(line_number, "of comments")
            continue
        entry = _parse_entry(line, has_probabilities)
        annotated_count += entry.has_annotation
        if _NON_SPEECH.fullmatch(entry.word):
            skipped.add(line_number, "for silence, noise or unknown words")
        else:
            yield Row(line_number, [_VARIANT_NUMBER.sub("", entry.word), *entry.fields])
    skipped.log()
    if annotated_count:
        logger.info("Ignored the probabilities or the comment in %s of %s.", format_count(annotated_count, "row"), name)


def _parse_entry(line: str, has_probabilities: bool) -> _Entry:
    line = line.rstrip()
    text, comment_marker, _ = (line, "", "") if "\t" in line else line.partition(" # ")
    word, *fields = _FIELD_SEPARATOR.split(text if "\t" in text else text.strip())
    if not fields or (" " in word and _NUMBER.fullmatch(word.split()[1]) and "\t" not in text):
        word, *fields = text.strip().split(maxsplit=1) or [""]
    original_fields = list(fields)
    while len(fields) > 1 and _NUMBER.fullmatch(fields[0]):
        del fields[0]
    # An integer before the phones may be an X-SAMPA phone, unless every line has a number there.
    allows_integer = has_probabilities and fields == original_fields
    while fields and len(parts := fields[0].split(maxsplit=1)) == 2 and _NUMBER.fullmatch(parts[0]):
        if not (allows_integer or "." in parts[0]):
            break
        fields[0], allows_integer = parts[1], False
    return _Entry(word.strip(), fields, bool(comment_marker) or fields != original_fields)


def _is_phone(token: str) -> bool:
    """Accept one or two letters of an alphabet with case, such as ARPAbet or IPA, with any stress or diacritics."""
    categories = [unicodedata.category(character) for character in _WORD_POSITION.sub("", token)]
    return 1 <= categories.count("Lu") + categories.count("Ll") <= 2 or token in ("ʔ", "@", "{", "}")

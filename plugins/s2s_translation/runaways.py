"""Detects and removes repetition loops in an output."""

import regex

# A phrase three times in a row, a few characters 8 times, or digits 12 times.
_LOOP = regex.compile(r"([^\p{N}]{1,3}?)\1{7,}|(?=.{0,3}\p{L})(.{4,80}?)\2{2,}|(.{1,8}?)\3{11,}")
_MIN_REPEAT_LENGTH = 7
"""Every match of `_LOOP` contains a substring of this length twice."""


def has_loop(output: str, source: str) -> bool:
    """A loop is legitimate if the source has one too."""
    return _has_repeated_substring(output) and bool(_LOOP.search(output)) and not _LOOP.search(source)


def remove_loops(output: str) -> str:
    return str(_LOOP.sub(lambda match: match[1] or match[2] or match[3], output))


def _has_repeated_substring(text: str) -> bool:
    """A necessary condition for a loop, which is twenty times faster to test."""
    starts = range(len(text) - _MIN_REPEAT_LENGTH + 1)
    return len({text[start : start + _MIN_REPEAT_LENGTH] for start in starts}) < len(starts)

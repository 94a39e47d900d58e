"""Formats counts and user text for messages."""

import os
from collections.abc import Mapping


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quote_text(text: str, limit: int = 60) -> str:
    """Truncate `text` to `limit` characters and escape control characters, so that a terminal only prints it."""
    return repr(text if len(text) <= limit else text[: limit - 1] + "…")


def summarize_input(value: object) -> str:
    """Return what identifies an input: a conversation's last message, a file's base name, or the input itself."""
    if isinstance(value, list) and value and isinstance(value[-1], Mapping):
        return str(value[-1].get("content", value))
    return os.path.basename(value) if isinstance(value, str) and os.path.isfile(value) else str(value)

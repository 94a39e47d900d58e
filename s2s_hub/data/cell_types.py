"""Classifies cells and columns by their values."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

NUMBER, CODE = "number", "code"
_MAX_CHARACTERS = 40
_IDENTIFIER = re.compile(r"([^\d\s]{0,12})([0-9]{1,18})(?:\.0|[.):])?")


@lru_cache(maxsize=1 << 14)  # Each candidate for the header is compared with the same cells.
def get_cell_type(cell: str) -> str:
    """Return `NUMBER` for `1.5` or `2024-01-31`, `CODE` for `H12` or `May 2024`, and otherwise the script's name."""
    letters = list(filter(str.isalpha, cell[:_MAX_CHARACTERS]))
    digit_count = sum(map(str.isdigit, cell[:_MAX_CHARACTERS]))
    if digit_count >= max(1, len(letters)):
        return CODE if letters else NUMBER
    return unicodedata.name(letters[0], "").partition(" ")[0] if letters else ""


def is_numeric_column(cells: Sequence[str | None]) -> bool:
    return len(cells) > 1 and all(get_cell_type(cell or "") == NUMBER for cell in cells)


def is_identifier_column(cells: Sequence[str | None]) -> bool:
    """Return whether `cells` are distinct integers with one prefix, such as `7` or `row_7`."""
    numbers = _parse_identifiers(cells)
    return len(numbers) > 1 and len(set(numbers)) >= 0.8 * len(numbers)


def is_row_number_column(cells: Sequence[str | None]) -> bool:
    """Return whether `cells` count upwards, with few gaps."""
    numbers = _parse_identifiers(cells)
    return len(numbers) > 2 and sum(b - a == 1 for a, b in pairwise(numbers)) >= 0.8 * (len(numbers) - 1)


def _parse_identifiers(cells: Sequence[str | None]) -> list[int]:
    matches = [match for cell in cells if (match := _IDENTIFIER.fullmatch(cell or ""))]
    is_uniform = len(matches) >= 0.8 * len(cells) and len({match[1] for match in matches}) == 1
    return [int(match[2]) for match in matches] if is_uniform else []

"""Opens an output, and formats cells so that a spreadsheet keeps them as text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO

from s2s_hub.errors import UserError

type Output = Path | TextIO
"""A path is opened for appending, so it must be empty or a device such as /dev/stdout."""
type Cell = str | float | None
type AddedCells = Iterator[tuple[int, Sequence[Cell]]]
"""The cells to append to each row, by ascending row number."""

_FORMULA = re.compile(r"[\s\"]*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[-+]\d+(?:[.,]\d+)*(?:e[-+]?\d+)?%?|[-+]")
_CELL_BOUNDARY = re.compile(r"[\t\r\n]+")


@contextmanager
def open_text_output(output: Output) -> Iterator[TextIO]:
    if isinstance(output, Path):
        with output.open("a", encoding="utf-8", errors="replace", newline="") as file:
            yield file
    else:
        yield output


def open_binary_output(output: Output) -> IO[bytes]:
    if not isinstance(output, Path):
        raise UserError("A binary table cannot be written to standard output. Name a file with --output.")
    return output.open("wb")


def format_delimited_cell(cell: Cell, separator: str, uses_quoting: bool = True) -> str:
    """Return `cell` as CSV or TSV. An apostrophe precedes a text that a spreadsheet would evaluate as a formula."""
    text = "" if cell is None else str(cell)
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = "'" + text
    if not uses_quoting:
        return _CELL_BOUNDARY.sub(" ", text)
    needs_quotes = any(character in text for character in (separator, '"', "\r", "\n"))
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text

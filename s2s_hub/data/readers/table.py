"""Rows of text cells: what the reader of every format returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mode
from typing import NamedTuple

from s2s_hub.utils.formatting import format_count, quote_text


class Row(NamedTuple):
    number: int
    """The line or row number in the file, from 1."""
    cells: Sequence[str | None]
    """Stripped of whitespace. `None` stands for a value that is not text, such as a list."""

    def get_cell(self, index: int) -> str | None:
        return self.cells[index] if index < len(self.cells) else ""

    def get_source(self, index: int, features_index: int | None) -> str | None:
        """Return a cell joined by a tab to that at `features_index`, if given. It is empty if either of them is."""
        cell = self.get_cell(index)
        if features_index is None or not cell:
            return cell
        return (features := self.get_cell(features_index)) and f"{cell}\t{features}"

    def count_cells(self) -> int:
        """Return the number of cells, without the empty ones at the end."""
        count = len(self.cells)
        while count and self.cells[count - 1] == "":
            count -= 1
        return count

    def format_cells(self) -> str:
        return ", ".join(quote_text(cell or "", 30) for cell in self.cells[: min(self.count_cells(), 6)])


@dataclass(frozen=True)
class ReadOptions:
    """What the caller needs from a reader."""

    min_columns: int = 2
    formatted: bool = True
    """Whether a spreadsheet's numbers are rendered as displayed, as in `15%`, or as stored, as in `0.15`."""
    is_column_name: Callable[[str], bool] = lambda cell: False


@dataclass(frozen=True)
class RawTable:
    name: str
    description: str
    """The format, for messages, as in `comma-separated`."""
    rows: Iterator[Row]
    header: Sequence[str] | None = None
    """The column names, if the format has them. `()` if it cannot have any, and `None` if they may be among `rows`."""
    unit: str = "line"
    """What `Row.number` counts, for messages."""
    separator: str | None = None
    """The character between cells, in delimited text."""
    uses_quoting: bool = False
    default_source: int | None = None
    """The index of the source column, if the format declares it."""


@dataclass(frozen=True, kw_only=True)
class Table(RawTable):
    """A table whose header is decided. `rows` has only the data, and `header` is `None` if there is no header."""

    header_row: int | None
    """The number of the row that `header` was taken from."""
    column_count: int
    sample: Sequence[Row]
    """The first of `rows`."""

    def has_extra_cells(self, row: Row) -> bool:
        """Return whether an unquoted separator may have shifted the cells of `row`."""
        if len(row.cells) <= self.column_count:
            return False
        usual_length, usual_count = self._usual_row_shape
        return row.count_cells() > (usual_count if len(row.cells) > usual_length else self.column_count)

    def describe_extra_cells(self) -> str:
        """Return the reason for `SkippedRows`."""
        return f"with over {format_count(self.column_count, 'cell')}, where a separator in the text needs quotes"

    def get_column(self, index: int) -> list[str | None]:
        """Return the non-empty cells of a column in `sample`."""
        return [cell for row in self.sample if (cell := row.get_cell(index)) != ""]

    def format_column(self, index: int) -> str:
        return quote_text(self.header[index], 30) if self.header and self.header[index] else str(index + 1)

    @cached_property
    def _usual_row_shape(self) -> tuple[int, int]:
        """The most frequent cell count, with and without the empty cells at the end."""
        fitting = [row for row in self.sample if row.count_cells() <= self.column_count]
        return mode([(len(row.cells), row.count_cells()) for row in fitting] or [(0, self.column_count)])

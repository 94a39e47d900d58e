"""Decides which row of a table is its header, if any. Every task relies on this one decision."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from s2s_hub.data.cell_types import CODE, NUMBER, get_cell_type, is_row_number_column
from s2s_hub.data.columns import ColumnNames, find_columns, is_position
from s2s_hub.data.readers.table import RawTable, Row
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import DataSource

_MAX_HEADER_INDEX = 20
_MAX_COLUMNS = 50
_SAMPLE_ROWS = 1000
_MIN_LARGE_SAMPLE = 20
"""From this many rows on, a cell that is unlike all those below it is unlikely to be data."""
_MAX_FULL_TITLE_ROWS = 2
_MAX_NAME_CHARACTERS = 60
# A few words that are neither a sentence nor a quantity. It accepts `No.`, and the digits that pandas writes as names.
_NAME = re.compile(r"(?!\d.)(?:(?:\S+ ){0,5}\S*[^\s.!?。！？]|\w{1,4}\.|)")


@dataclass
class _Evidence:
    """The signs that a row is a header. Each counts the cells that show it."""

    is_large: bool = False
    known_names: int = 0
    numeric_columns: list[int] = field(default_factory=list)
    """The indices of the columns in which the row has a word above numbers or dates."""
    above_mostly_numbers: int = 0
    """The same, but with exceptions below, such as a unit or a missing value."""
    above_labels: int = 0
    """Most values below recur, and this one does not."""
    above_longer_texts: int = 0
    unique_labels: int = 0
    """All values below recur, and this one does not."""
    unique_shapes: int = 0
    """The only single or capitalized word in its column. The only one in its script counts twice."""
    like_data: int = 0
    """Signs against: a sentence, a number above numbers, or a value that recurs below."""

    @property
    def is_header(self) -> bool:
        if self.known_names > 1 or self.like_data:
            return self.known_names > 1
        weak_signs = (
            self.known_names,
            self.above_labels,
            self.above_longer_texts and (self.above_labels or self.is_large),
        )
        is_outlier = self.is_large and (self.unique_labels > 0 or self.unique_shapes > 1)
        return bool(self.numeric_columns) or is_outlier or sum(map(bool, weak_signs)) + self.above_mostly_numbers > 1

    @property
    def is_unlike_data(self) -> bool:
        is_outlier = self.is_large and self.unique_shapes > 1
        return any((self.numeric_columns, self.above_labels, self.above_longer_texts, is_outlier))


def find_header(
    table: RawTable, rows: Sequence[Row], column_count: int, source: DataSource, names: ColumnNames, min_columns: int
) -> tuple[int | None, int]:
    """Return the index in `rows` of the header, or `None`, and the index of the first data row.

    `column_count` is the usual number of cells. Raise `UserError` if two readings remain.
    """
    if source.header_row == 0:
        return None, 0
    if source.header_row is not None:
        index = next((index for index, row in enumerate(rows) if row.number == source.header_row), None)
        if index is None:
            raise UserError(f"--header-row is {source.header_row}, but that {table.unit} of {table.name} is empty.")
        return index, index + 1

    candidates = rows[:_MAX_HEADER_INDEX]
    evidence = [
        _collect_evidence(row, rows[index + 1 : index + 1 + _SAMPLE_ROWS], names)
        for index, row in enumerate(candidates)
    ]
    index = _find_requested_names(candidates, source, column_count, min_columns)
    if index is None and column_count > 1:
        index = _select_header(table, rows, evidence, column_count)
    if index is None and min_columns == 1:  # Where one column suffices, so does one name.
        index = next((index for index, row in enumerate(candidates) if not _is_narrow(row, column_count)), 0)
        index = index if any(names.get_role(cell or "") == "source" for cell in rows[index].cells) else None
    if index is None:
        return None, next((index for index, row in enumerate(candidates) if not _is_comment(row)), 0)
    # A second header row repeats the names in other words, or gives the units.
    following = evidence[index + 1] if index + 1 < len(evidence) else _Evidence()
    has_second_row = not following.like_data and len(following.numeric_columns) > 1
    has_second_row |= following.known_names > 1 and following.above_longer_texts > 0
    return index, index + 1 + has_second_row


def _find_requested_names(rows: Sequence[Row], source: DataSource, column_count: int, min_columns: int) -> int | None:
    """Return the index of the first row with the columns that the user named, or that the model was trained on."""
    choices = (source.source_column, source.target_column)
    requested = [str(choice) for choice in choices if choice is not None and not is_position(choice)]
    rows = rows if column_count > 1 else rows[:1]  # In a single column, nothing marks a row as a title.
    for expected in filter(None, (requested, source.trained_on[:min_columns])):
        matching = [index for index, row in enumerate(rows) if all(find_columns(name, row.cells) for name in expected)]
        if matching:
            return next((index for index in matching if not _is_narrow(rows[index], column_count)), matching[0])
    return None


def _select_header(table: RawTable, rows: Sequence[Row], evidence: list[_Evidence], column_count: int) -> int | None:
    title_counts: dict[int, int] = {}  # For each possible header, the number of rows above it that could be data.
    full_rows: list[tuple[Row, _Evidence]] = []
    for index, (row, signs) in enumerate(zip(rows, evidence, strict=False)):
        is_narrow = _is_narrow(row, column_count)
        has_known_names = signs.known_names > 1 and not (full_rows and signs.like_data)
        if has_known_names or (
            signs.is_header and not is_narrow and all(_is_title(*above, signs) for above in full_rows)
        ):
            follows_blank_line = index and row.number > rows[index - 1].number + 1
            title_counts[index] = 0 if follows_blank_line else len(full_rows)
        elif not (is_narrow or _is_comment(row)):
            if title_counts:
                break
            if signs.unique_labels and not (signs.like_data or full_rows):
                raise _create_ambiguity_error(table, rows, index)
            full_rows.append((row, signs))
    if not title_counts:
        return None

    def rank_candidate(index: int) -> tuple[int, int, int]:
        """Of equals, the lowest is the header above labels, and the highest above numbers, where units may follow."""
        return evidence[index].known_names, sum(map(bool, rows[index].cells)), index * evidence[index].unique_labels

    best = max(title_counts, key=rank_candidate)
    has_few_titles = title_counts[best] <= _MAX_FULL_TITLE_ROWS
    if title_counts[best] and has_few_titles != evidence[best].is_unlike_data:
        raise _create_ambiguity_error(table, rows, best)
    return best if has_few_titles else None


def _is_title(row: Row, signs: _Evidence, header: _Evidence) -> bool:
    """A row that fills the table is a title only if it, too, is unlike the numbers or labels under the header."""
    if header.unique_labels:
        return signs.above_labels > 0
    is_clear_header = header.is_large or len(header.numeric_columns) + header.known_names > 1
    cell_types = (get_cell_type(row.get_cell(index) or "") for index in header.numeric_columns)
    return is_clear_header and any(cell_type not in (NUMBER, CODE) for cell_type in cell_types)


def _collect_evidence(row: Row, rows_below: Sequence[Row], names: ColumnNames) -> _Evidence:
    cells = [cell or "" for cell in row.cells[:_MAX_COLUMNS]]
    known_names = {cell.casefold() for cell in cells if names.get_role(cell) not in (None, "index")}
    evidence = _Evidence(len(rows_below) >= _MIN_LARGE_SAMPLE, len(known_names))
    evidence.like_data += not all(map(_is_name, cells))
    if names.features_pattern:
        evidence.like_data += any(re.fullmatch(names.features_pattern, cell) for cell in cells)
    for index, cell in enumerate(cells):
        column = [below for other in rows_below if (below := other.get_cell(index))]
        if not cell:
            evidence.numeric_columns += [0] if index == 0 and is_row_number_column(column) else []  # pandas' index.
        elif len(column) > 1:
            _compare_with_column(cell, index, column, evidence)
    return evidence


def _compare_with_column(cell: str, index: int, column: list[str], evidence: _Evidence) -> None:
    row_count, frequencies = len(column), Counter(map(_normalize_value, column))
    cell_type, types = get_cell_type(cell), Counter(map(get_cell_type, column))
    numeric_count = types[NUMBER] + types[CODE]
    if (cell_type in (NUMBER, CODE) and types[cell_type] > row_count / 2) or _normalize_value(cell) in frequencies:
        evidence.like_data += 1
        return
    if numeric_count >= 0.75 * row_count and cell_type != NUMBER:
        evidence.numeric_columns += [index] if numeric_count >= 0.95 * row_count else []
        evidence.above_mostly_numbers += numeric_count < 0.95 * row_count
        return
    singleton_count = sum(frequency == 1 for frequency in frequencies.values())
    if row_count > 3 and singleton_count <= row_count / 4 and 2 * sum(map(_is_name, column)) > row_count:
        evidence.above_labels += 1
        evidence.unique_labels += singleton_count <= row_count / 100
        return
    space_count = cell.count(" ")
    longer_count = sum(below.count(" ") > space_count or len(below) > 2 * len(cell) + 4 for below in column)
    evidence.above_longer_texts += longer_count >= 0.75 * row_count
    evidence.unique_shapes += not space_count and _get_shape(cell) not in map(_get_shape, column)
    evidence.unique_shapes += 0 if types[cell_type] else 2


def _get_shape(cell: str) -> tuple[bool, bool]:
    return " " in cell or not cell[-1].isalnum(), cell[0].isupper()


def _normalize_value(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell[: 2 * _MAX_NAME_CHARACTERS]).casefold().removesuffix(".")


def _is_name(cell: str) -> bool:
    return len(cell) <= _MAX_NAME_CHARACTERS and _NAME.fullmatch(cell) is not None


def _is_narrow(row: Row, column_count: int) -> bool:
    return row.count_cells() < column_count or sum(cell != "" for cell in row.cells) < min(2, column_count - 1)


def _is_comment(row: Row) -> bool:
    return (row.cells[0] or "").startswith(("# ", "// "))


def _create_ambiguity_error(table: RawTable, rows: Sequence[Row], index: int) -> UserError:
    number = rows[index].number
    first_example = rows[index + 1].format_cells() if index + 1 < len(rows) else "missing"
    return UserError(
        f"It is not clear whether {table.unit} {number} of {table.name} is a header. If it is, the columns are "
        f"{rows[index].format_cells()} and the first example is {first_example}: pass --header-row {number}. "
        f"If there is no header, the first example is {rows[0].format_cells()}: pass --header-row 0."
    )

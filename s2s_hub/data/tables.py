"""The table reader of every task: any format, with the header decided and everything else reported."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from s2s_hub.data.cell_types import is_row_number_column
from s2s_hub.data.columns import DEFAULT_COLUMN_NAMES, ColumnNames, find_columns, select_pair_columns
from s2s_hub.data.header import find_header
from s2s_hub.data.readers.dispatch import read_raw_table
from s2s_hub.data.readers.formats import buffer_pipe
from s2s_hub.data.readers.table import RawTable, ReadOptions, Row, Table
from s2s_hub.data.skipped_rows import SkippedRows
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import DataSource
from s2s_hub.utils.logging import logger

_LOOKAHEAD_ROWS = 50_000
_SAMPLE_ROWS = 2000
_RULED_SEPARATORS = ("|", "  ")
_MARKUP = re.compile(r"[:+]?[-=]{3,}[-=:+]*|```\w*")


class Preview(NamedTuple):
    header: Sequence[str] | None
    header_row: int | None
    rows: list[list[str]]
    source_index: int | None = None
    target_index: int | None = None
    problem: str | None = None
    """The error that training would end with."""


def read_table(
    source: DataSource,
    names: ColumnNames = DEFAULT_COLUMN_NAMES,
    min_columns: int = 2,
    formatted: bool = True,
    keep_empty_records: bool = False,
) -> Table:
    """Open `source` and decide its header. The rows are read on demand, once.

    Titles and repeated headers are dropped and logged. Blank rows are dropped, but with `keep_empty_records` only from
    formats in which they can be layout. Unless `formatted`, a spreadsheet's numbers are as stored, not as displayed.
    """

    def is_column_name(cell: str) -> bool:
        requested = (str(source.source_column), *source.trained_on[:1])
        return names.get_role(cell) == "source" or any(find_columns(name, [cell]) for name in requested)

    raw = read_raw_table(source, ReadOptions(min_columns, formatted, is_column_name))
    keeps_empty = keep_empty_records and raw.header is not None
    remaining = (row for row in raw.rows if keeps_empty or row.cells.count("") < len(row.cells))
    rows = list(islice(remaining, max(_LOOKAHEAD_ROWS, source.header_row or 0)))
    if not rows:
        raise UserError(f"{raw.name} holds no examples.")
    header: Sequence[str] | None = raw.header or None
    header_row = None
    if header and source.header_row is not None:
        raise UserError(f"{raw.name} names its own columns, as {raw.description} does. Drop --header-row.")
    if raw.header is None or source.header_row:
        data_rows = [row for row in rows if not _is_markup(raw, row)] or rows
        index, start = find_header(
            raw, data_rows, _count_columns(raw, data_rows, min_columns), source, names, min_columns
        )
        if index is not None:
            header, header_row = [cell or "" for cell in data_rows[index].cells], data_rows[index].number
        for row in data_rows[:start]:
            if row.number != header_row:
                logger.info("Skipped %s %d of %s, a title: %s.", raw.unit, row.number, raw.name, row.format_cells())
        rows = [row for row in rows if not start or row.number > data_rows[start - 1].number]
    sample = [row for row in rows if raw.header is not None or not (_is_markup(raw, row) or row.cells == header)]
    column_count = _count_columns(raw, sample, min_columns) if raw.header is None else len(rows[0].cells)
    if header:
        header = _pad_header(raw, header, sample, column_count)
    body = chain(rows, remaining)
    fields: dict[str, Any] = {
        "header": header,
        "rows": body if raw.header is not None else _drop_layout_rows(raw, body, header),
    }
    column_count = len(header) if header else column_count
    return Table(**vars(raw) | fields, header_row=header_row, column_count=column_count, sample=sample[:_SAMPLE_ROWS])


def preview_table(
    source: DataSource, names: ColumnNames = DEFAULT_COLUMN_NAMES, row_count: int = 5, min_columns: int = 2
) -> Preview:
    """Return the header, the first rows and the columns that training would use. Errors are returned, not raised."""
    header, header_row = None, None
    rows: Sequence[Row] = ()
    indices: tuple[int | None, int | None] = (None, None)
    problem = None
    try:
        source = buffer_pipe(source)
        rows = list(islice(read_raw_table(source, ReadOptions(min_columns)).rows, row_count))
        table = read_table(source, names, min_columns)
        header, header_row, rows = table.header, table.header_row, table.sample[:row_count]
        if min_columns > 1:
            indices = select_pair_columns(table, source, names)
    except UserError as error:
        problem = str(error)
    width = max([len(header or ()), *(row.count_cells() for row in rows)])
    cells = [[row.get_cell(index) or "" for index in range(width)] for row in rows]
    return Preview(header and [*header, *[""] * (width - len(header))], header_row, cells, *indices, problem)


def _count_columns(table: RawTable, rows: Sequence[Row], min_columns: int) -> int:
    """Between tabs, an extra cell in many rows is an optional column. Between commas it is an unquoted comma."""
    counts = Counter(max(min_columns, row.count_cells()) for row in rows)
    usual = max(counts, key=lambda count: (counts[count], count == min_columns), default=min_columns)
    if table.separator in (",", ";", "|"):
        return usual
    return max([usual, *(count for count, frequency in counts.items() if frequency > max(1, len(rows) / 10))])


def _pad_header(table: RawTable, header: Sequence[str], sample: Sequence[Row], column_count: int) -> list[str]:
    """Add empty names for the columns that the header lacks: R's row names, or remarks at the end."""
    missing = [""] * (column_count - len(header))
    if len(missing) == 1 and is_row_number_column([row.cells[0] for row in sample]):
        return [*missing, *header]
    return [*header] if table.separator in (",", ";", "|") else [*header, *missing]


def _is_markup(table: RawTable, row: Row) -> bool:
    """Return whether `row` is a code fence, or the rule under the header of a Markdown or plain-text table."""
    if table.separator in _RULED_SEPARATORS:
        return all(not cell or _MARKUP.fullmatch(cell) for cell in row.cells)
    return len(row.cells) == 1 and (row.cells[0] or "").startswith("```") and table.separator is not None


def _drop_layout_rows(table: RawTable, rows: Iterable[Row], header: Sequence[str] | None) -> Iterator[Row]:
    skipped = SkippedRows(table.name, table.unit)
    for row in rows:
        if row.cells == header:
            skipped.add(row.number, "repeating the header")
        elif _is_markup(table, row):
            skipped.add(row.number, "of table markup")
        else:
            yield row
    skipped.log()

"""Reads pairs of texts from a table or from two line-aligned files, and reports what it read and skipped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import TYPE_CHECKING, NamedTuple

from s2s_hub.data.columns import (
    DEFAULT_COLUMN_NAMES,
    ColumnNames,
    describe_columns,
    select_features_column,
    select_pair_columns,
)
from s2s_hub.data.readers.formats import get_source_name
from s2s_hub.data.readers.lines import get_file_name, is_text_file, make_rereadable, read_lines
from s2s_hub.data.readers.table import Table
from s2s_hub.data.skipped_rows import SkippedRows
from s2s_hub.data.tables import read_table
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import Corpus, DataSource, StrPath
from s2s_hub.utils.formatting import format_count, quote_text
from s2s_hub.utils.lazy_imports import lazy_import
from s2s_hub.utils.logging import logger, track_progress

if TYPE_CHECKING:
    import pyarrow as pa

    from s2s_hub.data import arrow
else:
    pa = lazy_import("pyarrow")
    arrow = lazy_import("s2s_hub.data.arrow")

_SURROGATE = re.compile("[\ud800-\udfff]")
_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d), (?=\d{3}\b)")
type _UncheckedPair = tuple[int, str | None, str | None]


class _PairReader(NamedTuple):
    pairs: Iterator[_UncheckedPair]
    skipped: SkippedRows
    description: str
    columns: Sequence[str] = ()


def read_pairs(source: DataSource, names: ColumnNames) -> Corpus:
    reader = _open_pairs(source, names)
    schema = pa.schema({"row_number": pa.int64(), "source": pa.string(), "target": pa.string()})
    batches = batched(_iter_usable_pairs(reader), arrow.ROW_BATCH_SIZE, strict=False)
    rows = arrow.collect_rows(track_progress(batches, "Reading"), schema)
    return Corpus(rows, reader.skipped.name, reader.skipped.unit, reader.columns)


def iter_pairs(source: DataSource, names: ColumnNames = DEFAULT_COLUMN_NAMES) -> Iterator[tuple[str, str]]:
    """Like `read_pairs`, but yield `(source, target)`. Text formats need neither datasets nor pyarrow."""
    return (
        (source_text, target_text) for _, source_text, target_text in _iter_usable_pairs(_open_pairs(source, names))
    )


def _open_pairs(source: DataSource, names: ColumnNames) -> _PairReader:
    if source.target_file is not None:
        return _open_aligned_files(source, source.target_file)
    table = read_table(source, names)
    indices = select_pair_columns(table, source, names)
    skipped = SkippedRows(table.name, table.unit)
    columns = tuple(table.header[index] for index in indices) if table.header else ()
    features_index = select_features_column(table, indices[0], names)
    pairs = _iter_table_pairs(table, *indices, features_index, skipped, names.commas_in_target)
    return _PairReader(
        pairs, skipped, describe_columns(table, indices, features_index), columns if all(columns) else ()
    )


def _iter_table_pairs(
    table: Table,
    source_index: int,
    target_index: int,
    features_index: int | None,
    skipped: SkippedRows,
    commas_in_target: bool,
) -> Iterator[_UncheckedPair]:
    joins_extra_cells = commas_in_target and table.separator == "," and target_index == table.column_count - 1
    for row in table.rows:
        if len(row.cells) == table.column_count and features_index is None:
            yield row.number, row.cells[source_index], row.cells[target_index]
        elif not table.has_extra_cells(row):
            yield row.number, row.get_source(source_index, features_index), row.get_cell(target_index)
        elif joins_extra_cells:
            target = ", ".join(filter(None, row.cells[target_index:]))
            yield row.number, row.cells[source_index], _THOUSANDS_SEPARATOR.sub(",", target)
        else:
            skipped.add(row.number, table.describe_extra_cells())


def _open_aligned_files(source: DataSource, target_file: StrPath) -> _PairReader:
    if not is_text_file(source.data):
        raise UserError("A file of targets goes with a file of sources, not with a data set.")
    if source.source_column is not None or source.target_column is not None or source.header_row:
        raise UserError(
            "Line-aligned files have no columns and no header. Drop the column options and --header-row; "
            "to reverse the direction, swap the files."
        )
    source_name, target_name = get_source_name(source), get_file_name(target_file)
    files = [make_rereadable(file, source.encoding) for file in (source.data, target_file)]
    (source_total, source_count), (target_total, target_count) = (
        _count_lines(read_lines(file, source.encoding)) for file in files
    )
    if source_total != target_total and source_count != target_count:
        raise UserError(
            f"{source_name} has {format_count(source_count, 'line')} but {target_name} has {target_count:,}. "
            "Line-aligned files must have one line each for every example."
        )
    lines = zip(*(map(str.strip, read_lines(file, source.encoding)) for file in files), strict=False)
    pairs = ((number, left, right) for number, (left, right) in enumerate(lines, 1) if left or right)
    return _PairReader(pairs, SkippedRows(f"{source_name} and {target_name}"), "line-aligned")


def _count_lines(lines: Iterable[str]) -> tuple[int, int]:
    """Return the number of lines, with and without the blank ones at the end."""
    line_number = last_non_blank = 0
    for line_number, line in enumerate(lines, 1):
        if line and not line.isspace():
            last_non_blank = line_number
    return line_number, last_non_blank


def _iter_usable_pairs(reader: _PairReader) -> Iterator[tuple[int, str, str]]:
    """Yield the pairs of non-empty texts. After the last one, log what was read and what was skipped."""
    skipped, pair_count, first_pair = reader.skipped, 0, None
    for row_number, source, target in reader.pairs:
        if source is None or target is None or _SURROGATE.search(source + target):
            skipped.add(row_number, "with a side that is not text")
        elif not (source and target):
            skipped.add(row_number, f"with an empty {'target' if source else 'source'}")
        else:
            pair_count, first_pair = pair_count + 1, first_pair or (source, target)
            yield row_number, source, target
    if first_pair:
        logger.info("Read %s from %s (%s).", format_count(pair_count, "pair"), skipped.name, reader.description)
        logger.info("  The first: %s → %s", *map(quote_text, first_pair))
    skipped.report(pair_count)

"""Copies a delimited or JSON file with cells appended. The text of each record is kept character for character."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TextIO

from s2s_hub.data.readers.dispatch import read_raw_table
from s2s_hub.data.readers.formats import get_source_name, read_source_lines
from s2s_hub.data.readers.structured import find_record_list
from s2s_hub.data.readers.table import ReadOptions, Row, Table
from s2s_hub.data.writers.output import AddedCells, Cell, format_delimited_cell
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import DataSource

_BYTE_ORDER_MARK = "\ufeff"


def append_to_delimited(source: DataSource, table: Table, added: AddedCells, file: TextIO) -> None:
    rows = read_raw_table(source, ReadOptions(min_columns=1)).rows  # Including titles and blank rows.
    lines = read_source_lines(source, verbatim=True)
    pending, row = next(added, None), next(rows)
    for next_row in chain(rows, [None]):
        text = "".join(lines if next_row is None else (next(lines) for _ in range(next_row.number - row.number)))
        if row.number == 1 and source.encoding != "utf-8" and not text.startswith(_BYTE_ORDER_MARK):
            text = _BYTE_ORDER_MARK + text  # The output is UTF-8, which Excel detects only by this mark.
        if pending and pending[0] == row.number:
            file.write(_append_cells(text, row, table, pending[1]))
            pending = next(added, None)
        else:
            file.write(text)
        row = next_row or row


def append_to_json_lines(source: DataSource, keys: Sequence[str], added: AddedCells, file: TextIO) -> None:
    for text, cells in _iter_json_records(source, added):
        record = text.rstrip()
        if cells is not None:
            if not record:
                raise UserError(f"{get_source_name(source)} has several records on one line. Put each on its own line.")
            values = dict(zip(keys, cells, strict=True)) if record.endswith("}") else list(cells)
            comma = "" if re.search(r"[{\[]\s*\Z", record[:-1]) else ", "
            text = record[:-1] + comma + json.dumps(values, ensure_ascii=False)[1:] + text[len(record) :]
        file.write(text)


def append_to_json_document(source: DataSource, keys: Sequence[str], added: AddedCells, file: TextIO) -> None:
    document = json.loads("\n".join(read_source_lines(source)), strict=False)
    records = find_record_list(document) or []
    for number, cells in added:
        if isinstance(record := records[number - 1], dict):
            record.update(zip(keys, cells, strict=True))
        else:
            record.extend(cells)
    file.write(json.dumps(document, ensure_ascii=False, indent=2) + "\n")


def _append_cells(text: str, row: Row, table: Table, cells: Sequence[Cell]) -> str:
    separator, record = table.separator, text.rstrip("\r\n")
    assert separator
    terminator, missing_count = text[len(record) :], table.column_count - max(1, len(row.cells))
    for _ in range(-missing_count):  # Empty cells beyond the last column.
        record = record.rpartition(separator)[0]
    appended = "".join(separator + format_delimited_cell(cell, separator, table.uses_quoting) for cell in cells)
    return record + separator * max(0, missing_count) + appended + terminator


def _iter_json_records(source: DataSource, added: AddedCells) -> Iterator[tuple[str, Sequence[Cell] | None]]:
    """Yield the text from each record's first line to the next record's, with the cells to append to it."""
    lines = read_source_lines(source, verbatim=True)
    line_number, cells = 1, None
    for next_line_number, next_cells in added:
        yield "".join(next(lines) for _ in range(next_line_number - line_number)), cells
        line_number, cells = next_line_number, next_cells
    yield "".join(lines), cells

"""Writes Excel workbooks. A text is always stored as a string, never as a formula."""

import io
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import IO, Any
from xml.sax.saxutils import escape

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import column_index_from_string, get_column_letter

from s2s_hub.data.readers.excel import open_worksheet
from s2s_hub.data.readers.formats import require_source_path
from s2s_hub.data.writers.output import AddedCells, Cell, Output, open_binary_output
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import DataSource

_MAX_ROWS, _MAX_CELL_CHARACTERS = 1_048_576, 32_767
_CHUNK_CHARACTERS = 1 << 20
_ROW = re.compile(
    r"<(?P<prefix>(?:\w+:)?)row\b(?P<attributes>[^>]*?)(?:/>|>(?P<cells>.*?)</(?P=prefix)row>)", re.DOTALL
)
_CELL = re.compile(r"<((?:\w+:)?)c\b(?P<attributes>[^>]*?)(?:/>|>(?P<content>.*?)</\1c>)", re.DOTALL)
_REFERENCE = re.compile(r"""\br=["']([A-Z]*)(\d+)""")
_SIZE_HINT = re.compile(r"""<(?:\w+:)?dimension\b[^>]*/>|\sspans=["'][^"']*["']""")  # Optional, and soon outdated.
_NEEDS_ESCAPE = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_workbook(output: Output, rows: Iterable[Sequence[Cell]]) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def create_cell(value: Cell) -> Any:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, _escape_text(value))
        cell.data_type = "s"
        return cell

    with open_binary_output(output) as file:
        try:
            for row_number, row in enumerate(rows, 1):
                if row_number > _MAX_ROWS:
                    raise UserError(f"An Excel sheet holds at most {_MAX_ROWS:,} rows. Write a CSV file instead.")
                sheet.append(list(map(create_cell, row)))
        finally:
            workbook.save(file)  # It also deletes the sheet's temporary file.


def append_to_workbook(source: DataSource, added: AddedCells, output: Output) -> None:
    """Copy the workbook, and insert cells into the XML of one sheet.

    Loading and saving it with openpyxl would need memory for every cell, and drop charts and the values of formulas.
    """
    with open_worksheet(source, 1) as sheet:
        sheet_path = sheet._worksheet_path
    with (
        zipfile.ZipFile(require_source_path(source)) as original,
        open_binary_output(output) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as copy,
    ):
        with original.open(sheet_path) as xml:
            rows = (part for part in _split_rows(xml) if not isinstance(part, str))
            filled = (column for row in rows for column, cell in _iter_cells(row) if cell["content"])
            first_column = max(filled, default=0) + 1
        for member in original.namelist():
            with original.open(member) as reader, copy.open(member, "w") as writer:
                if member == sheet_path:
                    writer.writelines(text.encode() for text in _insert_cells(reader, first_column, added))
                else:
                    shutil.copyfileobj(reader, writer)


def _split_rows(xml: IO[bytes]) -> Iterator[str | re.Match[str]]:
    """Yield the sheet's XML as a match for each row, and the text around the rows."""
    text = ""
    for chunk in iter(partial(io.TextIOWrapper(xml, "utf-8", newline="").read, _CHUNK_CHARACTERS), ""):
        text, position = text + chunk, 0
        for row in _ROW.finditer(text):
            yield from (text[position : row.start()], row)
            position = row.end()
        text = text[position:]
    yield text


def _iter_cells(row: re.Match[str]) -> Iterator[tuple[int, re.Match[str]]]:
    column = 0
    for cell in _CELL.finditer(row["cells"] or ""):
        reference = _REFERENCE.search(cell["attributes"])
        column = column_index_from_string(reference[1]) if reference else column + 1
        yield column, cell


def _insert_cells(xml: IO[bytes], first_column: int, added: AddedCells) -> Iterator[str]:
    row_number, pending = 0, next(added, None)
    for row in _split_rows(xml):
        if isinstance(row, str):
            yield _SIZE_HINT.sub("", row)
            continue
        reference = _REFERENCE.search(row["attributes"])
        row_number = int(reference[2]) if reference else row_number + 1
        while pending and pending[0] < row_number:
            pending = next(added, None)
        if not pending or pending[0] != row_number:
            yield row[0]
            continue
        cells = {column: cell[0] for column, cell in _iter_cells(row)}  # From `first_column` on, only styled blanks.
        for column, value in enumerate(pending[1], first_column):
            cells[column] = _format_cell(row["prefix"], f"{get_column_letter(column)}{row_number}", value)
        content = "".join(cells[column] for column in sorted(cells))
        yield f"<{row['prefix']}row{_SIZE_HINT.sub('', row['attributes'])}>{content}</{row['prefix']}row>"


def _format_cell(prefix: str, reference: str, value: Cell) -> str:
    if value is None:
        return f'<{prefix}c r="{reference}"/>'
    if not isinstance(value, str):
        return f'<{prefix}c r="{reference}"><{prefix}v>{value}</{prefix}v></{prefix}c>'
    text = f'<{prefix}t xml:space="preserve">{escape(_escape_text(value))}</{prefix}t>'
    return f'<{prefix}c r="{reference}" t="inlineStr"><{prefix}is>{text}</{prefix}is></{prefix}c>'


def _escape_text(text: str) -> str:
    if len(text) > _MAX_CELL_CHARACTERS:
        raise UserError(f"An Excel cell holds at most {_MAX_CELL_CHARACTERS:,} characters. Write a CSV file instead.")
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)

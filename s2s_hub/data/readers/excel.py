"""Reads an Excel workbook, with each cell as the text that the sheet displays."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from s2s_hub.data.readers.formats import get_source_name, require_source_path
from s2s_hub.data.readers.number_formats import format_number, format_plain_number
from s2s_hub.data.readers.table import RawTable, ReadOptions, Row
from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.tasks.types import DataSource
from s2s_hub.utils.formatting import format_count, quote_text
from s2s_hub.utils.limits import MAX_DOCUMENT_SIZE
from s2s_hub.utils.logging import logger

_MAX_COLUMNS = 1000
_SHEET_SAMPLE_ROWS = 1000
_ISO_DATE_FORMATS = ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "hh:mm:ss")


def read_workbook(source: DataSource, options: ReadOptions) -> RawTable:
    return RawTable(get_source_name(source), "Excel", _iter_rows(source, options), unit="row")


@contextmanager
def open_worksheet(source: DataSource, min_columns: int) -> Iterator[Any]:
    """Yield the first visible sheet that has a table, or else the first that has a row of `min_columns` cells."""
    name, path = get_source_name(source), require_source_path(source)
    # zipfile, expat and openpyxl share no exception class.
    with wrap_errors(f"{name} is not a readable workbook"), path.open("rb") as file:
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_DOCUMENT_SIZE:
            raise UserError(f"{name} decompresses to over {MAX_DOCUMENT_SIZE // 10**6} MB. Save the sheet as CSV.")
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets
            visible_sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
            row_counts = [_count_rows(sheet, min_columns) for sheet in visible_sheets]
        if not any(row_counts):
            raise UserError(f"{name} has no visible sheet with {format_count(min_columns, 'column')}.")
        yield visible_sheets[row_counts.index(max(row_counts))]


def _count_rows(sheet: Any, min_columns: int) -> int:
    """Return the number of rows with `min_columns` values, up to 2."""
    sheet.reset_dimensions()  # Some programs write wrong dimensions.
    rows = islice(sheet.iter_rows(values_only=True), _SHEET_SAMPLE_ROWS)
    return len(list(islice((row for row in rows if len(row) - row.count(None) >= min_columns), 2)))


def _iter_rows(source: DataSource, options: ReadOptions) -> Iterator[Row]:
    name = get_source_name(source)
    unrendered_count, first_unrendered = 0, ""
    with open_worksheet(source, options.min_columns) as sheet:
        if (sheet_count := len(sheet.parent.worksheets)) > 1:
            logger.info("Of the %d sheets in %s, only %s is read.", sheet_count, name, quote_text(sheet.title))
        for row_number, row in enumerate(_ignore_warnings(sheet.iter_rows()), 1):
            cells = []
            for cell in row[:_MAX_COLUMNS]:
                text = _format_stored_value(cell)
                if text and options.formatted and not isinstance(cell.value, str | bool):
                    if (displayed := _format_displayed_value(cell)) is None:
                        unrendered_count += 1
                        first_unrendered = first_unrendered or f"{cell.coordinate} ({cell.number_format}) as {text}"
                    text = text if displayed is None else displayed
                cells.append(text)
            yield Row(row_number, cells)
    if unrendered_count:
        logger.warning(
            "%s has %s read as stored, not as displayed: for example, %s. To keep the display, save it as CSV.",
            *(name, format_count(unrendered_count, "cell"), first_unrendered),
        )


def _ignore_warnings[T](items: Iterator[T]) -> Iterator[T]:
    """openpyxl warns while it iterates. A filter held across a `yield` would also apply to the caller."""

    def read_batch() -> list[T]:
        with warnings.catch_warnings(action="ignore"):
            return list(islice(items, _SHEET_SAMPLE_ROWS))

    return chain.from_iterable(iter(read_batch, []))


def _format_stored_value(cell: Any) -> str | None:
    """Return `None` for an error value, such as `#N/A`."""
    match cell.value:
        case None:
            return ""
        case str(text):
            return None if cell.data_type == "e" else str(unescape(text)).replace("\r\n", "\n").strip()
        case bool(flag):
            return str(flag).upper()
        case datetime() as timestamp if timestamp.time() == time():
            return str(timestamp.date())
        case date() | time() | timedelta():
            return str(cell.value)
    return format_plain_number(cell.value)


def _format_displayed_value(cell: Any) -> str | None:
    if isinstance(cell.value, int | float):
        return format_number(cell.value, cell.number_format)
    is_iso = cell.number_format.lower().replace("\\", "").removesuffix(";@") in _ISO_DATE_FORMATS
    return _format_stored_value(cell) if is_iso else None

"""A table in, a table out: reads one input from each record, and writes the records back with their predictions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, chain, count
from typing import TYPE_CHECKING

from s2s_hub.data.columns import (
    DEFAULT_COLUMN_NAMES,
    ColumnNames,
    describe_columns,
    select_features_column,
    select_source_column,
)
from s2s_hub.data.readers.formats import DataFormat, buffer_pipe, detect_format, get_source_name, read_source_lines
from s2s_hub.data.readers.lines import get_extension
from s2s_hub.data.readers.table import Row, Table
from s2s_hub.data.tables import read_table
from s2s_hub.data.writers import text
from s2s_hub.data.writers.new_table import TABLE_EXTENSIONS, get_output_extension, write_table
from s2s_hub.data.writers.output import AddedCells, Cell, Output, open_text_output
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import DataSource, Prediction
from s2s_hub.utils.formatting import format_count
from s2s_hub.utils.lazy_imports import lazy_import
from s2s_hub.utils.limits import MAX_INPUT_CHARACTERS
from s2s_hub.utils.logging import logger

if TYPE_CHECKING:
    from s2s_hub.data.writers import excel, parquet, po
else:
    excel = lazy_import("s2s_hub.data.writers.excel")
    parquet = lazy_import("s2s_hub.data.writers.parquet")
    po = lazy_import("s2s_hub.data.writers.po")

type Predict = Callable[[list[str]], Sequence[Prediction]]
"""Returns the best prediction for each of some non-empty inputs."""

_CHUNK_SIZE = 2048
_ADDED_COLUMNS = ("prediction", "confidence")
_CATALOG_EXTENSIONS = (".po", ".pot")
_INPUT_EXTENSIONS = (*TABLE_EXTENSIONS, *_CATALOG_EXTENSIONS, ".xlsm", ".arrow", ".feather", ".tmx", ".xlf", ".xliff")
_SYNONYMS = {".ndjson": ".jsonl", ".pq": ".parquet"}


def is_table_input(source: DataSource) -> bool:
    """Return whether `source` holds records, as opposed to one input on each line. Its content is not read."""
    has_table_options = source.source_column is not None or source.header_row is not None
    return has_table_options or get_extension(get_source_name(source)) in _INPUT_EXTENSIONS


def writes_table(source: DataSource, output_name: str) -> bool:
    """Return whether `predict` writes the records of `source` back, as opposed to one output on each line."""
    input_extension, output_extension = get_extension(get_source_name(source)), get_extension(output_name)
    is_same_format = bool(input_extension) and input_extension == output_extension
    return is_same_format or input_extension in _CATALOG_EXTENSIONS or output_extension in _INPUT_EXTENSIONS


def read_inputs(source: DataSource, names: ColumnNames = DEFAULT_COLUMN_NAMES) -> Iterator[str]:
    """Yield the source cell of each record, which may be empty."""
    table, get_input = _open_inputs(source, names)
    return map(get_input, table.rows)


def annotate_table(
    source: DataSource,
    output: Output,
    predict: Predict,
    names: ColumnNames = DEFAULT_COLUMN_NAMES,
    output_name: str | None = None,
) -> int:
    """Write each record with the columns `prediction` and `confidence`, or fill a catalog. Return the record count.

    The extension of `output_name` selects the format. If it is that of the input, or none, the file is copied with the
    new cells added. Otherwise the header and the records are converted, with their cells as text.
    """
    source = buffer_pipe(source)
    data_format = detect_format(source) if is_table_input(source) else DataFormat.TEXT
    extension = get_output_extension(output_name or "")
    if data_format == DataFormat.PO:
        if extension in TABLE_EXTENSIONS:
            raise UserError(f"{get_source_name(source)} is a gettext catalog, so --output must be a .po file.")
        with open_text_output(output) as file:
            return po.fill_catalog(source, partial(_predict_in_chunks, predict), file)
    table, get_input = _open_inputs(source, names)
    keys = [_create_unique_name(name, table.header or ()) for name in _ADDED_COLUMNS]
    record_count = 0

    def iter_results() -> Iterator[tuple[Row, Sequence[Cell]]]:
        nonlocal record_count
        for rows in batched(table.rows, _CHUNK_SIZE, strict=False):
            inputs = list(map(get_input, rows))
            predictions = _predict_in_chunks(predict, filter(None, inputs))
            record_count += len(rows)
            for row, model_input in zip(rows, inputs, strict=True):
                yield row, _format_prediction(next(predictions)) if model_input else (None, None)

    input_extension = get_extension(table.name)
    is_same_format = _SYNONYMS.get(extension, extension) in ("", _SYNONYMS.get(input_extension, input_extension))
    added = ((row.number, cells) for row, cells in iter_results())
    if not (is_same_format and _append_columns(source, data_format, table, keys, added, output)):
        if extension in _INPUT_EXTENSIONS and extension not in TABLE_EXTENSIONS:
            raise UserError(f"Predictions cannot be written as {extension}. Use one of {', '.join(TABLE_EXTENSIONS)}.")
        header = _fill_header(table)
        rows = ([*_get_text_cells(table, row), *cells] for row, cells in iter_results())
        write_table(output, [*header, *keys], rows, output_name if extension else f"output{input_extension}")
    logger.info("Wrote %s with the columns %r and %r.", format_count(record_count, "record"), *keys)
    return record_count


def _open_inputs(source: DataSource, names: ColumnNames) -> tuple[Table, Callable[[Row], str]]:
    """Return the table, and a function that returns the input in one of its rows."""
    if not is_table_input(source):
        lines = enumerate(read_source_lines(source, MAX_INPUT_CHARACTERS), 1)
        rows = (Row(line_number, [line]) for line_number, line in lines)
        table = Table(get_source_name(source), "lines", rows, header_row=None, column_count=1, sample=())
        return table, lambda row: (row.cells[0] or "").strip()
    table = read_table(source, names, min_columns=1, keep_empty_records=True)
    column = select_source_column(table, source, names)
    features_column = select_features_column(table, column, names)
    logger.info("Reading the inputs from %s (%s).", table.name, describe_columns(table, [column], features_column))
    return table, partial(_get_input, table, column, features_column)


def _get_input(table: Table, column: int, features_column: int | None, row: Row) -> str:
    location = f"{table.name}, {table.unit} {row.number},"
    if table.has_extra_cells(row):
        raise UserError(f"{location} is a row {table.describe_extra_cells()}.")
    if (cell := row.get_source(column, features_column)) is None:
        logger.warning("%s gets no prediction: column %s is not text.", location, table.format_column(column))
    if len(cell or "") > MAX_INPUT_CHARACTERS:
        raise UserError(f"{location} has an input of over {MAX_INPUT_CHARACTERS:,} characters. Split it.")
    return cell or ""


def _predict_in_chunks(predict: Predict, inputs: Iterable[str]) -> Iterator[Prediction]:
    return chain.from_iterable(predict(list(chunk)) for chunk in batched(inputs, _CHUNK_SIZE, strict=False))


def _format_prediction(prediction: Prediction) -> tuple[Cell, Cell]:
    output, confidence = prediction.output, prediction.confidence
    return None if output is None else str(output), None if confidence is None else round(float(confidence), 4)


def _create_unique_name(name: str, header: Sequence[str]) -> str:
    existing = {cell.casefold() for cell in header}
    return next(
        key for key in chain([name], (f"{name}_{number}" for number in count(2))) if key.casefold() not in existing
    )


def _append_columns(
    source: DataSource, data_format: DataFormat, table: Table, keys: Sequence[str], added: AddedCells, output: Output
) -> bool:
    """Copy the input with cells appended. Return `False`, having written nothing, if its format does not allow it."""
    with_header = chain([(table.header_row, keys)] if table.header_row else [], added)
    if data_format == DataFormat.EXCEL:
        excel.append_to_workbook(source, with_header, output)
    elif data_format == DataFormat.PARQUET:
        parquet.append_to_parquet(source, keys, added, output)
    elif data_format == DataFormat.JSON:
        with open_text_output(output) as file:
            append = text.append_to_json_lines if table.unit == "line" else text.append_to_json_document
            append(source, keys, with_header, file)
    elif table.separator:
        with open_text_output(output) as file:
            text.append_to_delimited(source, table, with_header, file)
    else:
        return False
    return True


def _fill_header(table: Table) -> list[str]:
    """Return a distinct name for each column."""
    header: list[str] = []
    for index in range(table.column_count):
        default = "input" if table.column_count == 1 else f"column_{index + 1}"
        name = (table.header[index] if table.header else "") or default
        header.append(_create_unique_name(name, header))
    return header


def _get_text_cells(table: Table, row: Row) -> list[str | None]:
    cells = [row.get_cell(index) for index in range(table.column_count)]
    if None in cells:
        raise UserError(
            f"{table.name}, {table.unit} {row.number}, has a value in column {table.format_column(cells.index(None))} "
            "that is not text, so it cannot be converted. Give --output the extension of the input."
        )
    return cells

"""Loads a file or a DataFrame as columns."""

from array import array
from itertools import batched

import pandas as pd
import pyarrow as pa

from s2s_forecasting.column import Column
from s2s_forecasting.date_parsing import is_date_column
from s2s_forecasting.layout import DATE_NAMES, VALUE_NAMES, ColumnTable
from s2s_hub import ColumnNames, DataSource, UserError
from s2s_hub.toolkit import SkippedRows, read_table

MAX_ROWS = 20_000_000
_BATCH_SIZE = 10_000
_COLUMN_NAMES = ColumnNames(source=DATE_NAMES, target=VALUE_NAMES, numeric_source=True)


def load_columns(source: DataSource) -> ColumnTable:
    if source.target_file is not None:
        raise UserError("A series is one file, with a column of dates and a column of values. Drop the second file.")
    if isinstance(source.data, pd.DataFrame | pd.Series):
        return _convert_frame(source.data, source.label or "the DataFrame")
    table = read_table(source, _COLUMN_NAMES, min_columns=1, formatted=False)
    if table.column_count < 2:
        raise UserError(f"{table.name} does not divide into a column of dates and a column of values.")
    skipped_rows, row_numbers = SkippedRows(table.name, table.unit), array("q")
    chunks: list[list[pa.Array]] = [[] for _ in range(table.column_count)]
    for batch in batched(table.rows, _BATCH_SIZE, strict=False):
        rows = []
        for row in batch:
            if (row.cells[0] or "").startswith("#") and row.count_cells() < table.column_count:
                skipped_rows.add(row.number, "with a comment")
            elif table.has_extra_cells(row):
                raise UserError(
                    f"{table.name}, {table.unit} {row.number}, has over {table.column_count} cells. "
                    "Put a number with a comma in quotes."
                )
            else:
                rows.append(row)
        row_numbers.extend(row.number for row in rows)
        if len(row_numbers) > MAX_ROWS:
            raise UserError(f"{table.name} has over {MAX_ROWS:,} rows. Split it, or use a coarser frequency.")
        for index, column_chunks in enumerate(chunks):
            column_chunks.append(pa.array([row.get_cell(index) or "" for row in rows], pa.large_string()))
    skipped_rows.report(len(row_numbers))

    def locate(index: int) -> str:
        return f"{table.name}, {table.unit} {row_numbers[index]}"

    names = table.header or [str(number) for number in range(1, table.column_count + 1)]
    columns = [
        Column(name, pd.Series(pa.chunked_array(column_chunks), dtype=str), locate)
        for name, column_chunks in zip(names, chunks, strict=True)
    ]
    return ColumnTable(table.name, columns, table.header is not None, table.description, table.separator)


def _convert_frame(data: pd.DataFrame | pd.Series, name: str) -> ColumnTable:
    """The cells keep their types. The index is a column too, if it has a name or dates, or if it has to be."""
    frame = data.to_frame(data.name or "value") if isinstance(data, pd.Series) else data
    if frame.empty:
        raise UserError(f"{name} holds no values.")

    def create_column(column_name: object, cells: pd.Series | pd.Index) -> Column:
        return Column(str(column_name), pd.Series(cells.array), lambda index: f"{name}, row {index + 1}")

    columns = [create_column(column_name, cells) for column_name, cells in frame.items()]
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    index_columns = [create_column(level.name or "index", level) for level in levels]
    if len(levels) > 1 or len(columns) == 1 or levels[0].name or is_date_column(index_columns[0], allow_numbers=False):
        columns = index_columns + columns
    return ColumnTable(name, columns, has_header=True, description="DataFrame")

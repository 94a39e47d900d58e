"""Writes Parquet files."""

from collections.abc import Iterable, Sequence
from itertools import batched, chain, islice

import pyarrow as pa
import pyarrow.parquet as pq

from s2s_hub.data.readers.columnar import iter_arrow_tables
from s2s_hub.data.writers.output import AddedCells, Cell, Output, open_binary_output
from s2s_hub.tasks.types import DataSource

_BATCH_SIZE = 10_000


def write_parquet(output: Output, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """A column is of floats if its first values are numbers, and otherwise of strings."""
    batches = batched(rows, _BATCH_SIZE, strict=False)
    first = next(batches, ())
    is_numeric = [any(isinstance(row[index], int | float) for row in first) for index in range(len(header))]
    schema = pa.schema(zip(header, (pa.float64() if flag else pa.string() for flag in is_numeric), strict=True))
    with open_binary_output(output) as file, pq.ParquetWriter(file, schema) as writer:
        for batch in filter(None, chain([first], batches)):
            columns = zip(zip(*batch, strict=True), schema, strict=True)
            writer.write_table(pa.table([pa.array(cells).cast(field.type) for cells, field in columns], schema=schema))


def append_to_parquet(source: DataSource, keys: Sequence[str], added: AddedCells, output: Output) -> None:
    """`added` has a text and a number for every row. The types and the metadata of the input are kept."""

    def append_columns(table: pa.Table) -> pa.Table:
        texts, numbers = zip(*(cells for _, cells in islice(added, len(table))), strict=True)
        table = table.append_column(keys[0], pa.array(texts, pa.string()))
        return table.append_column(keys[1], pa.array(numbers, pa.float64()))

    tables = map(append_columns, iter_arrow_tables(source))
    first = next(tables)
    with open_binary_output(output) as file, pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)

"""Reads records with their lists and bytes intact, for tasks whose examples are more than two texts."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from s2s_hub.data.readers.columnar import iter_arrow_tables
from s2s_hub.data.readers.formats import DataFormat, detect_format, get_source_name, read_source_lines
from s2s_hub.data.readers.in_memory import is_dataset, iter_python_records
from s2s_hub.data.readers.structured import parse_json_records
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import DataSource

_RECORD_BATCH_SIZE = 32  # A record may hold an image.


class Records(NamedTuple):
    name: str
    unit: str
    first: Any
    all: Iterator[tuple[int, Any]]
    """The row number and the value of each record."""


def stream_records(source: DataSource) -> Records | None:
    """Return the records of a Parquet, Arrow or JSON file or of data in memory, and `None` for any other source."""
    if source.target_file is not None:
        return None
    name, data_format = get_source_name(source), detect_format(source)
    records: Iterator[tuple[int, Any]]
    if data_format == DataFormat.IN_MEMORY and not is_dataset(source.data):
        records, unit = enumerate(iter_python_records(source.data), 1), "row"
    elif data_format in (DataFormat.IN_MEMORY, DataFormat.PARQUET, DataFormat.ARROW):
        tables = iter_arrow_tables(source, _RECORD_BATCH_SIZE)
        records, unit = enumerate(chain.from_iterable(table.to_pylist() for table in tables), 1), "row"
    elif data_format == DataFormat.JSON:
        parsed, unit = parse_json_records("\n".join(read_source_lines(source)), name)
        records = iter(parsed)
    else:
        return None
    if (first := next(records, None)) is None:
        raise UserError(f"{name} holds no examples.")
    return Records(name, unit, first[1], chain([first], records))

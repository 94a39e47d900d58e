"""Reads Parquet files, Arrow files and `datasets.Dataset` objects. Nested fields get dotted names."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, starmap
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from s2s_hub.data.readers.formats import DataFormat, detect_format, get_source_name, require_source_path
from s2s_hub.data.readers.table import RawTable, Row
from s2s_hub.errors import UserError, wrap_errors
from s2s_hub.tasks.types import DataSource
from s2s_hub.utils.lazy_imports import lazy_import

if TYPE_CHECKING:
    from s2s_hub.data import arrow
else:
    arrow = lazy_import("s2s_hub.data.arrow")

_BATCH_SIZE = 10_000


def read_columnar_table(source: DataSource) -> RawTable:
    """A `ClassLabel` column gives its names. A label without one, such as -1, gives an empty cell."""
    name, data_format = get_source_name(source), detect_format(source)
    tables = iter_arrow_tables(source)
    if (first := next(tables, None)) is None:
        raise UserError(f"{name} holds no examples.")
    features = source.data.features.to_dict() if hasattr(source.data, "features") else _read_features(first.schema)
    label_names = dict(find_label_names(features))

    def iter_cells(table: pa.Table) -> Iterator[tuple[str | None, ...]]:
        columns = zip(table.column_names, table.columns, strict=True)
        return zip(*(_to_texts(column, label_names.get(key)) for key, column in columns), strict=True)

    cells = chain.from_iterable(map(iter_cells, map(_flatten_structs, chain([first], tables))))
    description = "data set" if data_format == DataFormat.IN_MEMORY else str(data_format)
    return RawTable(name, description, starmap(Row, enumerate(cells, 1)), _flatten_structs(first).column_names, "row")


def iter_arrow_tables(source: DataSource, batch_size: int = _BATCH_SIZE) -> Iterator[pa.Table]:
    if (data_format := detect_format(source)) == DataFormat.IN_MEMORY:
        yield from arrow.iter_tables(source.data, batch_size)
        return
    path, errors = require_source_path(source), (pa.ArrowException, OSError, UnicodeError)
    with wrap_errors(f"{get_source_name(source)} is not a readable {data_format} file", *errors):
        if data_format == DataFormat.PARQUET:
            file = pq.ParquetFile(path)
            batches, metadata = file.iter_batches(batch_size), file.metadata.metadata
        else:
            mapped = pa.memory_map(str(path))
            table = (pa.ipc.open_file if mapped.read_at(6, 0) == b"ARROW1" else pa.ipc.open_stream)(mapped).read_all()
            batches, metadata = table.to_batches(batch_size), table.schema.metadata
        metadata = {key: value for key, value in (metadata or {}).items() if key != b"ARROW:schema"}
        for batch in batches:
            batch.validate(full=True)
            yield pa.Table.from_batches([batch]).replace_schema_metadata(metadata)


def find_label_names(features: Any, prefix: str = "") -> Iterator[tuple[str, Sequence[str]]]:
    """Yield the column name and the label names of each `ClassLabel` in the dict form of `datasets.Features`."""
    for key, feature in features.items() if isinstance(features, Mapping) else ():
        if isinstance(feature, Mapping) and feature.get("_type") == "ClassLabel":
            yield prefix + key, feature.get("names") or ()
        elif isinstance(feature, Mapping) and "_type" not in feature:
            yield from find_label_names(feature, f"{prefix}{key}.")


def _read_features(schema: pa.Schema) -> Any:
    with suppress(KeyError, TypeError, ValueError):
        return json.loads(schema.metadata[b"huggingface"])["info"]["features"]
    return {}


def _flatten_structs(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _to_texts(column: pa.ChunkedArray, label_names: Sequence[str] | None) -> Sequence[str | None]:
    if label_names and pa.types.is_integer(column.type):
        names_by_index = dict(enumerate(label_names))
        return [str(names_by_index.get(index, "")).strip() for index in column.to_pylist()]
    try:
        return [(cell or "").strip() for cell in column.cast(pa.large_string()).to_pylist()]
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:
        return [None] * len(column)

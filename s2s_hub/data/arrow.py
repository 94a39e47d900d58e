"""Rows in Arrow. Large tables are memory-mapped from a temporary file, so a corpus need not fit in memory."""

import math
import mmap
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset
from datasets.fingerprint import generate_random_fingerprint
from huggingface_hub import cached_assets_path
from numpy.typing import ArrayLike, NDArray

from s2s_hub.errors import wrap_errors

ROW_BATCH_SIZE = 10_000
_MAX_BYTES_IN_MEMORY = 32 << 20
_MAX_SLICES = 20_000
_memory_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def create_dataset(columns: dict[str, Any] | pa.Table) -> Dataset:
    """Return an in-memory `Dataset`. Nothing is cached, so a random fingerprint replaces the content hash."""
    table = columns if isinstance(columns, pa.Table) else pa.table(columns)
    return Dataset(table, fingerprint=generate_random_fingerprint())


def concatenate_tables(tables: Iterable[pa.Table]) -> Dataset:
    """Join one or more tables of one schema. A large result is backed by an anonymous temporary file."""
    tables, buffered, byte_count = iter(tables), [], 0
    for table in tables:
        buffered.append(table)
        if (byte_count := byte_count + table.nbytes) > _MAX_BYTES_IN_MEMORY:
            break
    else:
        return create_dataset(pa.concat_tables(buffered).combine_chunks())
    with (
        wrap_errors("The rows cannot be written to the cache directory, which HF_ASSETS_CACHE sets", OSError),
        tempfile.TemporaryFile(dir=cached_assets_path("s2s-hub", "rows")) as file,  # /tmp may be a RAM disk.
    ):
        with pa.ipc.new_stream(file, buffered[0].schema) as writer:
            for table in chain(buffered, tables):
                writer.write_table(table)
        file.flush()
        _memory_maps.add(memory_map := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return create_dataset(pa.ipc.open_stream(pa.py_buffer(memory_map)).read_all())


def collect_rows(batches: Iterable[Sequence[Sequence[Any]]], schema: pa.Schema) -> Dataset:
    """Like `concatenate_tables`, for zero or more batches of rows."""
    tables = (pa.table(list(zip(*batch, strict=True)), schema=schema) for batch in batches)
    return concatenate_tables(chain([schema.empty_table()], tables))


def release_pages() -> None:
    """Drop the mapped pages from the resident set. They stay in the page cache while memory is free."""
    for memory_map in _memory_maps if hasattr(mmap, "MADV_DONTNEED") else ():
        memory_map.madvise(mmap.MADV_DONTNEED)


def iter_tables(rows: Dataset, batch_size: int = ROW_BATCH_SIZE) -> Iterator[pa.Table]:
    for table in rows.with_format("arrow").iter(batch_size):
        yield table
        release_pages()


def iter_batches(rows: Dataset) -> Iterator[dict[str, list[Any]]]:
    return map(pa.Table.to_pydict, iter_tables(rows))


def read_numeric_column(rows: Dataset, column: str) -> NDArray[Any]:
    return np.concatenate([table[column].to_numpy() for table in iter_tables(rows.select_columns(column))])


def sample_rows(rows: Dataset, max_rows: int) -> dict[str, list[Any]]:
    """Return up to `max_rows` evenly spaced rows, by column."""
    stride = math.ceil(len(rows) / max_rows)
    samples = [
        table.take(np.arange(-index * ROW_BATCH_SIZE % stride, len(table), stride))
        for index, table in enumerate(iter_tables(rows))
    ]
    return dict(pa.concat_tables(samples).to_pydict())


def take_rows(rows: Dataset, indices: ArrayLike) -> Dataset:
    """Return the rows at `indices`. Long runs of consecutive rows are sliced, not copied."""
    table, indices = rows.with_format("arrow")[:], np.asarray(indices, dtype=np.int64)
    run_starts = np.flatnonzero(np.diff(indices) != 1) + 1
    if table.nbytes <= _MAX_BYTES_IN_MEMORY or not len(indices):
        return create_dataset(table.take(indices))
    if len(run_starts) <= _MAX_SLICES:
        return create_dataset(pa.concat_tables(table.slice(run[0], len(run)) for run in np.split(indices, run_starts)))
    batches = np.array_split(indices, math.ceil(len(indices) / ROW_BATCH_SIZE))
    return concatenate_tables(rows.with_format("arrow")[batch].combine_chunks() for batch in batches)

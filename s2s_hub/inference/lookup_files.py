"""Builds the `LookupTable` for the `lookup` and `glossary` options."""

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache

from s2s_hub.data.columns import ColumnNames
from s2s_hub.data.pairs import iter_pairs
from s2s_hub.data.readers.lines import require_file
from s2s_hub.errors import UserError
from s2s_hub.tasks.lookup import LookupTable
from s2s_hub.tasks.types import DataSource, StrPath

type Lookup = StrPath | Mapping[str, str] | LookupTable


def load_lookup_table(lookup: Lookup, names: ColumnNames, trained_on: Sequence[str]) -> LookupTable:
    """`names` and `trained_on` select the columns and their direction, as for a training file."""
    if isinstance(lookup, LookupTable):
        return lookup
    if isinstance(lookup, Mapping) and all(isinstance(text, str) for pair in lookup.items() for text in pair):
        return LookupTable(lookup.items())
    if not isinstance(lookup, str | os.PathLike):
        raise UserError(
            "A lookup table or glossary must be the path of a file of pairs, or a mapping from texts to texts."
        )
    require_file(lookup)
    status = os.stat(lookup)
    return _read_lookup_file(
        os.fspath(lookup), names, tuple(trained_on), (status.st_ino, status.st_ctime_ns, status.st_size)
    )


@lru_cache(maxsize=4)
def _read_lookup_file(path: str, names: ColumnNames, trained_on: Sequence[str], version: object) -> LookupTable:
    """`version` is part of the cache key, so that a changed file is read again."""
    return LookupTable(iter_pairs(DataSource(path, trained_on=trained_on), names))

"""Converts lists of pairs, lists of dicts and DataFrames into records. It imports neither pandas nor datasets."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from s2s_hub.errors import UserError


def is_dataset(data: object) -> bool:
    return hasattr(data, "features") and hasattr(data, "num_rows")


def is_data_frame(data: object) -> bool:
    return hasattr(data, "iloc")


def iter_python_records(data: Any) -> Iterator[Any]:
    """Yield a dict or a list for each row, with `None` for a missing value."""
    if is_data_frame(data):
        return _iter_frame_records(data)
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise UserError(
            "Examples must be a path, a list of pairs or of dicts, a DataFrame or a datasets.Dataset, "
            f"not a {type(data).__name__}."
        )
    return ([record] if isinstance(record, str) else _to_builtin(record) for record in data)


def _iter_frame_records(frame: Any) -> Iterator[Any]:
    frame = frame if hasattr(frame, "columns") else frame.to_frame(frame.name or "value")
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":  # Otherwise the index only numbers the rows.
        frame = frame.reset_index(allow_duplicates=True)
    has_names = list(frame.columns) != list(range(len(frame.columns)))
    header = [".".join(filter(None, map(str, key))) if isinstance(key, tuple) else str(key) for key in frame.columns]
    if repeated := [key for key, count in Counter(header).items() if count > 1]:
        raise UserError(f"The DataFrame has several columns named {repeated[0]!r}. Rename or drop one.")
    for values in frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None):
        cells = list(map(_to_builtin, values))
        yield dict(zip(header, cells, strict=True)) if has_names else cells


def _to_builtin(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _to_builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_to_builtin, value))
    return None if isinstance(value, float) and math.isnan(value) else value

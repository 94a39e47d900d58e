"""Groups the rows of a long table into series."""

from collections import defaultdict
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from s2s_forecasting.column import Column
from s2s_forecasting.frequency import Dates
from s2s_forecasting.series import Key, format_key
from s2s_hub.toolkit import quote_text

type Groups = dict[Key, NDArray[np.intp]]


def group_rows(key_columns: Sequence[Column], dates: Dates, warnings: list[str]) -> Groups:
    """Return the rows of each series, in order of appearance."""
    if not key_columns:
        return {(): np.arange(len(dates))}
    for column in key_columns:
        column.reject_first(np.array([not text for text in column.distinct[1]]), "is not the name of a series.")
    codes, keys = pd.MultiIndex.from_arrays([column.cells for column in key_columns]).factorize()
    rows = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return _merge_spellings(dict(zip(keys, rows, strict=True)), dates, warnings)


def _merge_spellings(groups: Groups, dates: Dates, warnings: list[str]) -> Groups:
    """Names that differ only in case, spacing, Unicode form or a final period are one, unless they share a date."""
    spellings: dict[str, list[Key]] = defaultdict(list)
    for key in groups:
        spellings[" ".join(normalize("NFKC", format_key(key)).casefold().rstrip(".").split())].append(key)
    merged: Groups = {}
    for keys in spellings.values():
        rows = np.sort(np.concatenate([groups[key] for key in keys]))
        if len(keys) > 1 and pd.Index(dates[rows]).is_unique:
            main_key = max(keys, key=lambda key: len(groups[key]))
            others = ", ".join(quote_text(format_key(key)) for key in keys if key != main_key)
            warnings.append(f"Read {others} as the series {quote_text(format_key(main_key))}.")
            merged[main_key] = rows
        else:
            merged |= {key: groups[key] for key in keys}
    return merged

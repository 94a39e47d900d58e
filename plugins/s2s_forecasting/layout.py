"""Decides which columns of a table hold the dates, the values, the covariates and the names of the series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from s2s_forecasting.column import Column
from s2s_forecasting.date_parsing import is_date_column
from s2s_forecasting.frequency import Dates
from s2s_forecasting.number_parsing import is_numeric
from s2s_hub import DataSource, UserError
from s2s_hub.toolkit import quote_text, select_column

DATE_NAMES = ("date", "datetime", "timestamp", "ds", "time", "month", "year", "day", "period", "week", "quarter")
VALUE_NAMES = ("value", "y", "target")
_STEP_NAMES = ("t", "step")
_SERIES_NAMES = ("unique_id", "item_id", "series_id", "series")
_ROW_NUMBER_NAMES = ("", "id", "index")
_MIN_REPEATED_FRACTION = 0.1
_MIN_MEAN_SERIES_LENGTH = 3
_MAX_LISTED_COLUMNS = 12


@dataclass(frozen=True)
class ColumnTable:
    name: str
    columns: Sequence[Column]
    has_header: bool
    description: str
    separator: str | None = None

    def select(self, choice: str | int | None) -> list[int]:
        """Return the index of the column that the user named, in a list that is empty if `choice` is `None`."""
        header = [column.name for column in self.columns] if self.has_header else None
        first_row = [str(column.cells.iloc[0]) for column in self.columns]
        index = select_column(choice, header, len(self.columns), self.name, first_row)
        return [] if index is None else [index]

    def find(self, names: Sequence[str]) -> list[int]:
        """Return the indices of those of `names` that the table has, in the order of `names`."""
        header = [column.name.casefold() for column in self.columns]
        return [header.index(name.casefold()) for name in names if name.casefold() in header]

    def format_names(self, indices: Sequence[int]) -> str:
        names = [quote_text(self.columns[index].name) if self.has_header else str(index + 1) for index in indices]
        return ", ".join(names[:_MAX_LISTED_COLUMNS]) + ", …" * (len(names) > _MAX_LISTED_COLUMNS)


def select_date_columns(table: ColumnTable, source: DataSource) -> list[int]:
    """Return the columns that form the date: one, or year, month, day and so on; and then any column of times."""
    indices = table.select(source.source_column) or _find_date_columns(table)
    has_time = table.columns[indices[0]].sample().cells.astype(str).str.contains(":").any()
    times = [index for index, column in enumerate(table.columns) if not has_time and _is_time_of_day(column)]
    return indices + times if len(times) == 1 else indices


def join_date_columns(table: ColumnTable, indices: Sequence[int]) -> Column:
    first, *others = (table.columns[index] for index in indices)
    cells = first.cells
    for column in others:
        texts = column.cells.astype(str).fillna("")
        if column.name.casefold() == "quarter":
            texts = "Q" + texts.str.lstrip("Qq")
        cells = cells.astype(str).fillna("") + (" " if _is_time_of_day(column) else "-") + texts
    return Column(first.name, cells, first.locate)


def select_series_columns(
    table: ColumnTable, names: Sequence[str], dates: Dates, excluded: Sequence[int], is_required: bool
) -> list[int]:
    """Without `names`, find the column that explains the repeated dates, if there is one."""
    if names and (is_required or len(table.find(names)) == len(names)):
        return [index for name in names for index in table.select(name)]
    candidates = [index for index in range(len(table.columns)) if index not in excluded]
    for index in table.find(_SERIES_NAMES):
        if index in candidates and (len(candidates) > 1 or not is_numeric(table.columns[index])):
            return [index]
    date_codes, distinct_dates = pd.factorize(dates)
    if len(distinct_dates) > (1 - _MIN_REPEATED_FRACTION) * len(dates):  # A few repeats are more likely a mistake.
        return []
    partitions: dict[int, NDArray[np.intp]] = {}
    for index in candidates:
        codes, keys = pd.factorize(table.columns[index].cells, use_na_sentinel=False)
        if _MIN_MEAN_SERIES_LENGTH * len(keys) <= len(dates) and pd.Index(codes * len(dates) + date_codes).is_unique:
            partitions[index] = codes
    ranked = sorted(partitions, key=lambda index: partitions[index].max())
    tied = [index for index in ranked if partitions[index].max() == partitions[ranked[0]].max()]
    if any((partitions[index] != partitions[ranked[0]]).any() for index in tied):
        raise UserError(
            f"{table.name} repeats its dates, and each of the columns {table.format_names(tied)} could name the "
            "series. Choose with --set series_column."
        )
    return ranked[:1]


def select_value_column(table: ColumnTable, source: DataSource, excluded: Sequence[int]) -> int:
    for indices in (table.select(source.target_column), table.find(source.trained_on[1:]), table.find(VALUE_NAMES)):
        if len(indices := [index for index in indices if index not in excluded]) == 1:
            return indices[0]
    if source.target_column is not None:
        raise UserError(f"The column {source.target_column!r} of {table.name} cannot be the target and an input too.")
    numeric = [index for index, column in enumerate(table.columns) if index not in excluded and is_numeric(column)]
    labels = table.find((*_ROW_NUMBER_NAMES, *DATE_NAMES))
    indices = [
        index for index in numeric if index not in labels and table.columns[index].cells.nunique() > 1
    ] or numeric
    if len(indices) != 1:
        raise UserError(
            f"{table.name} should have one column of numbers, and has {table.format_names(indices) or 'none'}. "
            "Name it with --target-column."
        )
    return indices[0]


def _find_date_columns(table: ColumnTable) -> list[int]:
    def find_first(indices: Sequence[int], allow_numbers: bool) -> list[int]:
        return next(([index] for index in indices if is_date_column(table.columns[index], allow_numbers)), [])

    named = table.find((*DATE_NAMES, *_STEP_NAMES))
    parts = table.find(("year", "month", "day") if table.find(["month"]) else ("year", "quarter"))
    indices = (
        find_first([*named, *range(len(table.columns))], allow_numbers=False)
        or (parts if len(parts) > 1 and table.find(["year"]) and not table.find(["date"]) else [])
        or find_first([*named, 0], allow_numbers=len(table.columns) > 1)  # Any other column of numbers is data.
    )
    if not indices:
        raise UserError(
            f"{table.name} has no column of dates. Name it with --source-column, and write them as 2024-01-31."
        )
    return indices


def _is_time_of_day(column: Column) -> bool:
    texts = column.sample().cells.astype(str)
    return bool(len(texts)) and texts.str.fullmatch(r"\d\d?:\d\d(:\d\d)?( ?[AaPp][Mm])?").mean() > 0.5

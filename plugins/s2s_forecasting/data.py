"""Reads the series of a table."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset
from numpy.typing import NDArray

from s2s_forecasting import grid, layout
from s2s_forecasting.column import Column
from s2s_forecasting.date_parsing import is_date_column, parse_dates
from s2s_forecasting.frequency import Frequency
from s2s_forecasting.grouping import group_rows
from s2s_forecasting.layout import ColumnTable
from s2s_forecasting.number_parsing import NumberLocale, is_numeric, parse_numbers
from s2s_forecasting.series import Panel, format_key
from s2s_forecasting.table import load_columns
from s2s_hub import DataSource, UserError
from s2s_hub.toolkit import format_count, quote_text

_MAX_FOOTER_ROWS = 10
_MISSING_VALUE_CODES = (-99999, -9999, -999.9, -999)


def to_source(model_input: Any) -> DataSource:
    """Accept a DataFrame, a pandas Series, a path, an open text file, or CSV text of more than one line."""
    if isinstance(model_input, DataSource):
        return model_input
    if isinstance(model_input, str) and "\n" in model_input:
        model_input = io.StringIO(model_input)
    if not isinstance(model_input, str | os.PathLike | io.TextIOBase | pd.DataFrame | pd.Series | Dataset):
        type_name = type(model_input).__name__
        raise UserError(f"A series is a DataFrame of dates and values, or a CSV file, and not a {type_name}.")
    return DataSource(model_input, label="the series" if isinstance(model_input, io.StringIO) else None)


def read_panel(source: DataSource, expected_frequency: Frequency | None = None) -> Panel:
    """`source.settings` has the recipe's reading keys."""
    table, warnings = load_columns(source), list[str]()
    date_indices = layout.select_date_columns(table, source)
    table = _remove_notes(table, layout.join_date_columns(table, date_indices), warnings)
    date_column = layout.join_date_columns(table, date_indices)
    candidates, zone = parse_dates(date_column)
    date_format = grid.resolve_date_format(date_column, candidates, expected_frequency)
    dates = candidates[date_format]

    covariate_indices = [index for name in source.settings.get("covariates") or () for index in table.select(name)]
    series_names = source.settings.get("series_column") or ()
    assigned = [*date_indices, *covariate_indices, *table.select(source.target_column)]
    series_indices = layout.select_series_columns(table, series_names, dates, assigned, not source.trained_on)
    input_indices = [*date_indices, *series_indices, *covariate_indices]
    value_index = layout.select_value_column(table, source, input_indices)
    if repeated := [index for index in set(input_indices) if input_indices.count(index) > 1]:
        raise UserError(f"The column {table.format_names(repeated)} of {table.name} is given two roles. Drop one.")

    locale = _get_number_locale(table, date_column, source.settings.get("decimal_mark"))
    number_columns = [table.columns[index] for index in (value_index, *covariate_indices)]
    cells = np.stack([parse_numbers(column, locale) for column in number_columns], 1)
    groups = group_rows([table.columns[index] for index in series_indices], dates, warnings)
    frequency = grid.resolve_frequency(date_column, dates, list(groups.values()), date_format, expected_frequency)
    series = list(grid.build_series(date_column, dates, frequency, cells, groups))
    if not series:
        raise UserError(f"{table.name} has dates, and no values.")

    if empty_keys := groups.keys() - {kept.key for kept in series}:
        example = quote_text(min(map(format_key, empty_keys)))
        warnings.append(f"Left out {len(empty_keys):,} series of {table.name} with no values, such as {example}.")
    warnings += _find_missing_value_codes(number_columns, cells)
    warnings += _describe_unused_columns(table, [*input_indices, value_index], is_trained=bool(source.trained_on))
    names = (date_column.name, table.columns[value_index].name)
    details = [table.description, date_format, f"column {table.format_names([value_index])}"]
    details += [f"series by {table.format_names(series_indices)}"] * bool(series_indices)
    details += [f"covariates {table.format_names(covariate_indices)}"] * bool(covariate_indices)
    return Panel(
        table.name,
        series,
        names if table.has_header and all(names) else (),
        [table.columns[index].name for index in series_indices],
        [table.columns[index].name for index in covariate_indices],
        zone,
        "; ".join(details),
        warnings,
    )


def _remove_notes(table: ColumnTable, date_column: Column, warnings: list[str]) -> ColumnTable:
    """Remove a first row of units, and final rows such as a total or a source. A mistyped date stays, to be refused."""

    def is_note(index: int, may_have_numbers: bool) -> bool:
        date_cell, *cells = (column.slice(index, index + 1) for column in (date_column, *table.columns))
        texts = [text for cell in cells if (text := cell.distinct[1][0])]
        is_mistyped = re.search(r"\d", date_cell.distinct[1][0]) and len(texts) > 1
        if is_mistyped or is_date_column(date_cell, True) or (not may_have_numbers and any(map(is_numeric, cells))):
            return False
        warnings.append(f"Left out {date_column.locate(index)}, which has no date: {quote_text(' '.join(texts))}.")
        return True

    stop = row_count = len(date_column.cells)
    start = int(row_count > 1 and is_note(0, may_have_numbers=False))
    while stop > max(start + 1, row_count - _MAX_FOOTER_ROWS) and is_note(stop - 1, may_have_numbers=True):
        stop -= 1
    return replace(table, columns=[column.slice(start, stop) for column in table.columns])


def _get_number_locale(table: ColumnTable, date_column: Column, decimal_mark: str | None) -> NumberLocale:
    has_dotted_dates = bool(re.match(r"\d\d?\.\d", str(date_column.cells.iloc[0])))
    is_point_ambiguous = table.separator == ";" or (table.separator not in (",", None) and has_dotted_dates)
    return NumberLocale(decimal_mark, table.separator is not None, is_point_ambiguous)


def _find_missing_value_codes(columns: Sequence[Column], cells: NDArray[np.float64]) -> list[str]:
    """Loggers write a code such as -9999 for a missing value. Report one that lies far below all other values."""
    warnings = []
    for column, values in zip(columns, cells.T, strict=True):
        is_code = np.isin(values, _MISSING_VALUE_CODES)
        if is_code.any() and not (values[~is_code] < values[is_code].max() / 2).any():
            index = int(is_code.argmax())
            warnings.append(
                f"{column.locate(index)}: {values[index]:g} is read as a value of {quote_text(column.name)}, in "
                f"{format_count(int(is_code.sum()), 'row')}. If it stands for a missing value, empty those cells."
            )
    return warnings


def _describe_unused_columns(table: ColumnTable, used: Sequence[int], is_trained: bool) -> list[str]:
    unused = [index for index, column in enumerate(table.columns) if index not in used and len(column.sample().cells)]
    if not unused:
        return []
    can_be_covariates = not is_trained and any(is_numeric(table.columns[index]) for index in unused)
    advice = " To forecast from columns of numbers, name them with --set covariates." * can_be_covariates
    return [f"Not used from {table.name}: the column{'s' * (len(unused) > 1)} {table.format_names(unused)}.{advice}"]

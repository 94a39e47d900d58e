"""Places the rows of a table on a grid of even steps."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from s2s_forecasting.column import Column
from s2s_forecasting.date_parsing import STEP_NUMBERS
from s2s_forecasting.frequency import DAILY, WEEKDAILY, Dates, Frequency, infer_frequency
from s2s_forecasting.grouping import Groups
from s2s_forecasting.series import Series
from s2s_hub import UserError
from s2s_hub.toolkit import quote_text

MAX_SERIES_STEPS = 2_000_000
MAX_TOTAL_CELLS = 40_000_000
_MIN_DATES_FOR_FREQUENCY = 8
_MIN_DENSITY = 0.5


def resolve_date_format(column: Column, candidates: dict[str, Dates], expected: Frequency | None) -> str:
    """Return the name of the format that gives an even series, where several fit every cell."""
    first_name, *other_names = candidates
    differs = np.any([candidates[name] != candidates[first_name] for name in other_names], 0)
    if not differs.any():
        return first_name
    distinct = {name: pd.unique(dates) for name, dates in candidates.items()}
    densities = {name: _compute_density(np.sort(dates)) for name, dates in distinct.items()}
    names = [name for name, density in densities.items() if density >= _MIN_DENSITY * max(densities.values())]
    if len(names) > 1 and expected and min(densities.values()) > 0:
        names = [name for name in names if infer_frequency(np.sort(distinct[name])) == expected] or names
    if len(names) > 1:  # The order of the rows is the remaining evidence.
        names = [name for name in names if len(np.unique(np.sign(np.diff(distinct[name]).astype(int)))) == 1]
    if len(names) != 1 or densities[names[0]] < _MIN_DENSITY:
        formats = " or ".join(candidates)
        column.reject_row(int(differs.argmax()), f"is ambiguous: it may be {formats}. Write dates as 2024-01-31.")
    return names[0]


def resolve_frequency(
    column: Column, dates: Dates, groups: Sequence[NDArray[np.intp]], date_format: str, expected: Frequency | None
) -> Frequency:
    """Infer it from the longest of `groups`, the rows of each series. `expected` is the model's, if there is one."""
    distinct, is_numbered = np.unique(dates[max(groups, key=len)]), date_format == STEP_NUMBERS
    if expected and len(distinct) < _MIN_DATES_FOR_FREQUENCY and is_numbered == (expected.unit == "steps"):
        return expected
    if len(distinct) < 2:
        raise UserError(f"{column.locate(0)}: a series needs more than one date.")
    frequency = infer_frequency(distinct, is_numbered)
    if frequency == WEEKDAILY and (expected == DAILY or not np.is_busday(dates.astype("datetime64[D]")).all()):
        frequency = DAILY
    if is_numbered and len(distinct) < _MIN_DENSITY * np.ptp(frequency.to_steps(distinct)):
        column.reject_row(0, "is not a date, and its column does not count steps. Name the dates with --source-column.")
    if expected and frequency != expected:
        raise UserError(
            f"{column.locate(0)}: this series has a value {frequency}, and the model was trained on one {expected}."
        )
    return frequency


def build_series(
    column: Column,
    dates: Dates,
    frequency: Frequency,
    cells: NDArray[np.float64],
    groups: Groups,
) -> Iterator[Series]:
    """Yield a series for each of `groups` that has a value. `cells` has each row's value and covariates."""
    cell_count = 0
    for key, rows in groups.items():
        steps = _compute_steps(column, dates, frequency, rows, has_key=bool(key))
        step_count = int(steps.max()) + 1
        if step_count > MAX_SERIES_STEPS or (cell_count := cell_count + step_count * cells.shape[1]) > MAX_TOTAL_CELLS:
            limit = f"{MAX_SERIES_STEPS:,} steps" if step_count > MAX_SERIES_STEPS else f"{MAX_TOTAL_CELLS:,} cells"
            first_date = quote_text(str(column.cells.iloc[rows[steps.argmin()]]))
            column.reject_row(
                rows[steps.argmax()], f"is too far from {first_date}: the data spans over {limit}, {frequency}."
            )
        grid = np.full((step_count, cells.shape[1]), np.nan)
        grid[steps] = cells[rows]
        if np.isnan(grid[:, 0]).all():
            continue
        series = Series(key, np.ascontiguousarray(grid[:, 0]), grid[:, 1:], frequency, dates[rows].max())
        stop = int(series.observed_indices[-1]) + 1
        if not np.isnan(grid[stop:, 1:]).all():
            series = Series(key, series.values[:stop], series.covariates, frequency, dates[rows[steps < stop]].max())
        yield series


def _compute_steps(
    column: Column, dates: Dates, frequency: Frequency, rows: NDArray[np.intp], has_key: bool
) -> NDArray[np.int64]:
    """Return the step of each of one series' `rows`, from 0."""
    if (is_off_grid := frequency.find_off_grid_dates(dates[rows])).any():
        column.reject_row(rows[is_off_grid.argmax()], f"falls between the other dates, which come {frequency}.")
    steps = frequency.to_steps(dates[rows])
    if (is_duplicate := pd.Index(steps).duplicated()).any():
        index = int(is_duplicate.argmax())
        line = column.locate(rows[(steps == steps[index]).argmax()]).rpartition(", ")[2]
        advice = "in each series" if has_key else "or name the column of series with --set series_column"
        column.reject_row(rows[index], f"is a duplicate of the date in {line}. Keep one value per date {advice}.")
    return steps - steps.min()


def _compute_density(dates: Dates) -> float:
    """Return the fraction of the steps between the first and last of sorted, distinct `dates` that have one."""
    if len(dates) < 2:
        return 0
    steps = np.unique(infer_frequency(dates).to_steps(dates))
    return len(steps) ** 2 / len(dates) / float(np.ptp(steps) + 1)

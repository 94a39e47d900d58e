"""Series on a grid of even steps, with NaN where a value is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from s2s_forecasting.date_parsing import Zone
from s2s_forecasting.frequency import Dates, Frequency

MIN_HISTORY = 8
"""A series with fewer values gets a warning."""

type Key = tuple[object, ...]
"""The cells of a series in the series columns. It is empty if the table has none."""


def format_key(key: Key) -> str:
    return " / ".join(map(str, key))


@dataclass(frozen=True, eq=False)
class Series:
    key: Key
    values: NDArray[np.float64]
    covariates: NDArray[np.float64]
    """[steps, covariates]. The steps after the end of `values` are the known future."""
    frequency: Frequency
    last_date: np.datetime64
    """The date of the last of `values`."""

    @property
    def label(self) -> str:
        return format_key(self.key)

    @cached_property
    def last_step(self) -> int:
        return int(self.frequency.to_steps(np.array([self.last_date]))[0])

    @property
    def first_step(self) -> int:
        return self.last_step - len(self.values) + 1

    @property
    def observed_indices(self) -> NDArray[np.intp]:
        return np.flatnonzero(~np.isnan(self.values))

    def get_dates(self, indices: ArrayLike) -> Dates:
        return self.frequency.shift_date(self.last_date, np.asarray(indices) - len(self.values) + 1)

    def get_window(self, start: int, stop: int) -> NDArray[np.float64]:
        """Return the steps from `start` to `stop`, with NaN beyond either end. Column 0 is the value."""
        window, first = np.full((stop - start, 1 + self.covariates.shape[1]), np.nan), max(start, 0)
        values, covariates = self.values[first:stop], self.covariates[first:stop]
        window[first - start :][: len(values), 0] = values
        window[first - start :][: len(covariates), 1:] = covariates
        return window

    def truncate(self, stop: int) -> Self:
        """Return the steps before `stop`, without a known future."""
        last_date = self.get_dates([stop - 1])[0]
        return replace(self, values=self.values[:stop], covariates=self.covariates[:stop], last_date=last_date)


class Origin(NamedTuple):
    """The last step of `series` that a forecast may read."""

    series: Series
    step_index: int

    @property
    def step(self) -> int:
        return self.series.first_step + self.step_index


@dataclass(frozen=True)
class Panel:
    """The series of one table. They have the same frequency and covariates.

    A position is an index into the concatenation of their values.
    """

    name: str
    series: Sequence[Series]
    columns: Sequence[str] = ()
    """The names of the date and value columns, if the table has a header."""
    series_columns: Sequence[str] = ()
    covariate_columns: Sequence[str] = ()
    zone: Zone | None = None
    description: str = ""
    """How the table was read, for the log."""
    warnings: Sequence[str] = ()

    @property
    def frequency(self) -> Frequency:
        return self.series[0].frequency

    @cached_property
    def _start_positions(self) -> NDArray[np.intp]:
        return np.cumsum([0, *(len(series.values) for series in self.series[:-1])])

    def find_origin_positions(self, first_indices: Sequence[int] | None = None) -> NDArray[np.intp]:
        """Return the steps that have a value after them and one up to them, from each series' `first_indices` on."""
        all_indices = [series.observed_indices[1:] - 1 for series in self.series]
        parts = zip(self._start_positions, all_indices, first_indices or [0] * len(self.series), strict=True)
        return np.concatenate([start + indices[indices >= first_index] for start, indices, first_index in parts])

    def split_positions(self, positions: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        """Return the indices of ascending `positions` in each series."""
        parts = np.split(positions, np.searchsorted(positions, self._start_positions[1:]))
        return [part - start for part, start in zip(parts, self._start_positions, strict=True)]

    def get_origins(self, positions: ArrayLike) -> list[Origin]:
        series_indices = np.searchsorted(self._start_positions, np.asarray(positions), side="right") - 1
        step_indices = np.asarray(positions) - self._start_positions[series_indices]
        return [*map(Origin, (self.series[index] for index in series_indices), step_indices.tolist(), strict=True)]

    def to_index(self, dates: Dates) -> pd.Index:
        """Return `dates` in the table's own terms: as step numbers, or in its time zone."""
        if self.frequency.unit == "steps":
            return pd.Index(dates.astype(np.int64))
        return self.zone.localize(dates) if self.zone else pd.DatetimeIndex(dates)

    def to_frame(self, origin: Origin, history: int, horizon: int) -> pd.DataFrame:
        """Return a table of `history` steps up to `origin`, and of the covariates of `horizon` steps after it."""
        series, past_stop = origin.series, origin.step_index + 1
        start = max(past_stop - history, 0)
        stop = min(past_stop + horizon, len(series.covariates)) if self.covariate_columns else past_stop
        window = series.get_window(start, stop)
        window[past_stop - start :, 0] = np.nan
        date_column, value_column = self.columns or ("date", "value")
        frame = pd.DataFrame(window, columns=[value_column, *self.covariate_columns])
        frame.insert(0, date_column, self.to_index(series.get_dates(range(start, stop))), allow_duplicates=True)
        return frame.assign(**dict(zip(self.series_columns, series.key, strict=True)))

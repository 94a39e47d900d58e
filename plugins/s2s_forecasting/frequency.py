"""The interval between a series' dates. A step number counts such intervals from 1970-01-01."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Dates = NDArray[np.datetime64]
Steps = NDArray[np.int64]
_DAY, _YEAR = 86_400, 365.2425
_EPOCH, _MONTH = np.datetime64("1970-01-01"), np.timedelta64(1, "M")


@dataclass(frozen=True)
class Frequency:
    unit: Literal["months", "weekdays", "seconds", "steps"]
    """`steps` is for a series that is numbered instead of dated. Its dates hold the number as seconds."""
    size: int

    def __str__(self) -> str:
        names = {"months": {12: "year", 3: "quarter", 1: "month"}, "weekdays": {1: "weekday"}, "steps": {1: "step"}}
        lengths = names.get(self.unit, {7 * _DAY: "week", _DAY: "day", 3600: "hour", 60: "minute", 1: "second"})
        length = next(length for length in lengths if self.size % length == 0)
        return f"every {lengths[length]}" if self.size == length else f"every {self.size // length} {lengths[length]}s"

    def _to_units(self, dates: Dates) -> Steps:
        if self.unit == "weekdays":
            return np.busday_count(_EPOCH, dates.astype("datetime64[D]"))
        return dates.astype("datetime64[M]" if self.unit == "months" else "datetime64[s]").astype(np.int64)

    def to_steps(self, dates: Dates) -> Steps:
        return self._to_units(dates) // self.size

    def find_off_grid_dates(self, dates: Dates) -> NDArray[np.bool_]:
        """Return a mask of the dates that fall between two steps."""
        offsets = self._to_units(dates) % self.size
        is_weekend = ~np.is_busday(dates.astype("datetime64[D]")) if self.unit == "weekdays" else False
        return (offsets != _get_mode(offsets)) | is_weekend

    def shift_date(self, date: np.datetime64, steps: Steps) -> Dates:
        """Return `date` moved by each of `steps`. The last day of a month maps to the last day."""
        day = date.astype("datetime64[D]")
        if self.unit in ("seconds", "steps"):
            return date + (steps * self.size).astype("timedelta64[s]")
        if self.unit == "weekdays":
            return np.busday_offset(day, steps) + (date - day)
        month = date.astype("datetime64[M]")
        months = month + steps * self.size * _MONTH
        last_days = _get_last_day(months)
        is_month_end = day == _get_last_day(month)
        return (last_days if is_month_end else np.minimum(months + (day - month), last_days)) + (date - day)

    def get_periods(self, length: int) -> list[float]:
        """Return the seasonal periods, in steps and ascending, that fit at least twice in `length` steps."""
        spans: dict[str, list[float]] = {
            "months": [12],
            "weekdays": [5, _YEAR * 5 / 7],
            "seconds": [_DAY, 7 * _DAY, _YEAR * _DAY],
        }
        return [span / self.size for span in spans.get(self.unit, ()) if 2 <= span / self.size <= length / 2]


DAILY, WEEKDAILY = Frequency("seconds", _DAY), Frequency("weekdays", 1)


def infer_frequency(dates: Dates, is_numbered: bool = False) -> Frequency:
    """Return the frequency given by the most common interval between sorted, distinct `dates`."""
    interval = _get_mode(np.diff(dates).astype(np.int64))
    if is_numbered:
        return Frequency("steps", interval)
    months = np.diff(dates.astype("datetime64[M]").astype(np.int64))
    if interval >= 28 * _DAY and (months > 0).mean() > 0.95 and (interval != 28 * _DAY or len(dates) < 3):
        return Frequency("months", max(1, _get_mode(months)))
    days = dates.astype("datetime64[D]")
    if interval == _DAY and np.is_busday(days).all() and days[-1] - days[0] > np.timedelta64(5, "D"):
        return WEEKDAILY
    return Frequency("seconds", interval)


def _get_last_day(months: Dates | np.datetime64) -> Any:
    return (months + _MONTH).astype("datetime64[D]") - np.timedelta64(1, "D")


def _get_mode(numbers: Steps) -> int:
    values, counts = np.unique(numbers, return_counts=True)
    return int(values[counts.argmax()])

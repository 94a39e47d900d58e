"""Parses a column of dates. One format must fit all of its cells, and either all or none have a UTC offset."""

import re
from collections.abc import Sequence
from datetime import UTC, date, timedelta, timezone, tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from s2s_forecasting.column import Column
from s2s_forecasting.frequency import Dates

STEP_NUMBERS = "step numbers"
_NOT_A_DATE = "is not a date like the others. Write dates as 2024-01-31."
_TIME = re.compile(
    r"[t\s,](\d{1,2}):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)?(?:([+-])(\d\d?):?(\d\d)?)?$"
)
_QUARTER = re.compile(r"(\d{4})-?q([1-4])|q([1-4])-?(\d{4})")
_FILLERS = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b")
_MONTH_NAME = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
_FORMATS = {
    "%Y-%m-%d": "year-month-day",
    "%d-%m-%Y": "day first",
    "%m-%d-%Y": "month first",
    "%d-%m-%y": "day first",
    "%m-%d-%y": "month first",
    "%y-%m-%d": "year first",
    "%G-w%V-%u": "ISO weeks",
    "%Y": "years",
    **dict.fromkeys(("%Y-%m", "%m-%Y", "%Ym%m", "%b-%Y", "%Y-%b", "%b-%y"), "months"),
    **dict.fromkeys(("%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%d-%b-%y", "%b-%d-%y"), "month names"),
}
_FIELD_PATTERNS = {"%Y": r"\d{4}", "%G": r"\d{4}", "%y": r"\d\d", "%b": "[a-z]{3}"}
_YEARS = range(1000, 2201)
_MIN_CALENDAR_FRACTION = 0.9
# Name, range, seconds per unit and the number of 1970-01-01.
_SERIAL_FORMATS = (
    ("Excel serial dates", 20_000, 80_000, 86_400, 25_569),
    ("Unix seconds", 1e8, 1e10, 1, 0),
    ("Unix milliseconds", 1e11, 1e13, 1e-3, 0),
)


class Zone(NamedTuple):
    """The time zone in which dates are returned to the user."""

    info: tzinfo
    is_wall_clock: bool
    """Whether the dates are local times. Otherwise they are in UTC."""

    def localize(self, dates: Dates) -> pd.DatetimeIndex:
        index = pd.DatetimeIndex(dates)
        if self.is_wall_clock:
            return index.tz_localize(self.info, ambiguous=np.ones(len(index), bool), nonexistent="shift_forward")
        return index.tz_localize(UTC).tz_convert(self.info)


class ParsedDates(NamedTuple):
    candidates: dict[str, Dates]
    """The date of each row, by the name of each format that fits them all."""
    zone: Zone | None = None


def is_date_column(column: Column, allow_numbers: bool) -> bool:
    """Return whether most of the column's cells are dates. A bare number is one only with `allow_numbers`."""
    if _has_date_type(column):
        return True
    sample = column.sample()
    if sample.cells.empty:
        return False
    is_number = np.isfinite(_to_numbers(sample))
    days = [_split_date_and_time(text)[0] for text in sample.distinct[1]]
    is_date = np.any([~np.isnat(dates) for dates in _apply_formats(days).values()], 0)
    return 2 * sample.count_rows(is_date | is_number if allow_numbers else is_date & ~is_number) > len(sample.cells)


def parse_dates(column: Column) -> ParsedDates:
    """Raise `UserError` for the first cell that does not fit the format of most others."""
    if _has_date_type(column):
        return _convert_typed_dates(column)
    codes, texts = column.distinct
    days, seconds, offsets = zip(*map(_split_date_and_time, texts), strict=True)
    days_by_format = _apply_formats(days)
    best = min(days_by_format.values(), key=lambda dates: column.count_rows(np.isnat(dates)))
    numbers = _to_numbers(column)
    if np.isfinite(numbers).mean() > 0.5 and (~np.isnat(best)).mean() < _MIN_CALENDAR_FRACTION:
        return _convert_serial_numbers(column, numbers)
    column.reject_first(np.isnat(best), _NOT_A_DATE)

    utc_offsets = np.array(offsets, float)
    has_offset = ~np.isnan(utc_offsets)
    if 2 * column.count_rows(has_offset) > len(codes):
        column.reject_first(~has_offset, "has no UTC offset, unlike the other dates.")
    else:
        column.reject_first(has_offset, "has a UTC offset, unlike the other dates.")
    times, zone = np.array(seconds, "timedelta64[s]"), None
    if has_offset.any():
        latest_offset = timedelta(seconds=utc_offsets[(best + times).argmax()])
        zone = Zone(timezone(latest_offset), is_wall_clock=len(set(seconds)) == 1)
        times = times if zone.is_wall_clock else times - utc_offsets.astype(int).astype("timedelta64[s]")
    complete = {name: dates for name, dates in days_by_format.items() if not np.isnat(dates).any()}
    return ParsedDates({_FORMATS[name]: (dates + times)[codes] for name, dates in complete.items()}, zone)


def _has_date_type(column: Column) -> bool:
    return isinstance(column.cells.dtype, pd.PeriodDtype) or pd.api.types.is_datetime64_any_dtype(column.cells)


def _convert_typed_dates(column: Column) -> ParsedDates:
    if (is_missing := column.cells.isna().to_numpy()).any():
        column.reject_row(int(is_missing.argmax()), _NOT_A_DATE)
    is_period = isinstance(column.cells.dtype, pd.PeriodDtype)
    dates, zone = pd.DatetimeIndex(column.cells.dt.start_time if is_period else column.cells), None
    if dates.tz is not None:
        local_dates = dates.tz_localize(None)
        zone = Zone(dates.tz, is_wall_clock=(local_dates - local_dates.normalize()).nunique() == 1)
        dates = local_dates if zone.is_wall_clock else dates.tz_convert(None)
    return ParsedDates({"dates": dates.to_numpy("datetime64[s]")}, zone)


def _convert_serial_numbers(column: Column, numbers: NDArray[np.float64]) -> ParsedDates:
    """A step number is held as that many seconds."""
    codes = column.distinct[0]
    for name, lower, upper, unit_seconds, epoch in _SERIAL_FORMATS:
        if (fits := (lower <= numbers) & (numbers < upper)).mean() >= _MIN_CALENDAR_FRACTION:
            column.reject_first(~fits, f"is not like the other {name}.")
            return ParsedDates({name: np.round((numbers - epoch) * unit_seconds).astype(int).astype("M8[s]")[codes]})
    column.reject_first(~(np.abs(numbers) < 1e8) | (numbers != numbers.round()), "is not a date or a step number.")
    return ParsedDates({STEP_NUMBERS: numbers.astype(int).astype("datetime64[s]")[codes]})


def _to_numbers(column: Column) -> NDArray[np.float64]:
    texts = pd.Series(column.distinct[1], dtype=str).str.replace(",", ".")
    return np.asarray(pd.to_numeric(texts, errors="coerce"), np.float64)


def _split_date_and_time(text: str) -> tuple[str, int, int | None]:
    """Return the day with hyphens between its fields, the seconds since midnight, and the UTC offset in seconds."""
    if not (time := _TIME.search(day := text.lower())):
        return day, 0, None
    hour, minute, second, meridiem, utc, sign, offset_hours, offset_minutes = time.groups("")
    if int(hour) > (12 if meridiem else 24) or int(offset_hours or 0) > 14:
        return "", 0, None
    hours = int(hour) % 12 + 12 * (meridiem == "p") if meridiem else int(hour)
    offset = int(sign + "1") * (3600 * int(offset_hours or 0) + 60 * int(offset_minutes or 0)) if utc or sign else None
    return day[: time.start()], 3600 * hours + 60 * int(minute) + int(second or 0), offset


def _normalize_day(day: str) -> str:
    day = re.sub(r"[-\s./,'年月日]+", "-", _MONTH_NAME.sub(r"\1", _FILLERS.sub("", day))).strip("-")
    if quarter := _QUARTER.fullmatch(day):
        return f"{quarter[1] or quarter[4]}-{3 * int(quarter[2] or quarter[3]) - 2}"
    day = re.sub(r"^(\d{4})-?(w\d\d?)$", r"\1-\2-1", day)
    return re.sub(r"^(\d{4})(\d\d)(\d\d)?$", r"\1-\2-\3", day).rstrip("-")


def _apply_formats(days: Sequence[str]) -> dict[str, Dates]:
    """Return `days` as read by each format that fits any of them, with NaT where it does not fit."""
    codes, distinct_days = pd.factorize(np.array(days, object))
    normalized, dates_by_format = [*map(_normalize_day, distinct_days)], {}
    for date_format in _FORMATS:
        # The pattern is stricter than `strptime` about the number of digits, and much faster to fail.
        pattern = re.compile(re.sub("%.", lambda field: _FIELD_PATTERNS.get(field[0], r"\d\d?"), date_format))
        dates = [_parse_day(day, date_format) if pattern.fullmatch(day) else None for day in normalized]
        if any(dates):
            dates_by_format[date_format] = np.array(dates, "datetime64[s]")[codes]
    return dates_by_format or {next(iter(_FORMATS)): np.full(len(days), np.datetime64("NaT", "s"))}


def _parse_day(day: str, date_format: str) -> date | None:
    try:
        parsed = date.strptime(day, date_format)
    except ValueError:
        return None
    if "%y" in date_format and parsed.year > date.today().year + 1:  # Observations are in the past.
        parsed = parsed.replace(year=parsed.year - 100)
    return parsed if parsed.year in _YEARS else None

"""Parses a column of numbers. One decimal mark and one unit must fit all of its cells."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from s2s_forecasting.column import Column
from s2s_hub.toolkit import quote_text

_MISSING_VALUES = frozenset(
    ("", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "null", "none", "-", "--", "—", "–", ".", "..", "?")
)
_BOOLEANS = {"false": "0", "no": "0", "true": "1", "yes": "1"}
_CURRENCIES = "$€£¥₹"
_MAX_MAGNITUDE = 1e100
_CELL = re.compile(
    rf"(?P<sign>[-+(]?) ?(?P<prefix>[A-Z]{{0,2}}[{_CURRENCIES}]|[A-Z]{{3}} |) ?(?P<inner_sign>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,]|[ '’](?=\d{3}))*(?:[eE][-+]?\d+)?)"
    rf" ?(?P<suffix>(?:[^\W\d]|[%°{_CURRENCIES}])\S{{0,9}}?|) ?(?P<closing>[-)]?)"
)
_NUMBERS_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


class _Cell(NamedTuple):
    digits: str
    unit: str = ""
    is_negative: bool = False


class NumberLocale(NamedTuple):
    """What decides a column that both decimal marks fit, such as one of `1.020` and `1.040`."""

    decimal_mark: str | None = None
    """The user's setting."""
    is_delimited: bool = False
    """Whether the cells are text from a delimited file. Other formats write a number with a decimal point."""
    is_point_ambiguous: bool = False
    """Whether the file shows signs of a locale in which a point groups thousands."""


def is_numeric(column: Column) -> bool:
    """Return whether most of the column's non-missing cells are numbers."""
    sample = column.sample()
    cells = [_split_cell(text) for text in sample.distinct[1]]
    number_count = sample.count_rows(np.array([bool(cell and cell.digits) for cell in cells], bool))
    return number_count > sample.count_rows(np.array([cell is None for cell in cells], bool))


def parse_numbers(column: Column, locale: NumberLocale) -> NDArray[np.float64]:
    """Return NaN for a missing value. Raise `UserError` for a cell that does not fit the rest of the column."""
    if pd.api.types.is_numeric_dtype(column.cells):
        values = column.cells.to_numpy(np.float64, na_value=np.nan)
    else:
        values = _parse_texts(column, locale)[column.distinct[0]]
    if (is_too_large := np.abs(values) > _MAX_MAGNITUDE).any():
        column.reject_row(int(is_too_large.argmax()), "is too large.")
    return values


def _parse_texts(column: Column, locale: NumberLocale) -> NDArray[np.float64]:
    parsed = [_split_cell(text) for text in column.distinct[1]]
    column.reject_first(np.array([cell is None for cell in parsed]), "is not a number.")
    cells = [cell for cell in parsed if cell is not None]
    _check_units(column, cells)
    mismatches = {
        mark: np.array([bool(cell.digits) and not pattern.fullmatch(cell.digits) for cell in cells])
        for mark, pattern in _NUMBERS_BY_DECIMAL_MARK.items()
    }
    mark = min(mismatches, key=lambda mark: column.count_rows(mismatches[mark]))
    column.reject_first(mismatches[mark], "is not a number like the others.")
    if not any(mismatch.any() for mismatch in mismatches.values()):
        mark = _resolve_decimal_mark(column, [cell.digits for cell in cells], locale)
    translation = str.maketrans({",": "", ".": "", mark: "."})
    return np.array([float(cell.digits.translate(translation) or "nan") * (1 - 2 * cell.is_negative) for cell in cells])


def _split_cell(text: str) -> _Cell | None:
    """Return `None` if `text` is not a number, and empty digits if it is a missing value."""
    if text.lower() in _MISSING_VALUES:
        return _Cell("")
    if not (match := _CELL.fullmatch(_BOOLEANS.get(text.lower(), text).replace("−", "-").replace("–", "-"))):
        return None
    sign = match["sign"] + match["inner_sign"] + match["closing"]
    if sign not in ("", "+", "-", "()"):
        return None
    return _Cell(re.sub(r"[ '’]", "", match["digits"]), match["prefix"].strip() + match["suffix"], sign in ("-", "()"))


def _check_units(column: Column, cells: list[_Cell]) -> None:
    """A cell may omit a currency sign, and a zero any unit. Other units may change the scale, as `%` and `k` do."""
    units = pd.Series([cell.unit if cell.digits.strip("0.,") else None for cell in cells])
    if units.isin(list(_CURRENCIES)).any():
        units = units.mask(units == "")
    if units.nunique() > 1:
        common_unit = units.iloc[column.distinct[0]].mode().iloc[0]
        reason = (
            f"does not have the others' unit {quote_text(common_unit)}"
            if common_unit
            else "is not a number like the others"
        )
        column.reject_first((units.notna() & (units != common_unit)).to_numpy(), f"{reason}.")


def _resolve_decimal_mark(column: Column, numbers: list[str], locale: NumberLocale) -> str:
    """Both marks fit `numbers`, so the one mark that occurs always has three digits after it."""
    is_marked = np.array([not set(".,").isdisjoint(number) for number in numbers])
    marked = [number for number, has_mark in zip(numbers, is_marked, strict=True) if has_mark]
    if not marked:
        return "."
    mark, other_mark = ".," if "." in marked[0] else ",."
    integers = [float(number) for number, has_mark in zip(numbers, is_marked, strict=True) if number and not has_mark]
    if locale.decimal_mark:
        return locale.decimal_mark
    if max(integers, default=0) >= 1000:  # The column does not group thousands.
        return mark
    if locale.is_delimited and any(integers):
        # In 980, 1.000, 1.020 the marked values are of the others' magnitude only if the mark groups thousands.
        ratio = np.median([*filter(None, integers)]) / np.median([float(number.replace(",", ".")) for number in marked])
        if ratio > 1000**0.5:
            return other_mark
    if mark == "," or locale.is_point_ambiguous:
        column.reject_first(
            is_marked,
            "could have a decimal mark or a thousands mark. Save the numbers without thousands marks, or train with "
            f"--set decimal_mark={mark} for decimals or --set decimal_mark={other_mark} for thousands.",
        )
    return mark

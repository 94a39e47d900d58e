"""Renders a number as a spreadsheet displays it, for the common number formats."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|[0#?][0#?,]*(?:\.[0#?]*)?|\.[0#?]+|.', re.DOTALL)
_CONTEXT = Context(prec=400, rounding=ROUND_HALF_UP)


def format_plain_number(value: float) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def format_number(value: float, number_format: str) -> str | None:
    """Return `value` as `number_format` displays it, or `None` for a fraction, an exponent or a condition."""
    if number_format in ("General", "@", ""):
        return format_plain_number(value)
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        sections.append([]) if token == ";" else sections[-1].append(token)
    index = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    tokens = sections[index]
    if any(token.isalpha() or token in "/@" or token[:2] in ("[<", "[>", "[=") for token in tokens):
        return None
    number = abs(Decimal(format_plain_number(value))) * 100 ** tokens.count("%")
    patterns = [token for token in tokens if re.match(r"\.?[0#?]", token)]
    if len(patterns) > 1 or not number.is_finite() or any(pattern.endswith(",") for pattern in patterns):
        return None
    text = "".join(_format_digits(number, token) if token in patterns else _get_literal(token) for token in tokens)
    return ("-" if value < 0 and index == 0 else "") + text.strip()


def _format_digits(number: Decimal, pattern: str) -> str:
    integer_pattern, point, fraction_pattern = pattern.partition(".")
    rounded = number.quantize(Decimal(1).scaleb(-len(fraction_pattern)), context=_CONTEXT)
    integer, _, fraction = f"{rounded:f}".partition(".")
    integer = integer.lstrip("0").zfill(integer_pattern.count("0"))
    if "," in integer_pattern:
        integer = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", integer)
    return integer + point + fraction.rstrip("0").ljust(fraction_pattern.count("0"), "0")


def _get_literal(token: str) -> str:
    if token.startswith("[$"):  # A currency symbol and a locale, as in `[$€-407]`.
        return token[2:-1].partition("-")[0]
    if len(token) > 1 and token[0] in "[_*":  # A color, or padding.
        return ""
    return token.removeprefix("\\") if token[0] != '"' else token[1:-1]

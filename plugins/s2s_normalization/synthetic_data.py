"""Generates written dates, numbers and amounts with their spoken form in English."""

import calendar
import random

_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve "
    "thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_MONTHS = "January February March April May June July August September October November December"
_IRREGULAR_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_SCALES = {10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_MAX_DIGITS, _MAX_DECIMALS = 12, 5
_CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
}

_MONTH = "|".join(f"[{name[0]}{name[0].lower()}]{name[1:3]}(?:{name[3:]})?" for name in _MONTHS.split())
_DAY, _YEAR = "(?:[12][0-9]|3[01]|[1-9])(?:st|nd|rd|th)?", "(?:1[5-9]|20)[0-9]{2}"
_PHRASES = (
    f"(?:(?:the )?{_DAY} (?:{_MONTH})|(?:{_MONTH}) {_DAY})(?:,? {_YEAR})?",
    f"(?:{_MONTH}|[Ii]n|[Ss]ince) {_YEAR}",
    "[$€£][0-9.]{1,6} [mb]illion",
)
_TOKEN_CHARACTER = r"(?:[^\s\p{P}]|[%#&@/])"
_UNSPOKEN_CHARACTER = r"[\p{N}\p{Sc}\p{Sm}%#&@°]|[^\P{L}\p{Script=Latin}]"
SPAN_PATTERN = (
    rf"(?<![\p{{L}}\p{{N}}])(?:(?:{'|'.join(_PHRASES)})(?![\p{{L}}\p{{N}}%]|[.,:/\-][0-9])"
    rf"|(?=[\p{{L}}.\-]{{0,40}}(?:{_UNSPOKEN_CHARACTER}))[.\-]?{_TOKEN_CHARACTER}+(?:[.,:\-]{_TOKEN_CHARACTER}+)*)"
)
"""Matches the forms that are generated here, and any other token that cannot be read aloud as it is written."""


def spell_cardinal(number: int) -> str:
    if number < 20:
        return _BELOW_TWENTY.split()[number]
    if number < 100:
        head, remainder = _TENS.split()[number // 10 - 2], number % 10
    else:
        size, name = next((size, name) for size, name in _SCALES.items() if number >= size)
        head, remainder = f"{spell_cardinal(number // size)} {name}", number % size
    return f"{head} {spell_cardinal(remainder)}" if remainder else head


def spell_ordinal(number: int) -> str:
    *head, last = spell_cardinal(number).split()
    regular = last[:-1] + "ieth" if last.endswith("y") else last + "th"
    return " ".join([*head, _IRREGULAR_ORDINALS.get(last, regular)])


def spell_year(number: int) -> str:
    century, remainder = divmod(number, 100)
    if century % 10 == 0 and remainder < 10:
        return spell_cardinal(number)
    ending = "hundred" if remainder == 0 else ("oh " if remainder < 10 else "") + spell_cardinal(remainder)
    return f"{spell_cardinal(century)} {ending}"


def generate_examples(count: int, seed: int = 0) -> list[tuple[str, str]]:
    """Return pairs of a written and a spoken form. Short numbers recur, as they do in text."""
    rng = random.Random(seed)
    generators = [_generate_date, _generate_number, _generate_amount, _generate_ordinal]
    return [generate(rng) for generate in rng.choices(generators, weights=[5, 9, 5, 1], k=count)]


def _generate_date(rng: random.Random) -> tuple[str, str]:
    year, month = rng.randint(rng.choice([1500, 1900]), 2099), rng.randint(1, 12)
    day, month_name = rng.randint(1, calendar.monthrange(year, month)[1]), _MONTHS.split()[month - 1]
    name = rng.choice([month_name, month_name[:3], month_name, month_name.lower(), month_name[:3].lower()])
    written_day, spoken_day = rng.choice([str(day), str(day), _format_ordinal(day)]), spell_ordinal(day)
    written_year, spoken_year = rng.choice(
        [(f" {year}", f" {spell_year(year)}"), (f", {year}", f" {spell_year(year)}"), ("", "")]
    )
    preposition = rng.choice(["in", "In", "since", "Since"])
    forms = [
        (
            f"{rng.choice(['', '', 'the '])}{written_day} {name}{written_year}",
            f"the {spoken_day} of {month_name}{spoken_year}",
        ),
        (f"{name} {written_day}{written_year}", f"{month_name} {spoken_day}{spoken_year}"),
        (f"{year}-{month:02}-{day:02}", f"{month_name} {spoken_day} {spell_year(year)}"),
        (f"{name} {year}", f"{month_name} {spell_year(year)}"),
        (f"{preposition} {year}", f"{preposition} {spell_year(year)}"),
    ]
    return rng.choices(forms, weights=[3, 3, 2, 1, 1])[0]


def _generate_integer(rng: random.Random, max_digits: int = _MAX_DIGITS) -> tuple[int, str]:
    """Zeros are frequent, because round numbers are common in text and a group of zeros is not spoken."""
    digit_count = rng.randint(1, max_digits)
    zero_probability = rng.choice([0.1, 0.1, 0.4, 0.7])
    digits = [0 if rng.random() < zero_probability else rng.randint(1, 9) for _ in range(digit_count - 1)]
    number = int("".join(map(str, [rng.randint(digit_count > 1, 9), *digits])))
    if rng.random() < 0.2:
        number -= number % 10 ** rng.randrange(digit_count)
    return number, f"{number:,}" if rng.random() < 0.5 else str(number)


def _generate_decimal(rng: random.Random, max_digits: int, max_decimals: int) -> tuple[str, str]:
    number, written = _generate_integer(rng, max_digits)
    decimals = [rng.randrange(10) for _ in range(rng.randint(1, max_decimals))]
    return f"{written}.{''.join(map(str, decimals))}", " ".join(
        [spell_cardinal(number), "point", *map(spell_cardinal, decimals)]
    )


def _generate_number(rng: random.Random) -> tuple[str, str]:
    is_percentage = rng.random() < 0.1
    if rng.random() < 0.3:
        written, spoken = _generate_decimal(rng, 3 if is_percentage else rng.choice([1, 4, _MAX_DIGITS]), _MAX_DECIMALS)
    else:
        number, written = _generate_integer(rng, 3 if is_percentage else _MAX_DIGITS)
        spoken = spell_cardinal(number)
    if rng.random() < 0.1:
        written, spoken = f"-{written}", f"minus {spoken}"
    return (f"{written}%", f"{spoken} percent") if is_percentage else (written, spoken)


def _generate_ordinal(rng: random.Random) -> tuple[str, str]:
    number = max(1, _generate_integer(rng, 3)[0])
    return _format_ordinal(number), spell_ordinal(number)


def _format_ordinal(number: int) -> str:
    return f"{number}{spell_ordinal(number)[-2:]}"


def _generate_amount(rng: random.Random) -> tuple[str, str]:
    symbol, (unit, units, subunit, subunits) = rng.choice(list(_CURRENCIES.items()))
    if rng.random() < 0.1:
        number, written = _generate_integer(rng, 3)
        written, spoken = rng.choice([(written, spell_cardinal(number)), _generate_decimal(rng, 3, 2)])
        scale = rng.choice(["million", "billion"])
        return f"{symbol}{written} {scale}", f"{spoken} {scale} {units}"
    number, written = _generate_integer(rng, rng.choice([1, 4, _MAX_DIGITS, _MAX_DIGITS]))
    spoken = f"{spell_cardinal(number)} {unit if number == 1 else units}"
    if rng.random() < 0.5:
        cents = rng.choice([0, 1, *rng.sample(range(100), 18)])
        written += f".{cents:02}"
        spoken += f" and {spell_cardinal(cents)} {subunit if cents == 1 else subunits}" if cents else ""
    return symbol + written, spoken

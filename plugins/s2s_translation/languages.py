"""Recognizes a column header that is a language's name or code.

languages.json lists, for each language, its English names, its two-letter code with the equivalent three-letter codes,
and its own name if it is widely written. Other three-letter codes are omitted, because many are English words.
"""

import json
import re
from functools import cache
from importlib.resources import files

_LOCALE = re.compile(r"([a-z]{2,3})[-_ ](?:[a-z]{2}|latn|cyrl|arab|deva|hans|hant)")


def is_language_name(name: str) -> bool:
    return find_language_code(name) is not None


def find_language_code(name: str) -> str | None:
    """Return the ISO 639 code for a name such as `French`, `français`, `fr`, `fra`, `pt-BR` or `translation.en`."""
    name = name.casefold().rpartition(".")[2]
    return _load_language_codes().get(match[1] if (match := _LOCALE.fullmatch(name)) else name)


@cache
def _load_language_codes() -> dict[str, str]:
    names_by_code = json.loads((files("s2s_translation") / "languages.json").read_bytes())["names"]
    return {name: code for code, names in names_by_code.items() for name in names}

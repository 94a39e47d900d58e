"""Decides when two spellings are the same label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

_INTEGER_WITH_ZERO_FRACTION = re.compile(r"^([+-]?[0-9]+)[.,]0{1,2}$")  # With three zeros it may be a thousand.


def normalize_text(text: str) -> str:
    """Return a key that ignores letter case, Unicode compatibility forms, spacing and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def normalize_label(label: str) -> str:
    """`normalize_text`, and `1.0` is `1`, as pandas and spreadsheets write it either way."""
    return _INTEGER_WITH_ZERO_FRACTION.sub(r"\1", normalize_text(label))


def create_label_key(*label_sets: Iterable[str]) -> Callable[[str], str]:
    """Return `normalize_label`, except that spellings stay distinct if one of `label_sets` distinguishes them."""
    key_counts = (Counter(map(normalize_label, set(labels))) for labels in label_sets)
    ambiguous_keys = {key for counts in key_counts for key, count in counts.items() if count > 1}
    return lambda label: label if (key := normalize_label(label)) in ambiguous_keys else key

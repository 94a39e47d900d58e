"""The text formats of GloVe, word2vec and fastText: an optional header, then a word and its vector on each line."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from s2s_hub.data.readers.lines import get_extension, read_lines
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import StrPath
from s2s_hub.utils.formatting import quote_text


def read_entries(path: StrPath) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each line's number, word and unparsed components. A few words in the published files contain spaces."""
    if get_extension(path) == ".bin":
        raise UserError(f"{path} holds binary vectors. Save them as text, with a word and its numbers on each line.")
    dimension, has_entries = 0, False
    for line_number, line in enumerate(read_lines(path), 1):
        fields = list(filter(None, line.replace("\t", " ").split(" ")))
        if not fields:
            continue
        if not dimension:
            is_header = len(fields) == 2 and all(map(str.isdecimal, fields))
            dimension = int(fields[1][:9]) if is_header else len(fields) - 1
            if dimension < 2:
                raise UserError(f"{path}, line {line_number}, is not a word and its numbers with spaces between them.")
            if is_header:
                continue
        if len(fields) <= dimension or (len(fields) > dimension + 1 and _is_decimal_fraction(fields[-dimension - 1])):
            raise UserError(
                f"{path}, line {line_number}, has {len(fields) - 1} numbers where the others have {dimension}."
            )
        has_entries = True
        yield line_number, " ".join(fields[:-dimension]), fields[-dimension:]
    if not has_entries:
        raise UserError(f"{path} holds no vectors.")


def parse_vector(path: StrPath, line_number: int, components: list[str]) -> NDArray[np.float32]:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(components, dtype=np.float32)
        if np.isfinite(vector).all():
            return vector
    except ValueError:
        pass
    raise UserError(
        f"{path}, line {line_number}, has a value that is not a finite number in {quote_text(' '.join(components))}."
    )


def _is_decimal_fraction(field: str) -> bool:
    return "." in field and field.lstrip("-").replace(".", "", 1).isdecimal()

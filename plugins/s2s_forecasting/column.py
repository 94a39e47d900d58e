"""One column of a table, with the line of each cell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from s2s_hub import UserError
from s2s_hub.toolkit import quote_text

_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class Column:
    name: str
    """The header cell, or the position from 1 if there is no header."""
    cells: pd.Series
    """Text, or the typed values of a DataFrame."""
    locate: Callable[[int], str]
    """Maps a row's index to its file and line, for messages."""

    @cached_property
    def distinct(self) -> tuple[NDArray[np.intp], list[str]]:
        """The index of each cell's text, and the distinct texts in order of appearance. Parsers read each once."""
        codes, values = pd.factorize(self.cells, use_na_sentinel=False)
        texts = values.astype(str).fillna("").tolist()
        return codes, [normalize("NFKC", text).strip() for text in texts]

    def slice(self, start: int, stop: int) -> Column:
        return Column(self.name, self.cells.iloc[start:stop], lambda index: self.locate(start + index))

    def sample(self) -> Column:
        """Return some of the non-empty cells, from all parts of the column."""
        cells = self.cells[self.cells.notna() & (self.cells != "")]
        return Column(self.name, cells.iloc[:: len(cells) // _SAMPLE_SIZE + 1], self.locate)

    def reject_row(self, row_index: int, reason: str) -> NoReturn:
        raise UserError(f"{self.locate(row_index)}: {quote_text(str(self.cells.iloc[row_index]))} {reason}")

    def reject_first(self, is_invalid: NDArray[np.bool_], reason: str) -> None:
        """Raise `UserError` for the first row whose text is marked in `is_invalid`, a mask of the distinct texts."""
        if is_invalid.any():
            self.reject_row(int(is_invalid[self.distinct[0]].argmax()), reason)

    def count_rows(self, mask: NDArray[np.bool_]) -> int:
        """Return the number of rows whose text is marked in `mask`."""
        return int(mask[self.distinct[0]].sum())

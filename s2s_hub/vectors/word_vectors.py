"""Similarity queries on word vectors from a file or from a model's embeddings."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import NDArray

from s2s_hub.errors import UserError, format_suggestion
from s2s_hub.persistence.loading import load_model
from s2s_hub.tasks.types import StrPath
from s2s_hub.utils.filesystem import write_atomically
from s2s_hub.vectors.formats import parse_vector, read_entries

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_NON_WORD_PATTERN = re.compile(r"<0x[0-9A-F]{2}>|</?s>|<pad>|\s|.+\s.*", re.DOTALL)


class WordVectors:
    """A query returns words with their cosine similarity, in descending order, excluding the query's own words."""

    def __init__(self, words: Sequence[str], vectors: NDArray[np.float32]) -> None:
        self.words, self.vectors = list(words), vectors
        self._rows = {word: row for row, word in reversed(list(enumerate(words)))}
        self._unit_vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read the text format of GloVe or word2vec."""
        entries = ((word, parse_vector(path, line_number, fields)) for line_number, word, fields in read_entries(path))
        words, vectors = zip(*entries, strict=True)
        return cls(words, np.stack(vectors))

    def save(self, path: StrPath) -> None:
        """Write the text format of word2vec."""
        with (
            write_atomically(Path(path)) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="\n") as file,
        ):
            print(*self.vectors.shape, file=file)
            for word, vector in zip(self.words, self.vectors.tolist(), strict=True):
                print(word, *(f"{number:.6g}" for number in vector), file=file)

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self._rows

    def __getitem__(self, word: str) -> NDArray[np.float32]:
        return self.vectors[self._get_row(word)]

    def nearest(self, word: str, count: int = 10) -> list[tuple[str, float]]:
        return self._find_nearest({self._get_row(word): 1}, count)

    def analogy(self, a: str, b: str, c: str, count: int = 10) -> list[tuple[str, float]]:
        """Return the words nearest to `b - a + c` (Mikolov et al., 2013)."""
        signs: dict[int, int] = {}
        for word, sign in ((a, -1), (b, 1), (c, 1)):
            signs[self._get_row(word)] = signs.get(self._get_row(word), 0) + sign
        return self._find_nearest(signs, count)

    def _find_nearest(self, signs: dict[int, int], count: int) -> list[tuple[str, float]]:
        query = np.array(list(signs.values()), np.float32) @ self._unit_vectors[list(signs)]
        similarity = self._unit_vectors @ query / max(float(np.linalg.norm(query)), 1e-12)
        rows = np.argsort(-similarity, kind="stable")[: count + len(signs)].tolist()
        return [(self.words[row], float(similarity[row])) for row in rows if row not in signs][:count]

    def _get_row(self, word: str) -> int:
        for form in (word, word.lower()):
            if form in self._rows:
                return self._rows[form]
        raise UserError(
            f"There is no vector for {word!r}. {format_suggestion(word, self.words, listing=False)}".strip()
        )


def word_vectors(model: StrPath, side: Literal["source", "target"] | None = None) -> WordVectors:
    """Return a model's embeddings. The default `side` is the source, or the target if the source is not text."""
    loaded = load_model(model)
    sides = loaded.task.embeddings(loaded.model, loaded.processor)
    if not sides or (side is not None and side not in sides):
        raise UserError(f"A {loaded.task.name} model has no embeddings{f' of a {side}' if side else ''}.")
    table, tokenizer = sides[side] if side else next(iter(sides.values()))
    words = get_vocabulary_words(tokenizer)
    return WordVectors(list(words.values()), table.detach().float().numpy()[list(words)])


def get_vocabulary_words(tokenizer: PreTrainedTokenizerBase) -> dict[int, str]:
    """Return the tokens by id, without bytes, whitespace and special tokens. A word-internal piece is `##piece`."""
    tokens = {index: token for token, index in tokenizer.get_vocab().items() if not _NON_WORD_PATTERN.fullmatch(token)}
    marks_word_starts = any(token.startswith(" ") for token in tokens.values())
    return {
        index: token[1:] if token[0] == " " else "##" * marks_word_starts + token
        for index, token in sorted(tokens.items())
    }

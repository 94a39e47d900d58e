"""Initializes a model's embeddings from pretrained word vectors."""

from functools import partial
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from s2s_hub.data.readers.lines import require_file
from s2s_hub.errors import UserError
from s2s_hub.tasks.base import Task
from s2s_hub.tasks.types import Processor, StrPath
from s2s_hub.utils.logging import logger
from s2s_hub.vectors.formats import parse_vector, read_entries
from s2s_hub.vectors.static_embeddings import load_static_embeddings, resolve_static_embeddings
from s2s_hub.vectors.word_vectors import get_vocabulary_words


def check_vectors_source(path: StrPath) -> None:
    """Validate the recipe key `vectors`, a file or a static embedding model, before the corpus is read."""
    if resolve_static_embeddings(path) is None:
        require_file(path)


def read_leading_words(path: StrPath, max_count: int) -> list[str]:
    """Return the first `max_count` words. Published files are sorted by descending frequency."""
    if embeddings := load_static_embeddings(path):
        return embeddings.get_leading_words(max_count)
    return [word for _, word, _ in islice(read_entries(path), max_count)]


def initialize_from_vectors(
    task: Task, model: PreTrainedModel, processor: Processor, path: StrPath, frozen: bool, copy: bool
) -> None:
    """Look up each token's word, or else its lower-case form.

    `copy` writes the vectors into those embedding rows, and `frozen` zeroes the gradient of those rows.
    """
    sides = {  # Keyed by table, since two sides may share one.
        id(table): (side, table, get_vocabulary_words(tokenizer))
        for side, (table, tokenizer) in task.embeddings(model, processor).items()
    }
    if not sides:
        raise UserError(f"A {task.name} model has no text embeddings. Drop the setting `vectors`.")
    vectors = _read_vectors(
        path, {key for *_, words in sides.values() for word in words.values() for key in _get_lookup_keys(word)}
    )
    if not vectors:
        raise UserError(f"{path} has a vector for none of the model's tokens. Check its language, and the units.")
    for side, table, words in sides.values():
        rows = {row: key for row, word in words.items() for key in reversed(_get_lookup_keys(word)) if key in vectors}
        word_rows = [row for row, word in words.items() if not word.startswith("##")]
        covered_count = sum(row in rows for row in word_rows)
        name = "vocabulary" if len(sides) == 1 else f"{side} vocabulary"
        coverage = covered_count / max(len(word_rows), 1)
        logger.info(f"Vectors cover {covered_count:,} of the {len(word_rows):,} words in the {name} ({coverage:.0%}).")
        if copy and rows:
            matrix = torch.from_numpy(np.stack([vectors[key] for key in rows.values()]))
            table.data[list(rows)] = _project_vectors(matrix, table.shape[1]).to(table)
        if frozen and rows:
            table.register_hook(partial(_zero_rows, torch.tensor(list(rows))))


def _read_vectors(path: StrPath, words: set[str]) -> dict[str, NDArray[np.float32]]:
    """Return the vector of each of `words` that has one."""
    if embeddings := load_static_embeddings(path):
        pairs = zip(words, embeddings.embed_words(list(words)), strict=True)
        return {word: vector for word, vector in pairs if vector.any()}
    vectors: dict[str, NDArray[np.float32]] = {}
    for line_number, word, fields in read_entries(path):
        if word in words and word not in vectors:
            vectors[word] = parse_vector(path, line_number, fields)
    return vectors


def _get_lookup_keys(word: str) -> list[str]:
    # Punctuation has the same vector with and without a space before it.
    word = word if word[2:].isalpha() else word.removeprefix("##")
    return [word, word.lower()]


def _project_vectors(vectors: torch.Tensor, hidden_size: int) -> torch.Tensor:
    """Project to `hidden_size` and scale to a mean norm of 1. Angles are exact unless the dimension is reduced."""
    dimension = vectors.shape[1]
    if dimension > hidden_size:
        vectors = vectors @ torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -hidden_size:]
    elif dimension < hidden_size:
        vectors = vectors @ torch.linalg.qr(torch.randn(hidden_size, dimension)).Q.T
    return vectors / vectors.norm(dim=1).mean().clamp(min=1e-12)


def _zero_rows(rows: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    return gradient.index_fill(0, rows.to(gradient.device), 0)

"""Holds out validation rows that share no source with the training rows."""

import unicodedata
import zlib
from dataclasses import replace

import numpy as np
from datasets import Column
from numpy.typing import ArrayLike

from s2s_hub.data.arrow import iter_batches, take_rows
from s2s_hub.errors import UserError
from s2s_hub.tasks.types import Corpus, Split


def hold_out_by_source(corpus: Corpus, max_rows: int, seed: int, column: str = "source") -> tuple[Corpus, Corpus]:
    """Hold out 5% of the rows, up to `max_rows`. Rows that are equal in `column` stay in the same split.

    The comparison ignores case, whitespace and Unicode composition.
    """
    texts = (text for batch in iter_batches(corpus.rows.select_columns(column)) for text in batch[column])
    checksums = np.fromiter(map(_compute_checksum, texts), np.uint32)  # A collision only merges two groups.
    _, group_ids, group_sizes = np.unique(checksums, return_inverse=True, return_counts=True)
    if len(group_sizes) < 2:
        raise UserError(f"{corpus.name} has a single source, so none can be held out. Add examples, or give --valid.")
    remaining = min(max_rows, max(1, len(corpus.rows) // 20))
    order = np.random.default_rng(seed).permutation(len(group_sizes))
    # Frequent sources come last: the model must learn them, and one of them would dominate the validation score.
    order = order[np.argsort(group_sizes[order] > max(3, remaining // 100), kind="stable")]
    validation_groups = []
    for group in order:
        if group_sizes[group] <= remaining:
            validation_groups.append(group)
            remaining -= int(group_sizes[group])
        if not remaining:
            break
    is_validation = np.isin(group_ids, validation_groups or [group_sizes.argmin()])
    train_indices, validation_indices = np.flatnonzero(~is_validation), np.flatnonzero(is_validation)
    return select_corpus_rows(corpus, train_indices), select_corpus_rows(corpus, validation_indices)


def select_corpus_rows(corpus: Corpus, indices: ArrayLike) -> Corpus:
    return replace(corpus, rows=take_rows(corpus.rows, indices))


def select_split_rows(split: Split, indices: ArrayLike) -> Split:
    corpus, encoded = select_corpus_rows(split.corpus, indices), take_rows(split.encoded, indices)
    if isinstance(split.inputs, Column):
        return Split(corpus, encoded, corpus.rows["source"])
    return Split(corpus, encoded, [split.inputs[index] for index in np.asarray(indices).tolist()])


def _compute_checksum(text: str) -> int:
    return zlib.crc32(" ".join(unicodedata.normalize("NFC", text).casefold().split()).encode())

"""Initializes the embeddings from alignment and bigram counts, which shortens training.

Target vectors are a truncated SVD of the tokens' pointwise mutual information with their neighbours and translations
(Levy and Goldberg, 2014). A source vector is the mean of its translations' vectors, which the attention's lexical
shortcut carries to the output.
"""

import warnings
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from s2s_hub.data.batching import create_length_batches
from s2s_hub.models import RecurrentSeq2SeqModel
from s2s_hub.tokenization.encoding import pad_to_tensor

_MAX_TOKEN_PAIRS = 10_000_000
_POWER_ITERATIONS = 3
_COUNT_SMOOTHING = 3.0  # A token with this count gets half of the full weight.
_SHORTCUT_WEIGHT = 0.3


@torch.no_grad()
def initialize_from_alignments(
    model: RecurrentSeq2SeqModel, sources: Sequence[list[int]], targets: Sequence[list[int]]
) -> None:
    source_table, target_table = model.encoder.embedding.weight, model.decoder.embedding.weight
    (vocab_size, hidden_size), start_token_id = target_table.shape, model.config.decoder_start_token_id
    alignments = _create_sparse_matrix(*count_alignments(sources, targets), vocab_size, len(source_table))
    tokens = _concatenate_rows([[start_token_id, *row] for row in targets])
    bigram_indices = torch.stack([tokens[:-1], tokens[1:]])
    bigrams = _create_sparse_matrix(bigram_indices, torch.ones(len(tokens) - 1), vocab_size, vocab_size)
    contexts = torch.cat(list(map(_compute_pmi, (bigrams, bigrams.T.coalesce(), alignments))), 1)
    with warnings.catch_warnings(action="ignore"):  # torch warns that sparse CSR support is in beta.
        vectors = _compute_truncated_svd(contexts.to_sparse_csr(), contexts.T.to_sparse_csr(), hidden_size)

    target_counts, source_counts = (alignments.sum(dim).to_dense()[:, None] for dim in (1, 0))
    outputs = functional.normalize(2 * target_counts / (target_counts + _COUNT_SMOOTHING) * vectors + target_table)
    inputs = functional.normalize(alignments.T @ outputs)
    if source_table is target_table:
        weighted_sum = (target_counts + 0.01) * outputs + source_counts * (inputs + 0.3 * source_table)
        target_table.copy_(functional.normalize(weighted_sum))
    else:
        target_table.copy_(outputs)
        source_table.copy_(functional.normalize(inputs + 0.5 * source_table))
    model.lm_head.weight.copy_(target_table)
    if attention := model.decoder.layers[-1].attention:
        attention.output.weight.diagonal().add_(_SHORTCUT_WEIGHT)


def count_alignments(
    sources: Sequence[list[int]], targets: Sequence[list[int]], iteration_count: int = 3, diagonal_tension: float = 4.0
) -> tuple[Tensor, Tensor]:
    """Return (target id, source id) pairs, [2, pairs], and the expected number of times that each is aligned.

    It runs EM for IBM Model 2 with a diagonal prior (Dyer et al., 2013), on evenly spaced rows if there are many.
    """
    pair_count = sum(len(source) * len(target) for source, target in zip(sources, targets, strict=True))
    stride = 1 + pair_count // _MAX_TOKEN_PAIRS
    sources, targets, batches = sources[::stride], targets[::stride], []
    (source_vocab, source_ranks), (target_vocab, target_ranks) = map(_sort_by_frequency, (sources, targets))
    for batch in create_length_batches(list(map(len, sources)), 10_000):
        source_ids, target_ids = (
            pad_to_tensor([rows[index] for index in batch.tolist()], -1) for rows in (sources, targets)
        )
        source_positions, target_positions = (
            (torch.arange(ids.shape[1]) + 0.5) / (ids >= 0).sum(1, keepdim=True) for ids in (source_ids, target_ids)
        )
        row, column = (target_ids >= 0).nonzero(as_tuple=True)
        distances = source_positions.masked_fill(source_ids < 0, 10)[row].sub_(target_positions[row, column, None])
        cells = source_ranks[source_ids][row].add_(target_ranks[target_ids[row, column, None]] * len(source_vocab))
        batches.append((cells, distances.abs_().mul_(-diagonal_tension).exp_()))  # Each is [target tokens, S].
    probabilities, counts = torch.empty(2, len(target_vocab), len(source_vocab))
    for iteration in range(iteration_count):
        if iteration:
            torch.div(counts, counts.sum(0) + 1, out=probabilities)
        counts.zero_()
        for cells, prior in batches:
            joint = probabilities.take(cells).mul_(prior) if iteration else prior
            counts.view(-1).scatter_add_(0, cells.flatten(), (joint / (joint.sum(1, True) + 1e-30)).flatten())
    row, column = (counts > 0.05).nonzero(as_tuple=True)
    return torch.stack([target_vocab[row], source_vocab[column]]), counts[row, column]


def _concatenate_rows(rows: Sequence[list[int]]) -> Tensor:
    return torch.from_numpy(np.fromiter(chain.from_iterable(rows), np.int64))


def _sort_by_frequency(rows: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
    """Return the ids that occur, by descending frequency for cache locality, and the rank of every id."""
    frequencies = _concatenate_rows(rows).bincount()
    order = frequencies.argsort(descending=True, stable=True)
    return order[: frequencies.count_nonzero()], order.argsort()


def _compute_pmi(counts: Tensor) -> Tensor:
    (row, column), values = counts.indices(), counts.values()
    row_sums, column_sums = (counts.sum(dim).to_dense() + _COUNT_SMOOTHING for dim in (1, 0))
    pmi = (values * values.sum() / row_sums[row] / column_sums[column]).log1p()
    return _create_sparse_matrix(counts.indices(), pmi, *counts.shape)


def _compute_truncated_svd(matrix: Tensor, transposed: Tensor, hidden_size: int) -> Tensor:
    """Return a unit vector for each row. The first singular vector is omitted, because it encodes only frequency."""
    basis = torch.randn(len(matrix), min(hidden_size + 1, len(matrix)))
    for _ in range(_POWER_ITERATIONS):
        basis = torch.linalg.qr(matrix @ (transposed @ basis)).Q
    eigenvalues, eigenvectors = torch.linalg.eigh((projected := transposed @ basis).T @ projected)
    vectors = functional.normalize((basis @ eigenvectors * eigenvalues.clamp(min=0) ** 0.25)[:, :-1])
    # A random rotation distributes the variance evenly over the features.
    return vectors @ torch.linalg.qr(torch.randn(hidden_size, vectors.shape[1])).Q.T


def _create_sparse_matrix(indices: Tensor, values: Tensor, *shape: int) -> Tensor:
    return torch.sparse_coo_tensor(indices, values, shape, check_invariants=False).coalesce()

"""Fits the buffers of `LinearClassifier`, from scratch or on top of a base model's."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from s2s_classification.svm import Example, fit_svm
from s2s_hub.models import LinearClassifier, NgramCounts, RecurrentClassifierConfig
from s2s_hub.toolkit import create_length_batches, pad_to_tensor

_MAX_FEATURE_COUNT = 500_000
_MAX_TABLE_CELLS = 1 << 25  # Features times labels. A cell takes two bytes.
_MAX_TOKEN_LENGTH = 32
_FREQUENT_TOKEN_COUNT = 256
_VECTOR_SCALE = 1.5  # The norm of the static embedding among the SVM's inputs, where each n-gram group has 1.
_BATCH_TOKENS = 20_000
_BYTE_CODE_OFFSET = 0x110000  # Past the last code point.


class LabelledTexts(NamedTuple):
    token_ids: list[list[int]]
    label_ids: list[int]


class TokenTables(NamedTuple):
    """The buffers that depend only on the vocabulary."""

    spellings: Tensor
    vectors: Tensor
    vector_scales: Tensor


class _Batch(NamedTuple):
    ngrams: NgramCounts
    embeddings: Tensor
    label_ids: Tensor


def build_token_tables(vocabulary: Mapping[str, int], special_tokens: Sequence[str], vectors: Tensor) -> TokenTables:
    """`vectors` holds each token's static embedding. It has no columns if there are none."""
    spellings = {token_id: _spell_token(token, token in special_tokens) for token, token_id in vocabulary.items()}
    table = pad_to_tensor([spellings[token_id] for token_id in range(len(spellings))], 0)
    return TokenTables(table.int(), *_quantize_rows(vectors))


def get_token_tables(linear: LinearClassifier) -> TokenTables:
    return TokenTables(linear.spellings.cpu(), linear.vectors.cpu(), linear.vector_scales.cpu())


def fit_linear_classifier(
    config: RecurrentClassifierConfig,
    tables: TokenTables,
    texts: LabelledTexts,
    base: LinearClassifier | None = None,
    replayed: LabelledTexts | None = None,
) -> LinearClassifier:
    """Return the fitted module on the CPU, and record its sizes in `config`.

    With `base`, whose labels come first in `config`, counts are added to its counts and the SVM starts from its
    weights. `replayed` texts are further examples for the SVM, and are not counted.
    """
    config.max_token_length, config.vector_size = tables.spellings.shape[1], tables.vectors.shape[1]
    config.frequent_token_count, config.feature_count = min(_FREQUENT_TOKEN_COUNT, config.vocab_size), 0
    extractor = _create_module(config, tables)
    batches = list(_extract_ngrams(extractor, texts, config.pad_token_id))
    keys, document_counts = _select_features(batches, base, config.num_labels)
    config.feature_count = len(keys)
    linear = _create_module(config, tables)
    linear.keys, linear.document_counts = keys, document_counts
    linear.label_counts += torch.tensor(texts.label_ids).bincount(minlength=config.num_labels)
    feature_sums, svm_weights = torch.zeros(2, len(keys), config.num_labels)
    if base:
        _add_base_statistics(linear, base, feature_sums, svm_weights)

    examples = []
    while batches:  # Each batch's n-grams are freed as soon as its features exist.
        examples += _create_examples(linear, batches.pop())
    sums_array = feature_sums.numpy()
    for example in examples:
        sums_array[example.columns, example.label_id] += example.values
        linear.vector_sums[:, example.label_id] += torch.from_numpy(example.dense_values[1:])
    linear.store_feature_sums(feature_sums)
    _store_frequent_tokens(linear, texts, base, config.vocab_size)

    for batch in _extract_ngrams(linear, replayed, config.pad_token_id) if replayed else ():
        examples += _create_examples(linear, batch)
    dense_weights = torch.cat([linear.svm_bias[None], linear.svm_vector_weights / _VECTOR_SCALE])
    fit_svm(examples, svm_weights.numpy(), dense_weights.numpy())
    linear.svm_weights, linear.svm_scales = _quantize_rows(svm_weights)
    linear.svm_bias, linear.svm_vector_weights = dense_weights[0].clone(), dense_weights[1:] * _VECTOR_SCALE
    return linear


def _spell_token(token: str, is_special: bool) -> list[int]:
    if is_special:
        return [_get_character_code(" ")]
    if len(token) == len("<0x00>") and token.startswith("<0x"):  # One byte of a character that has no token.
        byte = int(token[3:5], 16)
        return [_get_character_code(chr(byte)) if byte < 0x80 else _BYTE_CODE_OFFSET + byte]
    return list(map(_get_character_code, token[:_MAX_TOKEN_LENGTH]))


def _get_character_code(character: str) -> int:
    character = " " if character.isspace() else character
    return ord(character) if unicodedata.category(character)[0] in "LMN" else -ord(character)


def _quantize_rows(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return int8 values and a scale for each row."""
    scales = functional.pad(matrix.abs(), (0, 1), value=1e-12).amax(1) / 127
    return (matrix / scales[:, None]).round_().to(torch.int8), scales


def _create_module(config: RecurrentClassifierConfig, tables: TokenTables) -> LinearClassifier:
    linear = LinearClassifier(config)
    linear.spellings, linear.vectors, linear.vector_scales = tables
    return linear


def _extract_ngrams(linear: LinearClassifier, texts: LabelledTexts, pad_token_id: int) -> Iterator[_Batch]:
    label_ids = torch.tensor(texts.label_ids)
    for indices in create_length_batches(list(map(len, texts.token_ids)), _BATCH_TOKENS):
        input_ids = pad_to_tensor([texts.token_ids[index] for index in indices], pad_token_id)
        mask = input_ids != pad_token_id
        rows, keys, counts = linear.count_ngrams(input_ids, mask)
        ngrams = NgramCounts(rows.short(), keys, counts.clamp(max=2**15 - 1).short())  # 12 bytes an entry.
        yield _Batch(ngrams, linear.embed_texts(input_ids, mask), label_ids[indices])


def _select_features(batches: list[_Batch], base: LinearClassifier | None, label_count: int) -> tuple[Tensor, Tensor]:
    """Return the sorted keys of the n-grams that occur in the most texts, and their document counts."""
    parts = [batch.ngrams.keys.unique(return_counts=True) for batch in batches]
    parts += [(base.keys, base.document_counts.long())] if base else []
    all_keys, all_counts = map(torch.cat, zip(*parts, strict=True))
    keys, inverse = all_keys.unique(return_inverse=True)
    counts = torch.zeros_like(keys).index_add_(0, inverse, all_counts)
    max_count = min(_MAX_FEATURE_COUNT, _MAX_TABLE_CELLS // label_count)
    selected = counts.argsort(descending=True, stable=True)[:max_count].sort().values
    return keys[selected], counts[selected].int()


def _add_base_statistics(
    linear: LinearClassifier, base: LinearClassifier, feature_sums: Tensor, svm_weights: Tensor
) -> None:
    label_ids, is_kept = torch.arange(len(base.label_counts)), torch.isin(base.keys, linear.keys)
    rows, labels = torch.searchsorted(linear.keys, base.keys[is_kept]), slice(len(label_ids))
    feature_sums[rows, labels] = base.decode_feature_sums(base.naive_bayes_weights[is_kept], label_ids)
    svm_weights[rows, labels] = base.svm_weights[is_kept] * base.svm_scales[is_kept, None]
    linear.svm_bias[:] = base.svm_bias.mean()
    linear.svm_bias[labels] = base.svm_bias
    linear.svm_vector_weights[:, labels], linear.vector_sums[:, labels] = base.svm_vector_weights, base.vector_sums
    linear.label_counts[labels] += base.label_counts


def _create_examples(linear: LinearClassifier, batch: _Batch) -> list[Example]:
    """The dense features are a constant 1 for the bias, and then the static embedding."""
    text_count = len(batch.label_ids)
    rows, columns, values = linear.compute_tfidf(batch.ngrams._replace(rows=batch.ngrams.rows.long()), text_count)
    boundaries = rows.bincount(minlength=text_count).cumsum(0)[:-1].numpy()
    dense_values = functional.pad(_VECTOR_SCALE * batch.embeddings, (1, 0), value=1).numpy()
    sparse_parts = (np.split(part.numpy(), boundaries) for part in (columns.int(), values))
    return list(map(Example, *sparse_parts, dense_values, batch.label_ids.tolist(), strict=True))


def _store_frequent_tokens(
    linear: LinearClassifier, texts: LabelledTexts, base: LinearClassifier | None, vocab_size: int
) -> None:
    """Store how many of each label's texts have each token. A token of one text is omitted: it could reveal it."""
    tokens_by_label: list[list[int]] = [[] for _ in linear.label_counts]
    for token_ids, label_id in zip(*texts, strict=True):
        tokens_by_label[label_id] += set(token_ids[:-1])  # The last is the end token.
    for label_id, tokens in enumerate(tokens_by_label):
        counts = torch.tensor(tokens, dtype=torch.long).bincount(minlength=vocab_size)
        if base and label_id < len(base.label_counts):
            counts.index_add_(0, base.frequent_tokens[label_id], base.frequent_token_counts[label_id].long())
        counts, frequent_tokens = (counts * (counts > 1)).sort(descending=True, stable=True)
        width = linear.frequent_tokens.shape[1]
        linear.frequent_tokens[label_id] = frequent_tokens[:width]
        linear.frequent_token_counts[label_id] = counts[:width]

"""The linear members of the classifier's ensemble, on TF-IDF features that are computed from token ids.

Shapes: B batch, S tokens, C characters in the batch, M distinct (text, n-gram) pairs, F features, L labels,
V vocabulary, D dimensions of the static embeddings. No step branches on a value, so all of it traces to ONNX.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .configuration_classifier import RecurrentClassifierConfig

_SPACE_CODE = -ord(" ")  # In `spellings`, a code point is negated unless it is a letter or digit, and 0 is padding.
_NAIVE_BAYES_SMOOTHING = 0.1
_NAIVE_BAYES_STEP = 0.05  # The unit of `naive_bayes_weights`.
_MAX_CHARACTER_NGRAM_SIZE = 5
_HASH_MULTIPLIER, _HASH_MODULUS = 1_000_003, 2**31 - 1
_WORD_KEY_OFFSET = 2**31  # Keys below it are character n-grams, and keys from it on are word n-grams.
_KEY_RANGE = 2**32


class NgramCounts(NamedTuple):
    """The distinct n-grams of each text, sorted by text. Each field is [M]."""

    rows: Tensor
    keys: Tensor
    counts: Tensor


class Features(NamedTuple):
    """A sparse [B, F] matrix in coordinate format, sorted by row."""

    rows: Tensor
    columns: Tensor
    values: Tensor


class LinearClassifier(nn.Module):
    """A one-vs-rest SVM and multinomial naive Bayes and, with static embeddings, a nearest-centroid classifier.

    The features are sublinear TF-IDF of word 1-2-grams and of character 2-5-grams inside words. Every tensor is a
    buffer that is fitted outside gradient descent, and the large ones have 8 bits a value.
    """

    spellings: Tensor
    keys: Tensor
    document_counts: Tensor
    label_counts: Tensor
    svm_weights: Tensor
    svm_scales: Tensor
    svm_bias: Tensor
    svm_vector_weights: Tensor
    naive_bayes_weights: Tensor
    label_sizes: Tensor
    centroid_norms: Tensor
    vectors: Tensor
    vector_scales: Tensor
    vector_sums: Tensor
    frequent_tokens: Tensor
    frequent_token_counts: Tensor

    def __init__(self, config: RecurrentClassifierConfig) -> None:
        super().__init__()
        self.feature_count, self.vector_size = config.feature_count, config.vector_size
        features, labels, tokens = config.feature_count, config.num_labels, config.vocab_size
        buffers = {
            "spellings": torch.zeros(tokens, config.max_token_length, dtype=torch.int32),
            "keys": torch.zeros(features, dtype=torch.int64),  # The hash of each feature, in ascending order.
            "document_counts": torch.zeros(features, dtype=torch.int32),
            "label_counts": torch.zeros(labels, dtype=torch.int64),
            "svm_weights": torch.zeros(features, labels, dtype=torch.int8),
            "svm_scales": torch.zeros(features),
            "svm_bias": torch.zeros(labels),
            "svm_vector_weights": torch.zeros(config.vector_size, labels),
            "naive_bayes_weights": torch.zeros(features, labels, dtype=torch.uint8),
            "label_sizes": torch.ones(labels),  # The sum of each label's feature values.
            "centroid_norms": torch.ones(labels),
            "vectors": torch.zeros(tokens, config.vector_size, dtype=torch.int8),
            "vector_scales": torch.zeros(tokens),
            "vector_sums": torch.zeros(config.vector_size, labels),
            # Inference does not read these two. Fine-tuning samples texts of the earlier labels from them.
            "frequent_tokens": torch.zeros(labels, config.frequent_token_count, dtype=torch.int32),
            "frequent_token_counts": torch.zeros(labels, config.frequent_token_count, dtype=torch.int32),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)

    def forward(self, features: Features, embeddings: Tensor) -> list[Tensor]:
        """Return the scores [B, L] of each member, given the results of `compute_tfidf` and `embed_texts`."""
        rows, columns, values = features
        zeros = values.new_zeros(embeddings.shape[0], self.svm_bias.shape[0])
        index = rows[:, None].expand(-1, zeros.shape[1])
        svm_terms = (values * self.svm_scales[columns])[:, None] * self.svm_weights[columns].float()
        naive_bayes_terms = _NAIVE_BAYES_STEP * values[:, None] * self.naive_bayes_weights[columns].float()
        svm_scores = zeros.scatter_add(0, index, svm_terms) + self.svm_bias
        naive_bayes_scores = zeros.scatter_add(0, index, naive_bayes_terms)
        if not self.vector_size:
            return [svm_scores, naive_bayes_scores]
        svm_scores = svm_scores + embeddings @ self.svm_vector_weights.float()
        return [svm_scores, naive_bayes_scores, embeddings @ functional.normalize(self.vector_sums.float(), dim=0)]

    def count_ngrams(self, input_ids: Tensor, mask: Tensor) -> NgramCounts:
        spellings = (self.spellings[input_ids].long() * mask[..., None].long()).flatten(1)
        spaces = torch.full_like(input_ids[:, :1], _SPACE_CODE)
        spellings = torch.cat([spaces, spellings, spaces], 1)  # So no n-gram of characters spans two texts.
        rows, positions = (spellings != 0).nonzero().unbind(1)
        characters = spellings.flatten()[rows * spellings.shape[1] + positions]  # [C]
        keys = torch.cat([*_hash_character_ngrams(rows, characters), *_hash_word_ngrams(rows, characters)])
        keys, counts = torch.unique(keys, return_counts=True)
        return NgramCounts(torch.div(keys, _KEY_RANGE, rounding_mode="trunc"), keys % _KEY_RANGE, counts)

    def compute_tfidf(self, ngrams: NgramCounts, text_count: int) -> Features:
        """Word n-grams and character n-grams each have unit norm, of which unknown n-grams take their share."""
        rows, keys, counts = ngrams
        columns = torch.zeros_like(keys)
        for bit in reversed(range(self.feature_count.bit_length())):  # A binary search: ONNX has no `searchsorted`.
            probes = (columns + 2**bit).clamp(max=self.feature_count - 1)
            columns = torch.where(self.keys[probes] <= keys, probes, columns)
        is_known = self.keys[columns] == keys
        document_counts = self.document_counts[columns].float() * is_known.float()
        values = (1 + counts.float().log()) * (1 + ((1 + self.label_counts.sum()) / (1 + document_counts)).log())
        groups = 2 * rows + (keys >= _WORD_KEY_OFFSET).long()
        norms = values.new_zeros(2 * text_count).scatter_add(0, groups, values * values).sqrt()
        known = is_known.nonzero()[:, 0]
        return Features(rows[known], columns[known], (values / norms[groups])[known])

    def embed_texts(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """Return the normalized sum of each text's static embeddings, [B, D]. Without them it is [B, 0]."""
        if not self.vector_size:
            return input_ids[:, :0].float()
        scales = self.vector_scales[input_ids].float() * mask.float()
        return functional.normalize((self.vectors[input_ids].float() * scales[..., None]).sum(1), dim=1)

    def compute_typicality(self, features: Features, scores: list[Tensor], label_ids: Tensor) -> Tensor:
        """Return [B]: the log of each text's cosine to the centroid of its label, times its share of known n-grams."""
        rows, columns, values = features
        weights = self.naive_bayes_weights.flatten()[columns * self.svm_bias.shape[0] + label_ids[rows]]
        zeros = torch.zeros_like(label_ids).float()
        products = zeros.scatter_add(0, rows, values * self.decode_feature_sums(weights, label_ids[rows]))
        similarity = products / (2**0.5 * self.centroid_norms[label_ids])
        if self.vector_size:
            similarity = (similarity + scores[2].gather(1, label_ids[:, None])[:, 0].clamp(min=0)) / 2
        return (similarity * zeros.scatter_add(0, rows, values * values) / 2 + 0.01).log()

    def store_feature_sums(self, feature_sums: Tensor) -> None:
        """Derive the naive Bayes weights and the centroids from each label's sum of TF-IDF values, [F, L].

        Smoothing is proportional to each label's size, so that an unseen feature favours no label, however rare.
        """
        self.label_sizes = feature_sums.sum(0) + 1
        self.centroid_norms = feature_sums.norm(dim=0).clamp(min=1e-6)
        weights = (feature_sums / (_NAIVE_BAYES_SMOOTHING * self.label_sizes / self.label_sizes.mean())).log1p_()
        self.naive_bayes_weights = weights.div_(_NAIVE_BAYES_STEP).round_().clamp_(max=255).to(torch.uint8)

    def decode_feature_sums(self, weights: Tensor, label_ids: Tensor) -> Tensor:
        """Convert entries of `naive_bayes_weights`, whose labels are `label_ids`, back to sums of TF-IDF values."""
        relative_sizes = (self.label_sizes / self.label_sizes.mean())[label_ids]
        return ((_NAIVE_BAYES_STEP * weights.float()).exp() - 1) * _NAIVE_BAYES_SMOOTHING * relative_sizes


def _hash_character_ngrams(rows: Tensor, characters: Tensor) -> list[Tensor]:
    """Return `row * _KEY_RANGE + key` for each n-gram. Only its first and last character may be a space."""
    last, hashes, keys = characters, characters.abs(), []
    is_valid = (characters != _SPACE_CODE) | (_shift_left(characters, _SPACE_CODE) != _SPACE_CODE)
    for _ in range(2, _MAX_CHARACTER_NGRAM_SIZE + 1):
        last = _shift_left(last, _SPACE_CODE)
        hashes = _combine_hashes(hashes, last.abs())
        keys.append((rows * _KEY_RANGE + hashes)[is_valid])
        is_valid = is_valid & (last != _SPACE_CODE)
    return keys


def _hash_word_ngrams(rows: Tensor, characters: Tensor) -> list[Tensor]:
    """Return `row * _KEY_RANGE + key` for each word, which is a run of letters and digits, and each pair of words."""
    letters = characters.clamp(min=0)
    next_letters = _shift_left(letters, 0)
    next_letters_2 = _shift_left(next_letters, 0) * (next_letters > 0).long()
    trigrams = _combine_hashes(_combine_hashes(letters, next_letters), next_letters_2)
    # A word's hash is the sum of a nonlinear hash of its trigrams, as a difference of cumulative sums.
    totals = (trigrams * trigrams % _HASH_MODULUS * (letters > 0).long()).cumsum(0)
    starts, ends = (letters == 0) & (next_letters > 0), (letters > 0) & (next_letters == 0)
    words, word_rows = (totals[ends] - totals[starts]) % _HASH_MODULUS, rows[ends]
    offsets = word_rows * _KEY_RANGE + _WORD_KEY_OFFSET
    return [offsets + words, (offsets[1:] + _combine_hashes(words[:-1], words[1:]))[word_rows[:-1] == word_rows[1:]]]


def _combine_hashes(first: Tensor, second: Tensor) -> Tensor:
    return (first * _HASH_MULTIPLIER + second) % _HASH_MODULUS


def _shift_left(values: Tensor, filler: int) -> Tensor:
    return torch.cat([values[1:], values.new_full((1,), filler)])

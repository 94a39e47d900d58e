import math
import re
from collections import Counter
from itertools import pairwise

import pytest
import torch

from s2s_classification import linear_fitting
from s2s_classification.linear_fitting import LabelledTexts, build_token_tables, fit_linear_classifier
from s2s_hub.models import RecurrentClassifierConfig
from s2s_hub.toolkit import encode_texts, pad_to_tensor, train_source_tokenizer

TEXTS = ["a pointless, pointless film", "what a joyful film!", "no point", "joy 2 you", "on a film, not no film"]
QUERIES = ["aimless film", "a", "", "film a  film", "joyful 2 zebras?"]


def fit_module(texts, label_ids, units="subwords"):
    """Return a fitted `LinearClassifier`, and a function from texts to its features and embeddings."""
    tokenizer = train_source_tokenizer(texts * 5, units, 20, True)
    tables = build_token_tables(tokenizer.get_vocab(), tokenizer.all_special_tokens, torch.zeros(len(tokenizer), 0))
    config = RecurrentClassifierConfig(vocab_size=len(tokenizer), num_labels=max(label_ids) + 1)
    linear = fit_linear_classifier(config, tables, LabelledTexts(encode_texts(tokenizer, texts), label_ids))

    def extract_features(queries):
        input_ids = pad_to_tensor(encode_texts(tokenizer, queries), tokenizer.pad_token_id)
        mask = input_ids != tokenizer.pad_token_id
        features = linear.compute_tfidf(linear.count_ngrams(input_ids, mask), len(queries))
        return features, linear.embed_texts(input_ids, mask)

    return linear, extract_features


def count_ngrams(text):
    words, padded = re.findall(r"\w+", text), [f" {chunk} " for chunk in text.split()]
    ngrams = (
        chunk[start : start + size]
        for chunk in padded
        for size in range(2, 6)
        for start in range(len(chunk) - size + 1)
    )
    return Counter([*((word,) for word in words), *pairwise(words)]), Counter(ngrams)


def compute_expected_tfidf(text):
    document_counts = Counter(ngram for other in TEXTS for group in count_ngrams(other) for ngram in group)
    vector = {}
    for group in count_ngrams(text):
        values = {
            ngram: (1 + math.log(count)) * (1 + math.log((1 + len(TEXTS)) / (1 + document_counts[ngram])))
            for ngram, count in group.items()
        }
        vector |= {ngram: values[ngram] / math.hypot(*values.values()) for ngram in group if document_counts[ngram]}
    return vector


@pytest.mark.parametrize("units", ["subwords", "characters", "words"])
def test_features_equal_tfidf_of_strings_for_any_tokenization(units):
    linear, extract_features = fit_module(TEXTS, [0, 1, 0, 1, 0], units)
    (rows, columns, values), _ = extract_features(TEXTS + QUERIES)
    matrix = torch.zeros(len(TEXTS + QUERIES), linear.feature_count).index_put((rows, columns), values)
    vectors = list(map(compute_expected_tfidf, TEXTS + QUERIES))
    expected = [
        [sum(value * other.get(ngram, 0) for ngram, value in vector.items()) for other in vectors] for vector in vectors
    ]
    torch.testing.assert_close(matrix @ matrix.T, torch.tensor(expected))


def test_unseen_word_is_scored_by_character_ngrams():
    linear, extract_features = fit_module(["pointless", "joyful"] * 10, [0, 1] * 10)
    for scores in linear(*extract_features(["pointless", "aimless", "zzz", "joyfully", "joyful"])):
        log_odds = scores.diff()[:, 0].tolist()
        assert log_odds == sorted(set(log_odds))
        assert log_odds[2] == pytest.approx(0, abs=0.1)


def test_feature_limit_keeps_most_frequent_ngrams(monkeypatch):
    all_counts = fit_module(TEXTS, [0, 1, 0, 1, 0])[0].document_counts
    monkeypatch.setattr(linear_fitting, "_MAX_TABLE_CELLS", 40)
    kept_counts = fit_module(TEXTS, [0, 1, 0, 1, 0])[0].document_counts
    assert sorted(kept_counts.tolist()) == sorted(all_counts.tolist())[-20:]


def test_token_counts_omit_tokens_of_single_text():
    linear, _ = fit_module(["red cat", "red dog", "top secret"], [0, 0, 1], "words")
    assert linear.frequent_token_counts.sum(1).tolist() == [2, 0]

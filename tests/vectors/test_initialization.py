import numpy as np
import pytest

import s2s_hub
from s2s_hub import WordVectors
from support.synthetic_data import TINY_SETTINGS, WORDS, generate_reversed_words, write_pairs

TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 6)).round(3)


@pytest.fixture
def vectors_path(tmp_path):
    rows = [*zip(WORDS[:-2], TABLE, strict=False), ("kitten", TABLE[0])]
    (tmp_path / "vectors.txt").write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in rows))
    return tmp_path / "vectors.txt"


def compute_cosines(vectors):
    unit_vectors = np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit_vectors @ unit_vectors.T


@pytest.mark.parametrize("frozen", [True, False])
def test_embeddings_start_from_vectors_and_frozen_rows_stay_fixed(cli, vectors_path, tmp_path, captured_logs, frozen):
    corpus, settings = (
        write_pairs(tmp_path / "a.tsv", generate_reversed_words(200, 0)),
        {"vectors": str(vectors_path), "freeze_vectors": frozen},
    )
    settings |= {"source_units": "words", "target_units": "words"}
    model_directory = s2s_hub.train(
        "normalization", corpus, output=tmp_path / "m", max_steps=20, settings=TINY_SETTINGS | settings
    ).output
    assert "Vectors cover 10 of the 12 words" in captured_logs.text
    assert str(tmp_path) not in (model_directory / "training.json").read_text()
    assert cli("vectors", model_directory, "--output", tmp_path / "learned.vec")[0] == 0
    learned = WordVectors.load(tmp_path / "learned.vec")
    assert (tmp_path / "learned.vec").read_text().startswith(f"{len(learned)} 32\n")
    assert frozen == np.allclose(
        compute_cosines([learned[word] for word in WORDS[:-2]]), compute_cosines(TABLE[:-2]), atol=1e-4
    )
    np.testing.assert_allclose(learned["large"], s2s_hub.word_vectors(model_directory)["large"], rtol=1e-5)
    assert "exists already" in cli("vectors", model_directory, "--output", vectors_path)[2]


def test_classifier_generalizes_to_unseen_word_through_vectors(vectors_path, tmp_path):
    rows = [
        (f"{first} {second}", "feline" if "cat" in (first, second) else "other") for first in WORDS for second in WORDS
    ]
    settings = {
        "vectors": str(vectors_path),
        "freeze_vectors": True,
        "hidden_size": 16,
        "learning_rate": 0.01,
        "word_dropout": 0,
        "dropout": 0,
        "adversarial": 0,
    }
    s2s_hub.train(
        "classification",
        write_pairs(tmp_path / "a.tsv", rows),
        output=tmp_path / "m",
        max_steps=80,
        settings=settings | {"naive_bayes": False},
    )
    assert s2s_hub.pipeline(tmp_path / "m")(["red kitten", "red dog"]) == ["feline", "other"]

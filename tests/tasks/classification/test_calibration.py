import random

import numpy as np
import pytest

import s2s_hub
from support.reviews import CUES, generate_reviews
from support.synthetic_data import write_pairs


def test_confidence_matches_accuracy_under_label_noise(tmp_path):
    rng = random.Random(0)
    train_rows, valid_rows, test_rows = (
        [
            (text, label if rng.random() < 0.6 else rng.choice(list(CUES)))
            for text, label in generate_reviews(count, seed)
        ]
        for seed, count in enumerate([200, 600, 1000])
    )
    train, valid = write_pairs(tmp_path / "train.tsv", train_rows), write_pairs(tmp_path / "valid.tsv", valid_rows)
    s2s_hub.train(
        "classification", train, valid=valid, output=tmp_path / "m", max_steps=10, settings={"hidden_size": 8}
    )
    predictions = [best for best, *_ in s2s_hub.pipeline(tmp_path / "m").predict([text for text, _ in test_rows])]
    accuracy = np.mean([best.output == label for best, (_, label) in zip(predictions, test_rows, strict=True)])
    assert 0.6 < accuracy < 0.8
    assert np.mean([best.confidence for best in predictions]) == pytest.approx(accuracy, abs=0.05)


def test_confidence_is_low_for_text_unlike_training_data(classifier_directory):
    pipe = s2s_hub.pipeline(classifier_directory)
    on_topic = pipe.predict([text for text, _ in generate_reviews(50, 3)])
    off_topic = pipe.predict(["When does the next train leave?", "qwzx", "今天天气很好", "?", " "])
    assert min(best.confidence for best, *_ in on_topic) > 0.7
    assert max(best.confidence for best, *_ in off_topic) < 0.05


def test_confidence_does_not_depend_on_batch(classifier_directory):
    pipe, texts = (
        s2s_hub.pipeline(classifier_directory),
        ["red cat wonderful", "a", "dreadful dog runs far away, twice"],
    )
    expected = [pipe.predict(text)[0][0].confidence for text in texts]
    assert [best.confidence for best, *_ in pipe.predict(texts)] == pytest.approx(expected, abs=1e-5)

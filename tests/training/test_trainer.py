"""Refitting on held-out rows, tiny corpora and the limit on epochs."""

import json
import random

import pytest

import s2s_hub
from s2s_hub import TrainerCallback
from support.synthetic_data import WORDS, generate_reversed_words, generate_spelled_digits

SETTINGS = {"hidden_size": 32, "encoder_layers": 1, "decoder_layers": 1, "dropout": 0, "learning_rate": 0.01}
PHRASES = [("Good morning", "Bonjour"), ("Thank you very much", "Merci beaucoup"), ("See you soon", "À bientôt")]


class StopAtStep(TrainerCallback):
    def __init__(self, step):
        self.step = step

    def should_stop(self, state):
        return state.global_step + 1 == self.step


def read_summary(result):
    return json.loads((result.output / "training.json").read_text())


def read_validation_predictions(result):
    return list(map(json.loads, (result.output / "local" / "valid_predictions.jsonl").read_text().splitlines()))


def generate_arbitrary_pairs():
    """No rule relates the sides, so a model knows a row only if it was trained on it."""
    rng = random.Random(0)
    return [
        (f"{first} {second}", target)
        for first in WORDS[:5]
        for second, target in zip(WORDS, rng.sample(WORDS, 12), strict=True)
    ]


def train_arbitrary_pairs(output, settings=(), **arguments):
    settings = SETTINGS | {"batch_tokens": 1000} | dict(settings)
    return s2s_hub.train("summarization", generate_arbitrary_pairs(), output=output, settings=settings, **arguments)


def test_held_out_rows_are_learned_but_scored_before_that(tmp_path):
    result = train_arbitrary_pairs(tmp_path, max_steps=200)
    rows, summary = read_validation_predictions(result), read_summary(result)
    assert (len(rows), result.steps, summary["refitted"], summary["scored_on_training_rows"]) == (3, 200, True, False)
    assert sum(row["prediction"] == row["target"] for row in rows) <= 1
    assert result.scores["rouge1"] < 50
    assert s2s_hub.pipeline(result.output)([row["source"] for row in rows]) == [row["target"] for row in rows]


def test_run_resumes_to_same_weights_around_refit_phase(tmp_path):
    expected = train_arbitrary_pairs(tmp_path / "uninterrupted", max_steps=40)
    for step in (33, 34, 38):
        assert train_arbitrary_pairs(
            tmp_path / "m", max_steps=40, resume=True, callbacks=[StopAtStep(step)]
        ).interrupted
    actual = train_arbitrary_pairs(tmp_path / "m", max_steps=40, resume=True)
    assert read_summary(actual)["refitted"] and actual.scores == expected.scores
    assert (actual.output / "model.safetensors").read_bytes() == (expected.output / "model.safetensors").read_bytes()


@pytest.mark.parametrize("arguments", [{"settings": {"refit": False}}, {"valid": PHRASES}])
def test_validation_rows_are_not_trained_on_if_given_or_refit_is_off(tmp_path, arguments):
    assert not read_summary(train_arbitrary_pairs(tmp_path, max_steps=40, **arguments))["refitted"]


def test_time_budget_ends_at_max_epochs(tmp_path, monkeypatch):
    monkeypatch.setattr("s2s_hub.training.lr_scheduler.ScheduleFactory.MIN_STEP_LIMIT", 1)
    result = train_arbitrary_pairs(tmp_path, {"max_epochs": 20, "refit": False}, max_minutes=600)
    last_record = json.loads((tmp_path / "history.json").read_text())[-1]
    assert (last_record["epoch"], result.interrupted) == (20, False)
    assert last_record["learning_rate"] < 0.001


@pytest.mark.parametrize("task", ["translation", "g2p", "classification"])
def test_tiny_corpus_is_memorized_with_default_settings(tmp_path, captured_logs, task):
    result = s2s_hub.train(task, PHRASES, output=tmp_path)
    sources, targets = map(list, zip(*PHRASES, strict=True))
    assert s2s_hub.pipeline(tmp_path)(sources) == targets
    assert result.steps <= 300
    assert "On 3 training rows" in captured_logs.text
    assert read_summary(result)["scored_on_training_rows"]


def test_fine_tuning_reports_forgetting(tmp_path, translation_model_directory, captured_logs):
    pairs = generate_spelled_digits(100, 0)
    arguments = {"max_steps": 30, "settings": {"learning_rate": 0.02}}
    result = s2s_hub.train(
        "translation", pairs, output=tmp_path / "a", from_model=translation_model_directory, **arguments
    )
    forgetting = read_summary(result)["forgetting"]
    assert forgetting["before"]["bleu"] > 90 > 50 > forgetting["after"]["bleu"]
    assert "has forgotten" in captured_logs.text

    (result.output / "local" / "valid.jsonl").unlink()
    result = s2s_hub.train("translation", pairs, output=tmp_path / "b", from_model=result.output, max_steps=1)
    assert "forgetting" not in read_summary(result)
    assert "Forgetting is not measured: the base model has no local/valid.jsonl" in captured_logs.text


def test_base_model_is_saved_unchanged_if_no_step_improves_on_it(tmp_path, translation_model_directory):
    arguments = {"max_steps": 20, "settings": {"learning_rate": 0.3, "batch_tokens": 5000, "copy_examples": 0}}
    pairs = generate_reversed_words(60, 0)
    result = s2s_hub.train("translation", pairs, output=tmp_path, from_model=translation_model_directory, **arguments)
    assert (result.steps, read_summary(result)["kept_step"], read_summary(result)["refitted"]) == (17, 0, False)

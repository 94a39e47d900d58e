"""The built-in tasks pass the checks that plugins are offered."""

import pytest
from datasets import Dataset

from s2s_g2p import GraphemeToPhoneme
from s2s_hub import Prediction, testing
from s2s_hub.tasks import registry
from s2s_translation import Translation
from support.images import draw_photos, save_cnn, write_captions
from support.reviews import generate_reviews
from support.series import SMALL, generate_seasonal_series
from support.synthetic_data import TINY_SETTINGS, generate_pronunciations, generate_reversed_words, write_pairs


class TestTranslation(testing.TaskChecks):
    task, settings = "translation", TINY_SETTINGS

    @classmethod
    def examples(cls, directory):
        return write_pairs(directory / "pairs.tsv", generate_reversed_words(100, 0))


class TestNormalization(TestTranslation):
    task = "normalization"


class TestPronunciation(TestTranslation):
    task = "g2p"


class TestInflection(testing.TaskChecks):
    task, settings = "inflection", TINY_SETTINGS | {"synthetic_rows": 100}

    @classmethod
    def examples(cls, directory):
        lemmas = [word for word, _ in generate_pronunciations(50, 0)]
        return write_pairs(
            directory / "forms.tsv",
            [(lemma, f"{lemma}{ending}") for lemma in lemmas for ending in ("s\tN;PL", "\tN;SG")],
        )


class TestSummarization(TestTranslation):
    task = "summarization"


class TestDialogue(testing.TaskChecks):
    task, settings = "dialogue", TINY_SETTINGS

    @classmethod
    def examples(cls, directory):
        return Dataset.from_list(
            [{"question": question, "answer": answer} for question, answer in generate_reversed_words(100, 0)]
        )


class TestCaptioning(testing.TaskChecks):
    task = "captioning"

    @classmethod
    def examples(cls, directory):
        cls.settings = TINY_SETTINGS | {"backbone": str(save_cnn(directory / "cnn"))}
        return write_captions(directory / "captions.txt", draw_photos(directory, 60, seed=0))


class TestGeneration(testing.TaskChecks):
    task, settings, options = "generation", TINY_SETTINGS | {"max_new_tokens": 10}, {"do_sample": False}

    @classmethod
    def examples(cls, directory):
        return write_pairs(directory / "text.txt", generate_reversed_words(200, 0))


class TestClassification(testing.TaskChecks):
    task, settings = "classification", TINY_SETTINGS

    @classmethod
    def examples(cls, directory):
        return write_pairs(directory / "labels.tsv", generate_reviews(100, 0))


class TestForecasting(testing.TaskChecks):
    task, settings = "forecasting", SMALL

    @classmethod
    def examples(cls, directory):
        generate_seasonal_series(100).to_csv(directory / "series.csv", index=False)
        return directory / "series.csv"


def test_every_built_in_task_is_checked():
    checked_names = {value.task for value in globals().values() if isinstance(value, type) and hasattr(value, "task")}
    assert checked_names == {
        plugin.name for plugin in registry.list_plugins("task") if plugin.distribution == "s2s-hub"
    }


def test_checks_fail_for_leaking_hold_out(monkeypatch, tmp_path):
    monkeypatch.setattr(GraphemeToPhoneme, "hold_out", lambda self, corpus, recipe, seed: (corpus, corpus))
    with pytest.raises(AssertionError, match="Both splits"):
        TestPronunciation().test_hold_out_shares_no_source_between_splits(TestPronunciation.examples(tmp_path))


@pytest.mark.parametrize("scores", [[0.0], [None, None], [-2.0, -1.0]])
def test_checks_fail_for_short_unscored_or_unsorted_n_best(monkeypatch, translation_model_directory, scores):
    n_best = [Prediction(str(index), score) for index, score in enumerate(scores)]
    monkeypatch.setattr(Translation, "predict", lambda *arguments, **options: [n_best])
    with pytest.raises(AssertionError, match="scores"):
        TestTranslation().test_n_best_is_sorted_by_score(translation_model_directory, ["cat dog."])


def test_checks_fail_for_missing_alignment(monkeypatch, translation_model_directory):
    monkeypatch.setattr(Translation, "align", lambda *arguments: [])
    with pytest.raises(AssertionError, match="no attention map"):
        TestTranslation().test_alignment_has_weights_for_each_output_piece(translation_model_directory)

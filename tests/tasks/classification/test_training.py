import pytest

import s2s_hub
from s2s_hub import UserError
from support.paths import SAVED_DIRECTORY
from support.reviews import CUES, generate_reviews
from support.synthetic_data import write_pairs


def generate_new_label_rows(count, seed):
    return [(text.replace(CUES[label], "invoice"), "billing") for text, label in generate_reviews(count, seed)]


def test_fine_tuning_adds_label_and_keeps_earlier_labels(classifier_directory, tmp_path):
    corpus = write_pairs(tmp_path / "a.tsv", [("text", "label"), *generate_new_label_rows(60, 4)])
    s2s_hub.train("classification", corpus, output=tmp_path / "m", from_model=classifier_directory, max_steps=40)
    pipe = s2s_hub.pipeline(tmp_path / "m")
    assert list(pipe.model.config.id2label.values()) == [*sorted(CUES), "billing"]
    texts, labels = zip(*generate_reviews(100, 5), *generate_new_label_rows(20, 6), strict=True)
    assert pipe(texts) == list(labels)
    assert min(best.confidence for best, *_ in pipe.predict(texts)) > 0.5


def test_format_1_model_is_fine_tuned_only_on_its_own_labels(tmp_path):
    options = {"output": tmp_path / "m", "from_model": SAVED_DIRECTORY / "classifier-1", "max_steps": 2}
    rows = [("text", "label"), *generate_reviews(60, 4)]
    with pytest.raises(UserError, match=r"lacks 1 label \('billing'\).*Train a new model"):
        s2s_hub.train("classification", write_pairs(tmp_path / "a.tsv", [*rows, ("invoice", "billing")]), **options)
    s2s_hub.train("classification", write_pairs(tmp_path / "a.tsv", rows), **options)
    assert s2s_hub.pipeline(tmp_path / "m")("dreadful cat") == "007"


def test_held_out_rows_are_learned_after_scoring(tmp_path):
    rows = [(chr(0x4E00 + index) * 3, str(index % 20)) for index in range(60)]
    corpus = write_pairs(tmp_path / "a.tsv", [("text", "label"), *rows])
    result = s2s_hub.train("classification", corpus, output=tmp_path / "m", max_steps=2, settings={"hidden_size": 8})
    assert result.scores["accuracy"] < 50
    assert s2s_hub.evaluate(result.output, corpus)["accuracy"] == 100


def test_labels_that_differ_in_case_can_stay_distinct(tmp_path):
    rows = [("text", "label"), ("c major", "CM7"), ("c minor", "Cm7"), ("bright c", "CM7"), ("dark c", "Cm7")]
    corpus, settings = write_pairs(tmp_path / "a.tsv", rows), {"merge_labels": "none", "hidden_size": 8}
    s2s_hub.train("classification", corpus, output=tmp_path / "m", max_steps=2, settings=settings)
    test = write_pairs(tmp_path / "b.tsv", [*rows[:4], ("dark c", "CM7")])
    assert s2s_hub.evaluate(tmp_path / "m", test)["accuracy"] == 75

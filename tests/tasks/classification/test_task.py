import json
import random
from collections import Counter

import pytest
import transformers

import s2s_hub
from s2s_hub import UserError
from s2s_hub.tasks import registry
from support.paths import SAVED_DIRECTORY
from support.reviews import CUES, generate_reviews
from support.synthetic_data import WORDS, write_pairs

TASK = registry.load_task("classification")


SAVED_MODEL_DIRECTORY = SAVED_DIRECTORY / "classifier-1"


def test_evaluate_reports_confusion_matrix_and_unknown_labels(cli, classifier_directory, tmp_path, captured_logs):
    rows = [*generate_reviews(200, 1), ("wonderful cat", "007"), ("wonderful dog", "unheard of")]
    scores = json.loads(
        cli("evaluate", classifier_directory, "--test", write_pairs(tmp_path / "a.tsv", rows), "--json")[1]
    )
    assert "lacks 1 label ('unheard of'), in 1 row" in captured_logs.text
    outputs = s2s_hub.pipeline(classifier_directory)([text for text, _ in rows])
    expected = Counter(f"{label} → {output}" for (_, label), output in zip(rows, outputs, strict=True))
    cells = {key.removeprefix("confusion: "): count for key, count in scores.items() if "→" in key}
    assert len(cells) == 16 and Counter(cells) == expected
    assert cells["007 → praise 👍"] and cells["unheard of → praise 👍"]
    correct_counts = [cells[f"{label} → {label}"] for label in CUES]
    assert scores["accuracy"] == pytest.approx(100 * sum(correct_counts) / 202, abs=1e-3)
    assert all(
        correct_count >= 0.85 * sum(label == item for _, item in rows)
        for correct_count, label in zip(correct_counts, CUES, strict=True)
    )


def test_evaluate_refuses_file_with_only_unknown_labels(classifier_directory, tmp_path):
    test = write_pairs(tmp_path / "a.tsv", [("text", "label"), ("red cat", "0"), ("red dog", "1")])
    with pytest.raises(UserError, match=r"has 2 labels \('0', '1'\), and the model has only 3 labels"):
        s2s_hub.evaluate(classifier_directory, test)


@pytest.mark.parametrize("option", ["horizon", "num_beams", "nonsense"])
def test_pipeline_refuses_options_of_other_tasks(classifier_directory, option):
    with pytest.raises(UserError, match=option):
        s2s_hub.pipeline(classifier_directory)("red cat", **{option: 2})


def test_predict_handles_unknown_words_and_blank_input(classifier_directory):
    assert s2s_hub.pipeline(classifier_directory)(["The zebra was DREADFUL 🙂", "peculiarly", " "]) == [
        "007",
        "rare, <b>",
        "",
    ]


def test_network_learns_word_order(tmp_path):
    rng = random.Random(0)
    texts = [rng.sample(["cat", "dog"], 2) for _ in range(400)]
    rows = [(f"{first} {' '.join(rng.choices(WORDS[2:], k=3))} {last}", first) for first, last in texts]
    settings = {"hidden_size": 16, "learning_rate": 0.01}
    result = s2s_hub.train(
        "classification", write_pairs(tmp_path / "a.tsv", rows), output=tmp_path / "m", max_steps=150, settings=settings
    )
    assert result.scores["accuracy"] > 90


def test_cli_and_transformers_pipeline_give_equal_probabilities(cli, classifier_directory):
    texts = ["red cat wonderful", "dreadful", "a long and peculiar text about nothing"]
    actual = [
        json.loads(line)["probabilities"]
        for line in cli("predict", classifier_directory, *texts, "--json")[1].splitlines()
    ]
    stock = transformers.pipeline("text-classification", str(classifier_directory), top_k=None)(texts, batch_size=3)
    for probabilities, expected in zip(actual, stock, strict=True):
        assert probabilities == pytest.approx({item["label"]: item["score"] for item in expected}, abs=1e-5)
        assert sum(probabilities.values()) == pytest.approx(1)


def test_export_gives_equal_probabilities_and_confidences(classifier_directory, tmp_path):
    pytest.importorskip("onnxruntime", reason="It has no build for this Python.")
    texts = [text for text, _ in generate_reviews(20, 2)] + ["a", "?", "今天 zebra, " * 50]
    pipes = (s2s_hub.pipeline(item) for item in (classifier_directory, s2s_hub.export(classifier_directory, tmp_path)))
    expected, actual = (
        [value for (best,) in pipe.predict(texts) for value in (best.score, best.confidence)] for pipe in pipes
    )
    assert actual == pytest.approx(expected, abs=1e-4)
    assert s2s_hub.pipeline(tmp_path).predict("?")[0][0].confidence < 0.05  # A batch with no word and no known n-gram.
    assert s2s_hub.pipeline(classifier_directory, int8=True)(texts[:20]) == s2s_hub.pipeline(classifier_directory)(
        texts[:20]
    )


def test_align_gives_largest_weight_to_cue_word(classifier_directory):
    pipe, text = s2s_hub.pipeline(classifier_directory), "red cat dreadful dog runs"
    (alignment,) = TASK.align(pipe.model, pipe.processor, text, pipe.predict(text)[0][0])
    assert max(zip(alignment.weights[0], alignment.inputs, strict=True))[1] == "dreadful"


def test_train_refuses_single_label(tmp_path):
    with pytest.raises(UserError, match="Two labels are needed"):
        s2s_hub.train(
            "classification", write_pairs(tmp_path / "a.tsv", [(word, "x") for word in WORDS]), output=tmp_path / "m"
        )


def test_format_1_model_gives_saved_probabilities():
    expected = json.loads((SAVED_MODEL_DIRECTORY / "expected.json").read_text())
    best = s2s_hub.pipeline(SAVED_MODEL_DIRECTORY).predict("dreadful cat")[0][0]
    assert best.details["probabilities"] == pytest.approx(expected, abs=1e-4)
    assert best.confidence == best.score


def test_breakdown_merges_equivalent_labels():
    cells = TASK.breakdown(["yes", "no", "no"], ["Yes.", "NO", "Yes."])
    expected = {"yes → yes": 1, "yes → no": 1, "no → yes": 0, "no → no": 1}
    assert cells == {f"confusion: {cell}": count for cell, count in expected.items()}

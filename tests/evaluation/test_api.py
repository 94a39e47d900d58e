import csv
import json

import pytest

import s2s_hub
from s2s_hub import UserError
from support.paths import SAVED_DIRECTORY
from support.synthetic_data import write_pairs

# The model reverses words, so its output is the second row's target and the third's, but not the fourth's.
PAIRS = [
    ("red cat runs.", "cat runs red."),
    ("red cat runs.", "runs cat red."),
    ("blue dog sees.", "sees dog blue."),
    ("red dog runs.", "runs fish red."),
]
CLASSIFIER = SAVED_DIRECTORY / "classifier-1"


@pytest.fixture(scope="module")
def pipe(translation_model_directory):
    return s2s_hub.pipeline(translation_model_directory)


@pytest.fixture
def test_file(tmp_path):
    return write_pairs(tmp_path / "test.tsv", PAIRS)


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_any_reference_of_a_source_is_correct(pipe, test_file):
    scores = s2s_hub.evaluate(pipe, test_file)
    per_row = s2s_hub.evaluate(pipe, test_file, per_row=True)
    assert (scores["exact_match"], per_row["exact_match"]) == (pytest.approx(200 / 3), 50)
    assert scores["loss"] == per_row["loss"]


def test_metrics_replace_those_of_the_task(pipe, test_file):
    scores = s2s_hub.evaluate(pipe, test_file, metrics=["cer", "per"])
    assert list(scores) == ["cer", "per", "loss", "perplexity"]
    assert (scores["cer"], scores["per"]) == pytest.approx((100 * 4 / 41, 100 * 1 / 9))


def test_command_writes_predictions_and_prints_intervals(cli, translation_model_directory, test_file, tmp_path):
    status, output, _ = cli(
        "evaluate", translation_model_directory, "--test", test_file, "--predictions", tmp_path / "out.csv"
    )
    assert status == 0
    assert "exact_match   66.67  95% interval 0.00 to 100.00" in output
    rows = [
        (row["row"], row["reference"], row["correct"].lower(), row["errors"])
        for row in read_table(tmp_path / "out.csv")
    ]
    assert rows == [
        ("1", "cat runs red. | runs cat red.", "true", ""),
        ("3", "sees dog blue.", "true", ""),
        ("4", "runs fish red.", "false", "runs [-fish-]{+dog+} red."),
    ]


def test_predictions_never_replace_the_test_file(pipe, test_file):
    content = test_file.read_bytes()
    with pytest.raises(UserError, match=r"test\.tsv"):
        s2s_hub.evaluate(pipe, test_file, predictions=test_file)
    assert test_file.read_bytes() == content


def test_models_are_compared_with_a_paired_interval(pipe, test_file, tmp_path):
    models = {"first": pipe, "same": pipe, "other": SAVED_DIRECTORY / "seq2seq-1"}
    comparison = s2s_hub.evaluate(models, test_file, predictions=tmp_path / "out.csv")
    assert comparison["first"] == s2s_hub.evaluate(pipe, test_file)
    assert comparison.differences["same"]["chrf"] == (0, 0)
    assert comparison.differences["other"]["chrf"][1] < 0
    assert str(comparison).split()[:3] == list(models)
    assert read_table(tmp_path / "out.csv")[0]["prediction (same)"] == "runs cat red."


def test_command_compares_models_as_json(cli, translation_model_directory, test_file):
    models = [translation_model_directory, SAVED_DIRECTORY / "seq2seq-1"]
    records = json.loads(cli("evaluate", *models, "--test", test_file, "--json", "--intervals")[1])
    first, second = (records[str(model)] for model in models)
    assert first["chrf_low"] < first["chrf"] <= first["chrf_high"]
    assert second["chrf_difference_low"] <= second["chrf"] - first["chrf"] <= second["chrf_difference_high"]


def test_abstentions_are_counted_and_labels_are_not_merged():
    pipe = s2s_hub.pipeline(CLASSIFIER)
    certain, uncertain = sorted(pipe.predict(["a dreadful cat", "cat"]), key=lambda best: -best[0].confidence)
    texts = ["a dreadful cat", "a dreadful cat", "cat"]
    threshold = (certain[0].confidence + uncertain[0].confidence) / 2
    labels = [certain[0].output, next(label for label in pipe("cat", n_best=3) if label != certain[0].output), "007"]
    scores = s2s_hub.evaluate(pipe, list(zip(texts, labels, strict=True)), min_confidence=threshold)
    assert scores["answered"] == pytest.approx(200 / 3)
    assert scores["accuracy_when_answered"] == 50
    assert scores["calibration_error"] == pytest.approx(abs(certain[0].confidence - 0.5), abs=1e-4)


def test_header_row_is_honoured(pipe, tmp_path):
    path = write_pairs(tmp_path / "test.tsv", PAIRS[2:])
    assert [s2s_hub.evaluate(pipe, path, header_row=row)["exact_match"] for row in (0, 1)] == [50, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nonsense": 1}, "nonsense"),
        ({"n_best": 3}, "no option n_best"),
        ({"metrics": ["blue"]}, "Did you mean 'bleu'"),
        ({"metrics": []}, "empty"),
        ({"device": "cpu"}, "already loaded"),
        ({"predictions": "missing/out.csv"}, "existing directory"),
    ],
)
def test_unsupported_option_is_refused(pipe, test_file, options, message):
    with pytest.raises(UserError, match=message):
        s2s_hub.evaluate(pipe, test_file, **options)


def test_models_of_different_kinds_are_not_compared(pipe, test_file):
    with pytest.raises(UserError, match="Evaluate each alone"):
        s2s_hub.evaluate([pipe, CLASSIFIER], test_file)


def test_task_without_row_scores_honours_or_refuses_options(tmp_path):
    pipe, path = s2s_hub.pipeline(SAVED_DIRECTORY / "lm-1"), tmp_path / "test.txt"
    path.write_text("a..b..c\n" * 20)
    assert list(s2s_hub.evaluate(pipe, path, metrics="bits_per_char")) == ["bits_per_char"]
    for options in ({"num_beams": 2}, {"metrics": "bleu"}, {"predictions": tmp_path / "out.csv"}):
        with pytest.raises(UserError, match=r"has no (option num_beams|metric 'bleu'|--predictions)"):
            s2s_hub.evaluate(pipe, path, **options)

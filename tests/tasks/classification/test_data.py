from collections import Counter

import pytest
from datasets import ClassLabel, Dataset

from s2s_hub import DataSource
from s2s_hub.tasks import registry
from support.synthetic_data import write_pairs

TASK = registry.load_task("classification")


def test_hold_out_is_stratified_by_label(tmp_path):
    rows = [(f"text {index}", label) for index, label in enumerate(["a"] * 200 + ["b"] * 30 + ["c"] * 3 + ["d"])]
    train, valid = TASK.hold_out(TASK.read(DataSource(write_pairs(tmp_path / "a.tsv", rows))), TASK.recipe_class(), 0)
    assert Counter(valid.rows["target"][:]) == {"a": 20, "b": 3, "c": 1}
    assert len(train.rows) == 210


ROWS = [("so good", "Yes"), ("so bad", "No"), ("fine stuff", "Yes"), ("poor stuff", "No"), ("great", "Yes")]


@pytest.mark.parametrize(
    "rows",
    [
        [row[::-1] for row in ROWS],
        [("Sentiment", "Review"), *(row[::-1] for row in ROWS)],
        [("text", "verdict"), *ROWS],
        [*ROWS[:4], ("great", "YES")],
    ],
)
def test_read_detects_columns_header_and_label_spellings(tmp_path, rows):
    actual = TASK.read(DataSource(write_pairs(tmp_path / "a.tsv", rows))).rows
    assert list(zip(actual["source"][:], actual["target"][:], strict=True)) == ROWS


def test_read_uses_class_label_names():
    rows = Dataset.from_dict({"text": ["a", "b"], "label": [1, 0]}).cast_column(
        "label", ClassLabel(names=["no", "yes"])
    )
    assert TASK.read(DataSource(rows)).rows["target"][:] == ["yes", "no"]


@pytest.mark.parametrize(
    ("labels", "merge_labels", "expected"),
    [
        ("CM7 Cm7 CM7 Am", "all", "CM7 CM7 CM7 Am"),
        ("CM7 Cm7 CM7 Am", "none", "CM7 Cm7 CM7 Am"),
        ("1 0 1.0 0.0 -1 -1,00", "all", "1 0 1 0 -1 -1"),
        ("1 0 1.0 0.0", "text", "1 0 1.0 0.0"),
        ("007 7 1.1 1.10 1.000 1", "all", "007 7 1.1 1.10 1.000 1"),
    ],
)
def test_every_merge_of_labels_is_reported(tmp_path, captured_logs, labels, merge_labels, expected):
    path = write_pairs(tmp_path / "a.tsv", [("text", "label"), *(("some text", label) for label in labels.split())])
    assert TASK.read(DataSource(path, settings={"merge_labels": merge_labels})).rows["target"][:] == expected.split()
    assert ("Merged" in captured_logs.text) == (labels != expected)
    assert all(f"'{label}' (1 row)" in captured_logs.text for label in set(labels.split()) - set(expected.split()))

import numpy as np
import pandas as pd
import pytest

from s2s_hub import DataSource, UserError
from s2s_hub.data.options import DataOptions
from s2s_hub.data.readers.records import stream_records
from support.pairs import PAIRS, TASK, get_pairs

SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))
EQUIVALENT_DATA = {
    "pairs": lambda: PAIRS,
    "iterator": lambda: zip(SOURCES, TARGETS, strict=True),
    "array": lambda: np.array(PAIRS),
    "dicts": lambda: [
        {"target": target, "source": source, "id": index} for index, (source, target) in enumerate(PAIRS)
    ],
    "frame": lambda: pd.DataFrame({"en": SOURCES, "fr": TARGETS}, index=[9, 2, 5, 0]),
    "unnamed frame": lambda: pd.DataFrame(PAIRS),
    "indexed frame": lambda: pd.DataFrame({"en": SOURCES, "fr": TARGETS}).set_index("en"),
    "nested frame": lambda: pd.DataFrame({"translation": [{"en": source, "fr": target} for source, target in PAIRS]}),
}


def read_data(data):
    return get_pairs(TASK.read(DataOptions("train", data, None, None, None, "utf-8", None).open()[0]))


@pytest.mark.parametrize("kind", EQUIVALENT_DATA)
def test_equivalent_data_gives_equal_pairs(kind):
    assert read_data(EQUIVALENT_DATA[kind]()) == PAIRS


def test_pairs_have_no_header_and_may_count():
    assert read_data([("source", "target"), ("en", "fr")]) == [("source", "target"), ("en", "fr")]
    assert read_data([(1, "I"), (2, "II"), (3, "III")]) == [("1", "I"), ("2", "II"), ("3", "III")]


def test_missing_values_are_skipped_and_reported(captured_logs):
    frame = pd.DataFrame({"text": ["a", None, "c", "d"], "label": pd.array([1, 0, None, 0], "Int64")})
    assert read_data(frame) == [("a", "1"), ("d", "0")]
    assert "Left out of the DataFrame: 1 row with an empty target (row 3)" in captured_logs.text


def test_records_keep_their_lists():
    frame = pd.DataFrame({"messages": [np.array(["Hi", "Hello"])]})
    assert stream_records(DataSource(frame)).first == {"messages": ["Hi", "Hello"]}


@pytest.mark.parametrize(
    ("data", "message"),
    [({"a": "b"}, "not a dict"), (7, "not a int"), ([], "no examples"), (["a", "b"], "one column"), ([7], "row 1")],
)
def test_other_data_is_refused(data, message):
    with pytest.raises(UserError, match=message):
        read_data(data)

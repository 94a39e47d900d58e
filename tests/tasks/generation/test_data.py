import io

import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st

from s2s_generation.data import read_passages
from s2s_hub import DataSource


@given(st.lists(st.text("ab é", max_size=12).map(lambda line: line * 150), min_size=1, max_size=5))
def test_concatenated_passages_equal_the_text(lines):
    text = "x\n" + "\n".join(lines) + "\n"
    passages = read_passages(DataSource(io.StringIO(text.replace("\n", "\r\n")))).rows["target"][:]
    assert "".join(passages) == text and max(map(len, passages)) <= 1000


def test_table_column_is_read_as_text(tmp_path):
    (tmp_path / "a.csv").write_text('id,Text\n1,"One, two."\n2,Three\n')
    (tmp_path / "b.csv").write_text('Text\n"One, two."\nThree\n')
    for data in (tmp_path / "a.csv", Dataset.from_dict({"text": ["One, two.", "Three"]}), tmp_path / "b.csv"):
        assert read_passages(DataSource(data)).rows["target"][:] == ["One, two.\nThree\n"]


@pytest.mark.parametrize("content", ["Ada\nBen\nCy\n", "Well, Ada\nBen\nOh, Cy\n", "text\nOh, Ada\nOh, Ben\n"])
def test_single_column_loses_no_text(content):
    passages = read_passages(DataSource(io.StringIO(content), label="a.csv")).rows["target"][:]
    assert passages == [content.removeprefix("text\n")]


def test_row_with_unquoted_comma_is_reported_and_not_truncated(captured_logs):
    content = "id,text\n1,Hello there\n2,Well, that is all\n3,Good night\n4,\n5,Bye now\n"
    passages = read_passages(DataSource(io.StringIO(content), label="a.csv")).rows["target"][:]
    assert passages == ["Hello there\nGood night\nBye now\n"]
    assert "needs quotes (line 3)" in captured_logs.text and "no text (line 5)" in captured_logs.text

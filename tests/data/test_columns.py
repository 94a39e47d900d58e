import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from s2s_hub import ColumnNames, DataSource, UserError
from s2s_hub.data.pairs import iter_pairs
from s2s_hub.data.tables import Preview, preview_table
from support.pairs import TASK

NUMBERED = "1,one\n2,two\n3,three\n"


@pytest.mark.parametrize(
    "columns",
    [{"source_column": "B", "target_column": "a"}, {"source_column": "2", "target_column": 1}, {"source_column": "b"}],
)
def test_columns_are_selected_by_name_or_position(read_file, columns):
    assert read_file("a.csv", "a,b\nx,y\n", **columns)[-1] == ("y", "x")


def test_training_columns_determine_the_direction(read_file):
    assert read_file("a.csv", "fr,en\nchat,cat\n", trained_on=["en", "fr"]) == [("cat", "chat")]


def test_id_is_indonesian_when_it_holds_text(read_file):
    assert read_file("a.csv", "id,en\nkucing,cat\nanjing,dog\n", header_row=1) == [("kucing", "cat"), ("anjing", "dog")]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("en,fr,de\na,b,c\n", {}, "'en', 'fr', 'de'.*--source-column"),
        ("1,a,b,c\n2,d,e,f\n", {}, "no header, and its first row is '1', 'a'"),
        ("a,0,b\nc,0,d\n", {}, "not clear which columns"),
        ("id,text\n" + NUMBERED, {}, "'id' of .* holds row numbers"),
        ("id,en,fr\n7,a,\n9,b,\n", {}, "holds row numbers"),
        (NUMBERED, {}, "holds row numbers.*--source-column 1"),
        ("en,fr\na,b\n", {"source_column": "eng"}, "no column 'eng'. Did you mean 'en'"),
        ("a,b\nc,d\n", {"source_column": 0}, "numbered from 1 to 2"),
        ("a,b\nc,d\n", {"source_column": 1, "target_column": 1}, "same column"),
    ],
)
def test_unclear_or_invalid_columns_are_refused(read_file, content, options, message):
    with pytest.raises(UserError, match=message):
        read_file("a.csv", content, **options)


@pytest.mark.parametrize(
    ("header", "options"),
    [("", {"source_column": 1}), ("", {"names": ColumnNames(numeric_source=True)}), ("before,after\n", {})],
)
def test_counting_numbers_are_data_when_declared(read_file, header, options):
    assert read_file("a.csv", header + NUMBERED, **options) == [("1", "one"), ("2", "two"), ("3", "three")]


@given(
    st.lists(st.integers(0, 10**6), min_size=3, max_size=30, unique=True),
    st.sampled_from(["{}", "{}.", "{}.0", "row_{}"]),
    st.integers(0, 2),
    st.sampled_from([None, "Nummer", "id"]),
)
def test_identifier_column_is_never_selected(numbers, pattern, position, name):
    pairs = [(f"the cat {'o' * index}h", f"le chat {'o' * index}h") for index in range(len(numbers))]
    rows = [
        [*pair[:position], pattern.format(number), *pair[position:]]
        for number, pair in zip(numbers, pairs, strict=True)
    ]
    header = [[*("Satz", "Phrase")[:position], name, *("Satz", "Phrase")[position:]]] if name else []
    source = DataSource(io.StringIO("\n".join(map("\t".join, header + rows))), header_row=len(header))
    assert list(iter_pairs(source)) == pairs


def test_preview_shows_the_reading_or_its_problem(create_source):
    source = create_source("a.csv", "Title\nid,fr,en\n1,chat,cat\n2,chien,dog\n", source_column="en")
    assert preview_table(source, TASK.columns, 1) == Preview(["id", "fr", "en"], 2, [["1", "chat", "cat"]], 2, 1)
    preview = preview_table(create_source("a.csv", "en,fr,de\na,b,c\n"), TASK.columns)
    assert (preview.header, preview.rows, preview.source_index) == (["en", "fr", "de"], [["a", "b", "c"]], None)
    assert "not clear which columns" in preview.problem
    assert "not utf-8" in preview_table(create_source("a.csv", b"\xe9,a")).problem

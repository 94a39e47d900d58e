import csv
import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from s2s_hub import DataSource, UserError
from s2s_hub.data.pairs import iter_pairs
from s2s_hub.data.tables import read_table
from support.pairs import TASK

SENTENCES = "Where is it?,Où est-ce ?\nI like tea.,J'aime le thé.\nThank you all.,Merci à tous.\n"
MESSAGES = "ham,See you at five\nspam,Win a prize now\nham,On my way home\nspam,Free entry today\n"
SERIES = "2021-01-01,100\n2021-02-0l,101\n2021-03-01,102\n2021-04-01,103\n"
SHORT_LABELED = "".join(f"{name},{'mf'[index % 2]}\n" for index, name in enumerate(["Al", "Bea", "Cy", "Di"]))
WORDS = "house,maison\ncat,chat\ndog,chien\ntree,arbre\n"


def find_header_row(content, **options):
    return read_table(DataSource(io.StringIO(content), label="a.csv", **options), TASK.columns).header_row


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("English,French\n" + SENTENCES, 1),
        ("Phrase list,March 2024\nEnglish,French\n" + SENTENCES, 2),
        ("Details,,Values\nid,source,target\n1,a,b\n2,c,d\n", 2),
        ("v1,v2\n" + MESSAGES, 1),
        ("Mood,Feedback\n" + MESSAGES, 1),
        ("Survey\n\nMood,Feedback\n" + MESSAGES, 3),
        ("Survey,March\nMood,Feedback\n" + MESSAGES, 2),
        ("2024-05-01,Exported by Kim.\nMood,Feedback\n" + MESSAGES, 2),
        ("Datum,Umsatz\n" + SERIES, 1),
        ("Exported,2024-05-01\nDate,Flow\n" + SERIES, 2),
        ("Station,4711\nDate,Flow\n" + SERIES, 2),
        ("Exported,2024-05-01\nDate,Flow\n1999-11-01,1234.5\n1999-12-01,\n2000-01-01,7\n", 2),
        (",mine,yours\n0,a,b\n1,c,d\n2,e,f\n", 1),
        ("Vorname,Geschlecht\n" + SHORT_LABELED * 5, 1),
        ("Wort,Umschrift\n" + "".join(f"{chr(0x430 + index)}а,{chr(97 + index)}a\n" for index in range(24)), 1),
        ("Phrase,Traduction\n" + "".join(f"say it {'o' * index}k,dis-le {'o' * index}k\n" for index in range(24)), 1),
        (SENTENCES, None),
        (MESSAGES, None),
        ("other,Call me back when you can.\n" + MESSAGES, None),
        ("hi,salut\n" + SENTENCES, None),
        ("word,mot\n" + WORDS, None),
        (WORDS + "before,after\n" + WORDS.upper(), None),
        (SERIES, None),
        ("Jan 2021,100\nFeb 2021,101\nMarch 2021,102\n", None),
        ("north,2021-01-01,28\nsouth,2021-01-01,27\nsouth,2021-01-02,20\n", None),
        (SERIES.replace("\n", "\nnot,measured\n", 1), None),
        ("Dr.,doctor\nSt.,street\n42,forty-two\n7,seven\n9,nine\n", None),
        ("11 January 2010,the eleventh\n1999 AD,ninety-nine\n3 May 2013,the third\n", None),
        ("12,twelve\nzero,nil\n7,seven\n31,thirty-one\n", None),
    ],
)
def test_header_row_is_detected(content, expected):
    assert find_header_row(content) == expected


@pytest.mark.parametrize(
    ("content", "row_number"), [("Vorname,Sex\n" + SHORT_LABELED, 1), ("big,small\nbefore,after\n" + WORDS, 2)]
)
def test_two_readings_are_refused_until_header_row_selects_one(content, row_number):
    with pytest.raises(UserError, match=f"the columns are '.*--header-row {row_number}.*first example.*--header-row 0"):
        find_header_row(content)
    rows = [tuple(line.split(",")) for line in content.splitlines()]
    for header_row in (0, row_number):
        assert list(iter_pairs(DataSource(io.StringIO(content), header_row=header_row))) == rows[header_row:]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("a.csv", "a,b\n\nc,d\n", "that line of .* is empty"), ("a.jsonl", '{"a": "b", "c": "d"}', "Drop --header-row")],
)
def test_header_row_that_cannot_apply_is_refused(read_file, name, content, message):
    with pytest.raises(UserError, match=message):
        read_file(name, content, header_row=2)


def test_titles_and_units_row_are_skipped_and_reported(captured_logs):
    table = read_table(DataSource(io.StringIO("River gauge\ndate,flow\nday,m3/s\n" + SERIES * 2)))
    assert table.header == ["date", "flow"] and [row.number for row in table.rows] == list(range(4, 12))
    assert "line 1 of" in captured_logs.text and "line 3 of" in captured_logs.text


def generate_word(rng, alphabet="abcdefghijklmnopqrstuvwxyz"):
    return "".join(rng.choices(alphabet, k=rng.randint(6, 9)))


def generate_sentence(rng):
    return " ".join(generate_word(rng) + rng.choice(["", "", ","]) for _ in range(rng.randint(3, 9))) + rng.choice("x.")


def generate_pairs(rng, kind, row_count):
    if kind == "sentences":
        return [(generate_sentence(rng), generate_sentence(rng)) for _ in range(row_count)]
    if kind == "labels":
        return [(generate_sentence(rng), ["yes", "no"][index % 2]) for index in range(row_count)]
    return [(generate_word(rng), generate_word(rng, "абвгдежзик")) for _ in range(row_count)]


@settings(max_examples=250)
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(["sentences", "labels", "words"]),
    row_count=st.sampled_from([4, 7, 30]),
    header=st.sampled_from([None, ("English", "French"), ("source_text", "Target"), ("Kolumna", "Wynik")]),
    index_name=st.sampled_from([None, "id", "", "No.", "Lp"]),
    titles=st.sampled_from([[], [["My phrases"]], [["My phrases"], []], [["# exported, 2024"]]]),
    separator=st.sampled_from(",;\t"),
    is_padded=st.booleans(),
)
def test_layout_never_changes_loses_or_swaps_examples(
    seed, kind, row_count, header, index_name, titles, separator, is_padded
):
    pairs = generate_pairs(random.Random(seed), kind, row_count)
    rows = [list(row) for row in ([header] if header else []) + pairs]
    if index_name is not None:
        rows = [
            [number, *row] for number, row in zip([index_name][: bool(header)] + list(range(1, 99)), rows, strict=False)
        ]
    rows = titles + rows
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows(row + [""] * (4 - len(row)) * is_padded for row in rows)
    actual = list(iter_pairs(DataSource(file, label="a.csv"), TASK.columns))
    # Unknown names above a few rows of their own type are the one case with no evidence either way.
    has_no_evidence = header == ("Kolumna", "Wynik") and index_name is None and kind != "labels" and row_count < 20
    assert actual == ([header, *pairs] if has_no_evidence else pairs)

import csv
import gzip
import io
import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from s2s_hub import ColumnNames, DataSource, UserError
from s2s_hub.data.pairs import iter_pairs
from support.pairs import PAIRS, TASK, get_pairs

TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
CSV = 'null,NA\n007,2020-01-02\n"Hello, you.",Salut; toi.\n1.50,None\n'
JSONL = "".join(json.dumps({"source": source, "target": target}) + "\n" for source, target in PAIRS)


EQUIVALENT_FILES = {
    "plain.tsv": TSV,
    "credits.txt": "\ufeff" + TSV.replace("\n", "\tCC-BY 2.0 (France) Attribution: x #1 (a) & #2 (b)\n"),
    "windows.TSV": TSV.replace("\n", "\r\n").rstrip(),
    "mac.tsv": TSV.replace("\n", "\r"),
    "blank [1].tsv": "\n" + TSV.replace("\n", "\n\t\n\n"),
    "packed.tsv.gz": gzip.compress(TSV.encode()),
    "languages.tsv": "English\tFrançais\n" + TSV,
    "aligned.txt": TSV.replace("\t", "    "),
    "bars.txt": TSV.replace("\t", " ||| "),
    "all-quoted.tsv": "".join(f'"{source}"\t"{target}"\n' for source, target in PAIRS),
    "plain.csv": CSV,
    "header.csv": " Before , AFTER\n" + CSV.replace('",', '" , '),
    "long-names.csv": "English words/sentences,French words/sentences\n" + CSV,
    "title.csv": "My phrases\nExported,2024-05-01\n\nsource_text,target_text\n" + CSV,
    "semicolons.csv": 'sep=;\nen;fr\nnull;NA\n007;2020-01-02\nHello, you.;"Salut; toi."\n1.50;None\n',
    "backwards.tsv": "target\tnote\tsource\n" + "".join(f"{target}\tok\t{source}\n" for source, target in PAIRS),
    "pandas.csv": ",eng,fra\n" + "".join(f"{index},{line}\n" for index, line in enumerate(CSV.splitlines())),
    "numbered.csv": "id,mine,yours\n" + "".join(f"{index},{line}\n" for index, line in enumerate(CSV.splitlines())),
    "padded.csv": "Phrases,,,\n,,,\nen,fr,,\n" + CSV.replace("\n", ",,\n"),
    "r-row-names.tsv": "en\tfr\n" + "".join(f"{index}\t{line}\n" for index, line in enumerate(TSV.splitlines(), 1)),
    "markdown.md": "| en | fr |\n| --- | :---: |\n" + "".join(f"| {source} | {target} |\n" for source, target in PAIRS),
    "plain.jsonl": JSONL,
    "json-in-disguise.txt": JSONL,
    "number.jsonl": JSONL.replace('"1.50"', "1.50").replace('"source": "007"', '"Source": "007"'),
    "nested.jsonl": "\n".join(json.dumps({"id": 1, "translation": {"en": s, "fr": t}}) for s, t in PAIRS),
    "array.json": json.dumps({"data": [{"input": s, "output": t} for s, t in PAIRS]}, indent=2),
    "lists.json": json.dumps(PAIRS),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_equivalent_files_give_equal_pairs(read_file, name):
    assert read_file(name, EQUIVALENT_FILES[name]) == PAIRS


def test_encoding_option_is_used(read_file):
    assert read_file("a.tsv", "été\tsummer\n".encode("utf-16"), encoding="utf-16") == [("été", "summer")]


def test_quotes_in_tsv_corpus_are_text(read_file):
    rows = [('"wait', "attends"), ("go", 'va"'), ('"No."', '"Non."'), ("a\u2028b\x85c", "d\re")]
    assert read_file("a.tsv", "".join(f"{source}\t{target}\n" for source, target in rows)) == rows
    assert read_file("b.tsv", 'Hi\tSalut\nGo\tVa\n"No."\t"Non."\n')[2] == ('"No."', '"Non."')


def test_spreadsheet_quotes_in_tsv_are_syntax(read_file):
    assert read_file("a.tsv", '"Say ""hi""."\t"Dis\nsalut."\nGo\tVa\n') == [('Say "hi".', "Dis\nsalut."), ("Go", "Va")]
    assert read_file("b.tsv", '"a\tb"\t"c"\n"d"\t"e"\n') == [("a\tb", "c"), ("d", "e")]


CELLS = st.text('ab é,;"| \n0', min_size=1, max_size=8).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), st.sampled_from(",;"))
def test_output_of_csv_writer_is_read_back(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("source", "target"), *rows])
    assert list(iter_pairs(DataSource(file, label="a.csv"))) == rows


@given(st.text('ab1\t,;"\n\r {}[]:#<>', max_size=40), st.sampled_from(["csv", "tsv", "jsonl", "dict", "po", "tmx"]))
def test_any_content_gives_pairs_or_an_error_that_names_the_file(content, extension):
    try:
        assert all(map(all, iter_pairs(DataSource(io.StringIO(content), label=f"a.{extension}"))))
    except UserError as error:
        assert f"a.{extension}" in str(error)


def test_skipped_rows_are_reported_with_line_and_reason(read_file, captured_logs):
    rows = read_file("a.csv", "source,target\na,b\n,c\nd,e\nHi, you,Salut\nf\ng,h\nsource,target\ni,j\n")
    assert rows == [("a", "b"), ("d", "e"), ("g", "h"), ("i", "j")]
    for expected in ("4 pairs", "header in line 1", "empty source (line 3)", "empty target (line 6)", "(line 5)"):
        assert expected in captured_logs.text
    assert "repeating the header (line 8)" in captured_logs.text


INVALID_FILES = [
    ("a.tsv", b"a\tb\ncaf\xe9\tc\n", {}, r"a\.tsv, line 2, is not utf-8.*--encoding"),
    ("a.tsv", "a\tb\n".encode("utf-16-le"), {}, "line 1, is not utf-8"),
    ("a.tsv", "a\tb\n", {"encoding": "klingon"}, "no encoding 'klingon'"),
    ("a.tsv", "\n \n", {}, "is empty"),
    ("a.txt", "one\ntwo, three\nfour\n", {}, "--train-target"),
    ("a.csv", "source,target\n", {}, "no examples"),
    ("a.csv", 'source,target\na,b\n"c,d\ne,f\n', {}, "line 3, is not valid CSV"),
    ("a.csv", "source,target\na,\nb,\nc,d\n", {}, "Most of.*2 rows with an empty target"),
    ("a.jsonl", '{"source": "a", "target": "b"}\n\n{"source": "a",\n', {}, "line 3, is not valid JSON"),
    ("a.jsonl", '{"source": "a", "target": ["b"]}\n', {}, "not text"),
    ("a.jsonl", "[" * 100_000, {}, "nested too deeply"),
    ("a.parquet", "a,b\n", {}, "not a readable Parquet file"),
    ("a.xml", "<resources><string>a, b</string></resources>", {}, "XML with the root element <resources>"),
    ("a.txt", "<!DOCTYPE html>\n<p>a, b</p>\n<p>c, d</p>\n", {}, "HTML format, which is not supported"),
    ("a.txt", "1\n00:00:01,000 --> 00:00:02,000\nHi, you\n", {}, "subtitle format"),
    ("a.yaml", "a: b, c\nd: e, f\n", {}, "YAML format"),
    ("a.csv", b"PK\x03\x04a,b", {}, "is a ZIP archive"),
    ("a.xls", b"\xd0\xcf\x11\xe0", {}, r"legacy Microsoft Office document.*\.xlsx"),
    ("a.tsv.gz", gzip.compress(TSV.encode())[:-9], {}, "cannot be read"),
]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"), INVALID_FILES, ids=[case[3] for case in INVALID_FILES]
)
def test_invalid_file_raises_error_with_cause(read_file, name, content, options, message):
    with pytest.raises(UserError, match=message):
        read_file(name, content, **options)


def test_unquoted_comma_before_an_empty_last_column_is_reported(read_file, captured_logs):
    assert read_file("a.csv", "en,fr,note\na,b,\nHi, you,Salut,\nc,d,checked\ne,f,\n") == [
        ("a", "b"),
        ("c", "d"),
        ("e", "f"),
    ]
    assert "needs quotes (line 3)" in captured_logs.text and "unused: column 'note'" in captured_logs.text


def test_line_aligned_files_are_paired(read_file, tmp_path):
    (tmp_path / "b.fr").write_text("un\tdeux\n\ntrois\u2028quatre\n\n\n", encoding="utf-8")
    rows = read_file("a.en", "one, two\n\nthree\n", target_file=tmp_path / "b.fr")
    assert rows == [("one, two", "un\tdeux"), ("three", "trois\u2028quatre")]
    with pytest.raises(UserError, match=r"a\.en has 2 lines but .*b\.fr has 3"):
        read_file("a.en", "one\nthree\n", target_file=tmp_path / "b.fr")


def test_open_file_is_read_from_its_start_and_named_by_its_label():
    file = io.StringIO(CSV)
    assert [get_pairs(TASK.read(DataSource(file))) for _ in range(2)] == [PAIRS, PAIRS]
    with pytest.raises(UserError, match=r"^the upload, line 2, is not valid CSV"):
        TASK.read(DataSource(io.StringIO('a,b\n"c,d\n'), label="the upload"))


def test_pipe_is_read_in_full():
    read_descriptor, write_descriptor = os.pipe()
    with open(write_descriptor, "w", encoding="utf-8") as writer:
        writer.write(JSONL)
    with open(read_descriptor, encoding="utf-8") as reader:
        assert get_pairs(TASK.read(DataSource(reader))) == PAIRS


def test_features_column_is_appended_to_the_source(read_file):
    names = ColumnNames(("lemma",), ("inflected",), features=("tags",), features_pattern=r"[A-Z]+(;[A-Z0-9]+)+")
    expected = [("go\tV;PST", "went"), ("be\tV;3", "is")]
    assert read_file("a.tsv", "go\twent\tV;PST\n\nbe\tis\tV;3\n", names) == expected
    assert read_file("a.tsv", "go\tV;PST\twent\nbe\tV;3\tis\n", names) == expected
    assert read_file("a.csv", "tags,inflected,lemma\nV;PST,went,go\nV;3,is,be\n", names) == expected
    assert read_file("a.tsv", "go\twent\tV;PST\n", names, source_column=2, target_column=1) == [("went\tV;PST", "go")]
    assert list(iter_pairs(DataSource(expected), names)) == expected
    with pytest.raises(UserError, match="no column of features"):
        read_file("a.tsv", "go\twent\n", names)


def test_text_formats_are_read_without_arrow_or_pandas(create_source):
    files = {"a.csv": CSV, "a.jsonl": JSONL, "a.po": 'msgid "a"\nmsgstr "b"\n', "a.dict": "be B IY1\n"}
    program = (
        "import sys, s2s_hub, s2s_hub.data.annotation; from s2s_hub.data.pairs import iter_pairs;"
        "print(sum(len(list(iter_pairs(s2s_hub.DataSource(path)))) for path in sys.argv[1:]));"
        "print(*{'datasets', 'pandas', 'pyarrow', 'torch'} & sys.modules.keys())"
    )
    paths = [create_source(name, content).data for name, content in files.items()]
    assert subprocess.check_output([sys.executable, "-c", program, *paths], text=True).split() == ["10"]

import csv
import io
import json
import shutil
import subprocess
import zipfile

import openpyxl
import pandas as pd
import polib
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from s2s_hub import DataSource, Prediction, UserError
from s2s_hub.data import annotation
from s2s_hub.data.annotation import annotate_table, read_inputs
from s2s_hub.data.writers.new_table import write_table
from support.workbooks import build_workbook

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", '"=1+1"']


def predict_upper_case(inputs):
    assert all(inputs)
    return [Prediction(text.upper(), confidence=0.51234) for text in inputs]


@pytest.fixture
def annotate(create_source, tmp_path):
    def run(name, content, output_name=None, predict=predict_upper_case, **options):
        output = tmp_path / f"output-{output_name or name}"
        output.unlink(missing_ok=True)
        annotate_table(create_source(name, content, **options), output, predict, output_name=output.name)
        return output

    return run


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.csv",
            '\ufeffReport\r\n\r\nid,text,note\r\n007, "a\nb" ,=1+1\r\n8,,x\r\n,,\r\n9,"c, d"\r\n10,e,,,',
            '\ufeffReport\r\n\r\nid,text,note,prediction,confidence\r\n007, "a\nb" ,=1+1,"A\nB",0.5123\r\n8,,x,,\r\n'
            ',,\r\n9,"c, d",,"C, D",0.5123\r\n10,e,,E,0.5123',
        ),
        (
            "a.tsv",
            'text\tprediction\n"hi\told\n',
            'text\tprediction\tprediction_2\tconfidence\n"hi\told\t"HI\t0.5123\n',
        ),
        ("a.csv", "1;a\r2;b\r", "1;a;A;0.5123\r2;b;B;0.5123\r"),
        (
            "a.csv",
            "text\nWell, yes\nno\n",
            'text,prediction,confidence\n"Well, yes","WELL, YES",0.5123\nno,NO,0.5123\n',
        ),
        (
            "a.jsonl",
            '{"n":1.50,"text":"é","tags":[1]}\n\n{\n"text": "b"\n}\r\n{}\n',
            '{"n":1.50,"text":"é","tags":[1], "prediction": "É", "confidence": 0.5123}\n\n'
            '{\n"text": "b"\n, "prediction": "B", "confidence": 0.5123}\r\n{"prediction": null, "confidence": null}\n',
        ),
    ],
)
def test_text_file_is_copied_exactly_with_cells_appended(annotate, name, content, expected):
    assert annotate(name, content).read_bytes().decode() == expected


CELLS = st.text('ab é,;"\n', max_size=6)


@given(st.lists(st.tuples(CELLS.filter(str.strip), CELLS), min_size=1, max_size=5), st.sampled_from(",;"))
def test_csv_reader_gets_the_original_cells_and_one_prediction_for_each_record(rows, separator):
    file, output = io.StringIO(), io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("text", "note"), *rows])
    assert annotate_table(DataSource(file, label="a.csv"), output, predict_upper_case) == len(rows)
    expected = [[text, note, text.strip().upper(), "0.5123"] for text, note in rows]
    assert list(csv.reader(io.StringIO(output.getvalue()), delimiter=separator))[1:] == expected


def test_records_are_written_before_later_ones_are_predicted(monkeypatch):
    monkeypatch.setattr(annotation, "_CHUNK_SIZE", 10)
    output, written_counts = io.StringIO(), []

    def predict(inputs):
        written_counts.append(output.getvalue().count("0.5123"))
        return predict_upper_case(inputs)

    annotate_table(DataSource(io.StringIO("text,note\n" + "a,b\n" * 30), label="a.csv"), output, predict)
    assert written_counts == [0, 10, 20]


def test_plain_text_has_one_input_on_each_line(annotate):
    expected = 'input,prediction,confidence\ntext,TEXT,0.5123\n,,\n"a, b","A, B",0.5123\n'
    assert annotate("a.txt", "text\n\na, b\n", "b.csv").read_text() == expected


def test_json_document_keeps_its_structure(annotate):
    output = annotate("a.json", '{"version": 2, "data": [{"text": "a", "n": 7}]}')
    expected = {"version": 2, "data": [{"text": "a", "n": 7, "prediction": "A", "confidence": 0.5123}]}
    assert json.loads(output.read_text()) == expected


def test_parquet_keeps_its_types(annotate):
    table = pa.table({"text": ["a", None], "tags": [[1], None], "n": pa.array([7, None], pa.int8())})
    pq.write_table(table, content := io.BytesIO())
    actual = pq.read_table(annotate("a.parquet", content.getvalue()))
    assert actual.select(table.column_names).equals(table)
    assert actual.select(["prediction", "confidence"]).to_pydict() == {
        "prediction": ["A", None],
        "confidence": [0.5123, None],
    }


def test_workbook_keeps_formulas_formats_and_other_sheets(annotate):
    rows = [["Title"], ["text", "rate", "sum"], ["a <b> &", (0.15, "0%"), "=B3*2", (None, "0.0"), None, (None, "0")]]
    content = build_workbook([*rows, [], [None, 1], ["c_x005F_x000D_\x7f", 2]], [["other", "sheet"]])
    output = annotate("a.xlsx", content)
    sheet = openpyxl.load_workbook(output).worksheets[1]
    assert [cell.value for cell in sheet[2]][:5] == ["text", "rate", "sum", "prediction", "confidence"]
    assert [cell.value for cell in sheet[3]] == ["a <b> &", 0.15, "=B3*2", "A <B> &", 0.5123, None]
    assert (sheet["B3"].number_format, sheet["D5"].value, sheet["E6"].value) == ("0%", None, 0.5123)
    with zipfile.ZipFile(io.BytesIO(content)) as original, zipfile.ZipFile(output) as copy:
        changed = [member for member in original.namelist() if original.read(member) != copy.read(member)]
    assert changed == ["xl/worksheets/sheet2.xml"]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
def test_prediction_is_never_a_formula(annotate, tmp_path, name):
    outputs = [*FORMULAS, "-5"]
    write_table(tmp_path / f"input-{name}", ["id", "text"], [[str(index), "a"] for index in range(len(outputs))])
    for input_name in (name, "a.jsonl"):
        content = (tmp_path / f"input-{name}").read_bytes() if input_name == name else '{"id": 1, "text": "a"}\n' * 6
        output = annotate(input_name, content, name, lambda inputs: list(map(Prediction, outputs)))
        if name == "a.xlsx":
            cells = openpyxl.load_workbook(output).active["C"][1:]
            assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in outputs]
        else:
            rows = list(csv.reader(output.read_text().splitlines(), delimiter="," if name == "a.csv" else "\t"))
            assert [row[2] for row in rows[1:]] == [*("'" + formula for formula in FORMULAS), "-5"]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("b.tsv", lambda path: pd.read_csv(path, sep="\t", dtype={"id": str})),
        ("b.xlsx", lambda path: pd.read_excel(path, dtype={"id": str})),
        ("b.json", lambda path: pd.read_json(path, dtype=False, precise_float=True)),
        ("b.parquet", pd.read_parquet),
    ],
)
def test_output_extension_selects_the_format(annotate, name, read):
    expected = [{"id": "007", "text": "a\tb", "prediction": "A\tB", "confidence": 0.5123}]
    assert read(annotate("a.csv", "id,text\n007,a\tb\n", name)).to_dict("records") == expected


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('text,category\n"a\nb",x\n,y\nc,x\n', {}, ["a\nb", "", "c"]),
        ("Satz,Notiz\na,b\n", {"source_column": "notiz"}, ["b"]),
        ("fr,en\nchat,cat\n", {"trained_on": ["en", "fr"]}, ["cat"]),
        ("Satz,Notiz\na,b\n", {"trained_on": ["Satz", "Wert"]}, ["a"]),
        ("Well, yes\nno\nOh, no\n", {}, ["Well, yes", "no", "Oh, no"]),
    ],
)
def test_read_inputs_yields_one_cell_for_each_record(create_source, content, options, expected):
    assert list(read_inputs(create_source("a.csv", content, **options))) == expected


@pytest.mark.parametrize(
    ("name", "content", "output_name", "message"),
    [
        ("a.csv", "a,b\nc,d\n", None, "--source-column"),
        ("a.csv", "id,text\n1,a\n2,b, c\n3,d\n", None, "line 3, is a row with over 2 cells"),
        ("a.jsonl", '{"text": "a", "tags": [1]}\n', "b.csv", "'tags' that is not text"),
        ("a.jsonl", '{"text": "a"} {"text": "b"}\n', None, "several records on one line"),
        ("a.csv", "id,text\n1,a\n", "b.po", "cannot be written as .po"),
        ("a.po", 'msgid "a"\nmsgstr ""\n', "b.csv", "must be a .po file"),
    ],
)
def test_table_that_cannot_be_written_faithfully_is_refused(annotate, name, content, output_name, message):
    with pytest.raises(UserError, match=message):
        annotate(name, content, output_name)


CATALOG = r"""# Ümit's catalog
msgid ""
msgstr ""
"Content-Type: text/plain; charset=ISO-8859-1\n"
"Plural-Forms: nplurals=3; plural=n%10==1 && n!=11 ? 0 : n%10<5 ? 1 : 2;\n"

msgid   "done"
msgstr  "fait"

#: a.c:1
#| msgid "old"
msgctxt "menu"
msgid "\nsay \"hi\"\n"
msgstr ""
""

#, c-format
msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#, python-format
msgid "lost %(name)s"
msgstr ""

#, c-format
msgid "swap %s and %d"
msgstr ""

msgid "unsure"
msgstr ""

#~ msgid "obsolete"
#~ msgstr ""
"""
TRANSLATIONS = {'say "hi"': 'скажи "да"', "%d files": "%d файлов", "lost %(name)s": "нет", "swap %s and %d": "%d и %s"}


@pytest.fixture
def filled_catalog(annotate):
    def translate(inputs):
        return [Prediction(TRANSLATIONS.get(text, "?"), abstained=text not in TRANSLATIONS) for text in inputs]

    return annotate("a.po", CATALOG.encode("latin-1"), predict=translate)


def test_empty_catalog_entries_are_filled_and_marked_fuzzy(captured_logs, filled_catalog):
    catalog = polib.pofile(filled_catalog)
    assert [(entry.msgstr or entry.msgstr_plural, entry.flags) for entry in catalog if entry.fuzzy] == [
        ('\nскажи "да"\n', ["fuzzy"]),
        (dict.fromkeys(range(3), "%d файлов"), ["fuzzy", "c-format"]),
    ]
    assert len(catalog.untranslated_entries()) == 3
    assert filled_catalog.read_text("utf-8").startswith(CATALOG.partition("#|")[0].replace("ISO-8859-1", "UTF-8"))
    messages = " ".join(record.getMessage() for record in captured_logs.get_records("setup"))
    assert "2 rows whose translation changed a format directive" in messages


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="GNU gettext is not installed")
def test_filled_catalog_passes_msgfmt_check(filled_catalog, tmp_path):
    command = ["msgfmt", "--check", "--use-fuzzy", "--statistics", "-o", tmp_path / "a.mo", filled_catalog]
    result = subprocess.run(
        command, capture_output=True, text=True, env={"LC_ALL": "C"}, executable=shutil.which("msgfmt")
    )
    assert result.returncode == 0 and "2 fuzzy" in result.stderr, result.stderr

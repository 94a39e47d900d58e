import datetime
import io
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from s2s_hub import DataSource, UserError
from s2s_hub.data.pairs import iter_pairs
from s2s_hub.data.readers import excel
from s2s_hub.data.readers.number_formats import format_number
from s2s_hub.data.tables import read_table
from support.pairs import PAIRS
from support.workbooks import build_workbook


def test_first_sheet_with_a_table_is_read(read_file):
    notes, table = [["Read me"], ["Author", "Kim"]], [["My phrases"], [], ["Source ", "target"], *PAIRS]
    assert read_file("a.XLSX", build_workbook(notes, table)) == PAIRS


def test_cells_are_read_as_displayed(read_file, captured_logs):
    date = datetime.date(2020, 1, 2)
    rows = [["before", "after"], [12, 0.1 + 0.2], [date, True], [(7, "000"), "two_x000D_\nlines"], ["a", "#N/A"]]
    expected = [("12", "0.3"), ("2020-01-02", "TRUE"), ("007", "two\nlines"), ("2020-01-02", "15%")]
    assert read_file("a.xlsx", build_workbook([*rows, [(date, "d mmm yy"), (0.15, "0%")]])) == expected
    assert "1 cell read as stored, not as displayed: for example, A6" in captured_logs.text
    assert "not text (row 5)" in captured_logs.text


def test_unformatted_numbers_keep_their_precision(create_source):
    source = create_source("a.xlsx", build_workbook([[(1250.987, "$#,##0"), (0.15, "0%")]]))
    assert read_table(source, formatted=False).sample[0].cells == ["1250.987", "0.15"]


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (1250.99, '"$"#,##0.00', "$1,250.99"),
        (-1250.5, r"$#,##0_);[Red]\($#,##0\)", "($1,251)"),
        (-3, "0.0", "-3.0"),
        (0.12345, "0.0%", "12.3%"),
        (0.5, "#.##", ".5"),
        (1234567.5, r"#,##0.00\ [$€-407]", "1,234,567.50 €"),
        (0, r'_(* #,##0_);_(* \(#,##0\);_(* "-"_);_(@_)', "-"),
        (12, '0" kg"', "12 kg"),
        (1.5, "# ?/?", None),
        (1500, "0.00E+00", None),
        (5551234, "000-0000", None),
    ],
)
def test_format_number_matches_the_spreadsheet(value, number_format, expected):
    assert format_number(value, number_format) == expected


def test_oversized_workbook_is_refused(read_file, monkeypatch):
    monkeypatch.setattr(excel, "MAX_DOCUMENT_SIZE", 1000)
    with pytest.raises(UserError, match=r"a\.xlsx decompresses to over"):
        read_file("a.xlsx", build_workbook(PAIRS))


@settings(max_examples=40)
@given(st.randoms(use_true_random=False))
def test_corrupt_workbook_gives_pairs_or_an_error_that_names_the_file(rng):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "a.xlsx")
        with zipfile.ZipFile(io.BytesIO(build_workbook(PAIRS))) as original, zipfile.ZipFile(path, "w") as corrupt:
            corrupt_member = rng.choice(original.namelist())
            for member in original.namelist():
                content, offset = original.read(member), rng.randrange(700)
                corrupt.writestr(member, content[:offset] + content[offset + 2 * (member == corrupt_member) :])
        try:
            assert list(iter_pairs(DataSource(path)))
        except UserError as error:
            assert "a.xlsx" in str(error)

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from s2s_forecasting.data import read_panel
from s2s_hub import DataSource, UserError

CASES_DIRECTORY = Path(__file__).with_name("cases")
DATES = pd.date_range("1999-11-01", periods=30, freq="MS")
VALUES = [1234.5, np.nan, *np.arange(28) / 4]


def read_text(text, **options):
    return read_panel(DataSource(io.StringIO(text), label="a.csv", **options))


def read_case(name):
    return read_panel(DataSource(CASES_DIRECTORY / name))


def get_dates(panel, extra_steps=0):
    (series,) = panel.series
    return list(panel.to_index(series.get_dates(range(len(series.values) + extra_steps))))


def format_table(date_format, separator=",", format_number=str, header="Date,Flow", dates=DATES, values=VALUES):
    cells = ("" if np.isnan(value) else format_number(float(value)) for value in values)
    rows = [f"{date.strftime(date_format)}{separator}{cell}" for date, cell in zip(dates, cells, strict=False)]
    return "\n".join([header.replace(",", separator), *rows]) + "\n"


def format_cells(cells, separator="\t", date_format="%F"):
    return "".join(f"{date:{date_format}}{separator}{cell}\n" for date, cell in zip(DATES, cells, strict=False))


DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y-%m", "%d/%m/%Y", "%m/%d/%Y", "%m/%Y", "%Y%m%d", "%Y%m", "%m.%Y"),
    *("%b %Y", "%b-%y", "%d %B %Y", '"%B %d, %Y"', "%Y-%m-%dT00:00:00", "%Y年%m月", "%y-%m-%d"),
)
EQUIVALENT_FILES = {
    **{date_format: format_table(date_format) for date_format in DATE_FORMATS},
    "european": format_table("%d.%m.%y", ";", lambda value: f"{value:,}".translate(str.maketrans(",.", ".,"))),
    "quoted commas": format_table("%F", format_number=lambda value: f'"{value}"'.replace(".", ",")),
    "thousands": format_table("%F", "\t", "{:,}".format),
    "units": format_table("%F", format_number="{} m³/s".format),
    "no header": format_table("%F", header=""),
    "title": "River levels\n\n" + format_table("%F").replace(",\n", ",NA\n"),
    "dated title and total": "Exported,2024-05-01\n" + format_table("%F") + "Total,1329\n",
    "row of units": format_table("%F", header="Date,Flow\n,m³/s"),
    "footnote": format_table("%F") + "\nSource: the 2024 survey\n",
    "reversed with a gap": "\n".join(format_table("%F", header="").replace("1999-12-01,\n", "").splitlines()[::-1]),
    "year and month": format_table("%Y,%m", header="Year,Month,Flow"),
    "date and time": format_table("%F,00:00", header="Date,Time,Flow"),
    "constant columns": format_table("Maule,17,%F", header="River,Gauge,Date,Flow"),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_equivalent_files_give_same_series(name):
    panel = read_text(EQUIVALENT_FILES[name])
    np.testing.assert_array_equal(panel.series[0].values, VALUES)
    assert get_dates(panel) == list(DATES)


@pytest.mark.parametrize(
    ("alias", "description"),
    [
        *[("D", "day"), ("B", "weekday"), ("W", "week"), ("ME", "month")],
        *[("QS", "quarter"), ("YS", "year"), ("15min", "15 minutes")],
    ],
)
def test_frequency_is_inferred_and_continued(alias, description):
    dates = pd.date_range("2001-03-05", periods=34, freq=alias)
    panel = read_text(format_table("%F %T", dates=dates))
    assert str(panel.frequency) == f"every {description}"
    assert get_dates(panel, extra_steps=4) == list(dates)


@pytest.mark.parametrize(
    ("name", "expected_dates", "expected_values"),
    [
        ("thousands_dots.tsv", pd.date_range("2021-01-01", periods=36, freq="MS"), range(900, 1620, 20)),
        ("step_numbers.csv", range(1, 33), range(1500, 1596, 3)),
        ("excel_serial_dates.csv", pd.date_range("2024-03-12 09:00", periods=30, freq="h"), range(900, 1974, 37)),
        ("two_digit_years.csv", pd.date_range("2024-01-01", "2024-12-31"), range(100, 466)),
        ("units_in_cells.csv", pd.date_range("2021-01-01", periods=36, freq="MS"), range(100, 136)),
    ],
)
def test_easily_misread_file_gives_right_series(name, expected_dates, expected_values):
    panel = read_case(name)
    assert get_dates(panel) == list(expected_dates)
    assert list(panel.series[0].values) == list(expected_values)


def test_mistyped_date_in_second_row_is_named():
    with pytest.raises(UserError, match="line 3: '2021-02-0l' is not a date"):
        read_case("bad_date_in_row_2.csv")


def test_utc_offsets_span_a_clock_change_and_latest_offset_is_kept():
    panel = read_case("utc_offsets.csv")
    assert (len(panel.series[0].observed_indices), len(panel.series[0].values)) == (337, 337)
    assert str(get_dates(panel, extra_steps=1)[-1]) == "2025-10-30 00:00:00+01:00"


@pytest.mark.parametrize("alias", ["h", "D", "MS"])
@pytest.mark.parametrize("is_text", [False, True])
def test_zoned_dates_stay_even_across_clock_changes(alias, is_text):
    dates = pd.date_range("2025-03-30" if alias == "h" else "2025-03-20", periods=30, freq=alias, tz="Europe/Berlin")
    frame = pd.DataFrame({"time": dates, "load": np.arange(30.0)})
    panel = read_text(frame.to_csv(index=False)) if is_text else read_panel(DataSource(frame))
    assert list(panel.series[0].values) == list(frame.load)
    assert str(get_dates(panel)[-1]) == str(dates[-1])
    assert is_text or get_dates(panel) == list(dates)


@pytest.mark.parametrize("alias", ["W", "M", "Q"])
def test_periods_in_an_index_are_dates(alias):
    periods = pd.period_range("2020-01-06", periods=12, freq=alias)
    assert get_dates(read_panel(DataSource(pd.Series(np.arange(12.0), periods)))) == list(periods.start_time)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["980", "1,000", "1,020"], [980, 1000, 1020]),
        (["1.234", "2.345", "3.456"], [1.234, 2.345, 3.456]),
        (["1,234", "2,5", "3"], [1.234, 2.5, 3]),
        (["1 234,5", "1'000", "12"], [1234.5, 1000, 12]),
        (["$1,200.50", "($3.00)", "7"], [1200.5, -3, 7]),
        (["1,23,456.5", "−2", "3e2"], [123456.5, -2, 300]),
        (["15%", "0", "2.5 %"], [15, 0, 2.5]),
        (["TRUE", "no", "1"], [1, 0, 1]),
    ],
)
def test_one_rule_reads_a_column_of_numbers(cells, expected):
    assert list(read_text("date\ty\n" + format_cells(cells)).series[0].values) == expected


@pytest.mark.parametrize(("mark", "expected"), [(",", [1.02, 1.04]), (".", [1020, 1040])])
def test_decimal_mark_setting_resolves_an_ambiguous_column(mark, expected):
    panel = read_text(format_cells(["1,020", "1,040"], ";"), settings={"decimal_mark": mark})
    assert list(panel.series[0].values) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2020,1\n01/03/2020,2\n01/04/2020,3\n", "line 1: '01/02/2020' is ambiguous"),
        ("2020-01-01,1\n2020-01-02,2\n2020-01-01,3\n", "line 3: .* duplicate of the date in line 1"),
        ("13/01/2020,1\n14/01/2020,2\n01/15/2020,3\n", "line 3: .* not a date like the others"),
        ("2020-01-01,1\n2020-01-02,2\n3 Jan 2020,3\n", "line 3: .* not a date like the others"),
        ("2020-01-01 01:00Z,1\n2020-01-01 02:00,2\n2020-01-01 03:00Z,3\n", "line 2: .* has no UTC offset"),
        ("2020-01-01 01:00,1\n2020-01-01 02:00,2\n2020-01-01 03:70,3\n", "line 3: .* not a date"),
        ("date,x\n2020-01-01,1\n,2\n2020-01-03,3\n", "line 3: '' is not a date"),
        ("2020-01-01,1\n2020-01-02,two\n2020-01-03,3\n", "line 2: 'two' is not a number"),
        ("date,x\n2020-01-01,inf\n2020-01-02,2\n2020-01-03,3\n", "line 2: 'inf' is not a number"),
        (format_cells(["900", "950", "1.2k"]), "line 3: '1.2k' is not a number"),
        (format_cells(["5 mm", "6 mm", "1 cm"]), "line 3: '1 cm' does not have the others' unit 'mm'"),
        (format_cells(["1.5", "2.5", "3,5"]), "line 3: '3,5' is not a number"),
        ("date,x\n2020-01-01,1\n2020-01-02,1,5\n2020-01-03,3\n", "line 3, has over 2 cells"),
        ('2020-01-01,"1,250"\n2020-01-02,7\n', "line 1: .* decimal mark or a thousands mark"),
        (format_cells(["1,020", "1,040"], ";"), "line 1: .* decimal mark or a thousands mark"),
        (format_cells(["1.020"] * 14, "\t", "%d.%m.%Y"), "line 1: .* decimal mark or a thousands mark"),
        ("date,rain,flow\n2020-01-01,1,2\n2020-01-02,3,4\n", "'rain', 'flow'. Name it with --target-column"),
        ("price,sales\n3,10\n50,11\n51,12\n400,13\n", "does not count steps"),
        ("".join(f"2020-01-{day:02},1\n" for day in (1, 8, 15, 17, 22, 29)), "line 4: .* falls between"),
        ("2000-01-01 00:00:01,1\n2000-01-01 00:00:02,1\n2020-01-01 00:00:03,1\n", "line 3: .* 2,000,000 steps"),
    ],
)
def test_ambiguous_or_invalid_cell_is_named(text, message):
    with pytest.raises(UserError, match=f"a.csv.*{message}"):
        read_text(text)


def test_header_row_option_overrides_detection():
    text = "1999-10-01,0\n" + format_cells([1, 2, 3], ",")
    assert list(read_text(text, header_row=1).series[0].values) == [1, 2, 3]
    assert list(read_text(text, header_row=0).series[0].values) == [0, 1, 2, 3]


def test_column_that_explains_repeated_dates_names_the_series():
    panel, table = read_case("two_shops.csv"), pd.read_csv(CASES_DIRECTORY / "two_shops.csv")
    assert panel.series_columns == ["shop"]
    actual = {series.label: list(series.values) for series in panel.series}
    assert actual == table.groupby("shop").sold.apply(list).to_dict()


def test_one_repeated_date_does_not_make_a_flag_a_series_column():
    rows = [f"{date:%F},{index},{index % 2}\n" for index, date in enumerate([*DATES, DATES[-1]])]
    with pytest.raises(UserError, match=r"line 32: .* duplicate .* --set series_column"):
        read_text("date,y,promotion\n" + "".join(rows))


def test_spellings_of_a_name_are_one_series_unless_they_share_a_date():
    names = ["North.", "north", "north", "a", "A", "A"]
    text = "series,date,y\n" + "".join(f"{name},2020-01-0{day},1\n" for name, day in zip(names, "123112", strict=True))
    panel = read_text(text)
    assert {series.label: len(series.values) for series in panel.series} == {"north": 3, "a": 1, "A": 2}
    assert panel.warnings == ["Read 'North.' as the series 'north'."]


def test_several_columns_can_name_a_series():
    rows = [f"{shop},{item},{date:%F},1\n" for date in DATES for shop in "ab" for item in "xy"]
    panel = read_text("shop,item,date,y\n" + "".join(rows), settings={"series_column": ["shop", "item"]})
    assert [series.label for series in panel.series] == ["a / x", "a / y", "b / x", "b / y"]


def test_rows_with_covariates_after_last_value_are_the_known_future():
    text = "date,head,rain,wind\n2020-01-01,5,1,9\n2020-01-02,6,,8\n2020-01-03,,3,7\n2020-01-05,,4,6\n"
    panel = read_text(text, settings={"covariates": ["rain"]}, target_column="head")
    assert (list(panel.series[0].values), str(get_dates(panel)[-1].date())) == ([5, 6], "2020-01-02")
    np.testing.assert_array_equal(panel.series[0].covariates[:, 0], [1, np.nan, 3, np.nan, 4])
    assert "the column 'wind'" in panel.warnings[0]


def test_target_cannot_be_its_own_covariate():
    with pytest.raises(UserError, match="cannot be the target and an input"):
        read_text(format_table("%F"), settings={"covariates": ["Flow"]}, target_column="Flow")


def test_missing_value_code_is_reported():
    assert "line 2: -9999 is read as a value" in read_text(format_cells([3, -9999, 4])).warnings[0]


PIECES = ["2020-01-", "01", "2", "13/", "1999", "Jan ", "e9", " 10:", "+01", "date", "NA", "Q1", *',,;\n\n.-"%']


@given(st.sampled_from(["", "2020-01-01,1\n", "x;y\n1.1.20;2\n"]), st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_file_gives_a_series_or_a_user_error(prefix, pieces):
    try:
        assert np.isfinite(read_text(prefix + "".join(pieces)).series[0].values).any()
    except UserError as error:
        assert "a.csv" in str(error)

import numpy as np
import pandas as pd
import pytest

from raysearch.errors import InputError
from raysearch.tables.columns import ColumnChoices, plan_columns
from raysearch.tables.values.cells import categories, to_cells
from raysearch.tables.values.dates import read_dates
from raysearch.tables.values.numbers import read_numbers
from raysearch.tables.values.spellings import match_categories
from tests.tables.samples import fitted


def cells(*values):
    return to_cells(pd.Series(values))


@pytest.mark.parametrize("decimal", [None, ".", ","])
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\N{NO-BREAK SPACE}234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("12,34,567", 1234567),
        ("0,125", 0.125),
        ("0.125", 0.125),
        ("1,5e3", 1500),
        ("\N{MINUS SIGN}2", -2),
        ("(2.50)", -2.5),
        ("2-", -2),
        ("-$3", -3),
        ("3,50 €", 3.5),
        ("12%", 0.12),
        (" +7 ", 7),
    ],
)
def test_numbers_that_show_their_own_mark(text, value, decimal):
    assert read_numbers(cells(text), decimal).values[0] == pytest.approx(value)


@pytest.mark.parametrize("text", ["1-2", "1.2.3", "12 kg", "<5", "(3", "1_000", "5 6", "0x10"])
def test_words_are_not_guessed_at(text):
    assert read_numbers(cells(text), ".").unparseable.tolist() == [True]


def decision(*values):
    return plan_columns(pd.DataFrame({"a": values}), ColumnChoices()).columns[0]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        ((" $ -   ", " $ (1,200.50)", "$(3.00)", " $7.25 ", "($ 2.00)"), [0, -1200.5, -3, 7.25, -2]),
        (("- €", "1.200,50 €", "3,10 €"), [0, 1200.5, 3.1]),
        (("USD 1,200.50", "USD -3.10", "-USD 4.00"), [1200.5, -3.1, -4]),
        (("R$ 1.200,50", "R$ 3,10"), [1200.5, 3.1]),
        (("US$5.50", "US$7.00"), [5.5, 7]),
        (("1 200 kr", "35 kr"), [1200, 35]),
        (("2.5kg", "30 kg"), [2.5, 30]),
        (("1 year", "30 years"), [1, 30]),
        (("1.200,5 m²", "1.300 m²"), [1200.5, 1300]),
        (("0:43", "11:05", "22:30:01.5", "12:15 AM", "3:05 pm"), [2580, 39_900, 81_001.5, 900, 54_300]),
        (("59:30", "1:02:10"), [3570, 3730]),
        (("1 day, 0:00:05", "-1 days +23:00:00", "2 days", "-0:01:00"), [86_405, -3600, 172_800, -60]),
    ],
)
def test_amounts_units_and_durations(texts, values):
    column = decision(*texts)
    assert column.kind == "numeric"
    assert column.numbers(cells(*texts)).values.tolist() == values


@pytest.mark.parametrize(
    "texts",
    [
        ("5k", "900", "2m"),
        ("12A", "14A"),
        ("4th", "5th"),
        ("1007_at", "1053_at"),
        ("SKU 12", "SKU 15"),
        ("2010-11", "2011-12"),
        ("1-5", "6-10"),
    ],
)
def test_codes_and_ranges_stay_categories(texts):
    assert decision(*texts * 5).kind == "categorical"


def test_another_unit_is_not_read_as_the_trained_one():
    with pytest.raises(InputError, match="row 2 of column 'a' holds '9 lb'"):
        fitted(pd.DataFrame({"a": ["3 kg", "8 kg"]})).transform(pd.DataFrame({"a": ["4", "9 lb"]}))


def test_true_and_false_fit_a_column_of_ones_and_zeros():
    preprocessor = fitted(pd.DataFrame({"a": [0, 1]}))
    for values in (["FALSE", "TRUE"], pd.array([False, True], "boolean")):
        assert preprocessor.transform(pd.DataFrame({"a": values})).tolist() == [[-1], [1]]


@pytest.mark.parametrize(
    ("texts", "summary"),
    [
        ((20220719, 20230101), "2022-07-19 to 2023-01-01"),
        (("Tuesday, July 19, 2022", "Sun, Jan 1st 2023"), "2022-07-19 to 2023-01-01"),
        (("19JUL2022", "01JAN2023:10:30:00"), "2022-07-19 to 2023-01-01"),
        (("Jul-22", "January 2023"), "2022-07-01 to 2023-01-01"),
        (("07/2022", "1/2023"), "2022-07-01 to 2023-01-01"),
        (("2022Q3", "Q1 2023"), "2022-07-01 to 2023-01-01"),
        ([f"01/31/{year % 100:02}" for year in range(1941, 2004)], "1941-01-31 to 2003-01-31"),
        (("01/31/55", "01/31/62"), "1955-01-31 to 1962-01-31"),
        ([f"01/31/{year % 100:02}" for year in range(1995, 2050)], "1995-01-31 to 2049-01-31"),
    ],
)
def test_forms_of_dates(texts, summary):
    column = decision(*texts)
    assert (column.kind, column.summary, column.missing) == ("date", summary, 0)


def test_two_digit_years_follow_a_training_table_of_full_years():
    born = pd.DataFrame({"a": ["1938-01-31", "1990-05-20"]})
    np.testing.assert_array_equal(
        fitted(born).transform(pd.DataFrame({"a": ["1/31/38"]})), fitted(born).transform(born[:1])
    )


def test_a_row_alone_keeps_the_century_of_the_training_table():
    born = pd.DataFrame({"a": [f"01/31/{year}" for year in range(40, 99)]})
    assert "two-digit years" in decision(*born["a"]).remark
    np.testing.assert_array_equal(fitted(born).transform(born[:1]), fitted(born).transform(born)[:1])
    np.testing.assert_array_equal(
        *(fitted(born).transform(pd.DataFrame({"a": [a]})) for a in ("1/31/40", "1940-01-31"))
    )


@pytest.mark.parametrize(
    "text",
    ["1970-01-31", "1970/1/31", "31/01/1970", "1/31/70", "31.01.1970", "31 Jan 1970", "January 31, 1970", "31-Jan-70"],
)
def test_dates_are_days_since_1970(text):
    assert read_dates(cells(text), None).values.tolist() == [30]


def test_times_and_zones():
    read = read_dates(cells("1970-01-02T13:00:00+01:00", "1970-01-02 12:00Z", "13/01/1970 6:00 PM", "soon", "-"), None)
    np.testing.assert_array_equal(read.values, [1.5, 1.5, 12.75, np.nan, np.nan])
    assert read.unparseable.tolist() == [False, False, False, True, False]


@pytest.mark.parametrize(
    ("name", "known", "match"),
    [
        ("0,125", ["0.125", "2.5"], 0),
        ("1,375", ["2.5", "1.375"], 1),
        ("06:00", ["06:00:00.000000", "14:00:00.000000"], 0),
        ("31/01/2024", ["2024-01-30", "2024-01-31"], 1),
        ("01/02/2024", ["2024-01-02", "2024-02-01"], -1),
        ("1,000", ["1", "2"], -1),
        ("002", ["01", "1", "2"], -1),
        ("16777217", ["16777216", "2"], -1),
    ],
)
def test_a_category_in_another_spelling(name, known, match):
    assert match_categories([name], known, verbatim=False, other=-1) == [match]


def test_spellings_of_one_category():
    codes, names = categories(cells("Zürich", " ZU\N{COMBINING DIAERESIS}RICH", "zürich.", "n/a", None, "none"))
    assert (codes.tolist(), names) == ([1, 1, 1, -1, -1, 0], ["none", "zürich"])
    assert categories(cells(123456789012.0))[1] == categories(cells("123456789012.0"))[1] == ["123456789012"]


def test_na_is_a_region_beside_other_regions():
    assert categories(cells("NA", "EU"))[1] == ["eu", "na"]
    assert categories(cells("NA", "red"))[1] == ["red"]
    assert categories(cells("NA", "YES", "NO"))[1] == ["no", "yes"]
    assert categories(cells("NA", "OK", "NG"))[1] == ["ng", "ok"]
    assert categories(cells("NA", "NO", "SE"))[1] == ["na", "no", "se"]

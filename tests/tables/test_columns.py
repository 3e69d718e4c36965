import numpy as np
import pandas as pd
import pytest

from raysearch.errors import InputError
from raysearch.tables.columns import MAX_COLUMNS, ColumnChoices, plan_as_stored, plan_columns
from raysearch.tables.preprocessing import Preprocessor
from tests.tables.samples import people

NUMBERS = [f"{row * 1.5}" for row in range(40)]


def plan_of(name, values, **choices):
    return plan_columns(pd.DataFrame({name: values}), ColumnChoices(**choices))


@pytest.mark.parametrize(
    ("name", "values", "kind", "reason"),
    [
        ("a", NUMBERS, "numeric", ""),
        ("a", [*NUMBERS, "?", "-", "#DIV/0!"], "numeric", ""),
        ("paid", [0, 1] * 20, "numeric", ""),
        ("a", [True, False, None] * 10, "categorical", ""),
        ("a", ["2", "3", "4", "more"] * 10, "categorical", ""),
        ("a", ["01234", "90210"] * 20, "categorical", ""),
        ("zip_code", [10001, 90210] * 20, "categorical", ""),
        ("storeId", [3, 8] * 20, "categorical", ""),
        ("version", ["1.2.10", "1.3.11"] * 20, "categorical", ""),
        ("a", pd.Categorical([1, 2] * 20), "categorical", ""),
        ("a", ["2024-01-31", "2024-02-01"] * 20, "date", ""),
        ("a", [None] * 40, "left out", "empty"),
        ("a", [3.0] * 39 + [np.nan], "left out", "constant"),
        ("a", [f"u{row}" for row in range(40)], "left out", "identifier-like"),
        ("user_id", np.arange(40) * 7, "left out", "identifier-like"),
        ("account number", np.arange(40) * 7, "left out", "identifier-like"),
        ("a", np.arange(40)[::-1], "left out", "row numbers"),
        ("a", [f"this was visit {row} of mine" for row in range(40)], "left out", "free text"),
        ("a", [[1, 2], [3]] * 20, "left out", "lists or records"),
        ("Target", NUMBERS, "left out", "named like a label"),
        ("y", NUMBERS, "left out", "named like a label"),
    ],
)
def test_each_kind_of_column(name, values, kind, reason):
    plan = plan_of(name, values)
    assert (plan.columns[0].kind, plan.columns[0].reason) == (kind, reason)
    if reason:
        assert reason in plan.notes()[0]
        assert len(plan_of(name, values, use=(name,)).used) == 1


def test_y_beside_x_is_a_coordinate():
    assert len(plan_columns(pd.DataFrame({"x": NUMBERS, "y": NUMBERS}), ColumnChoices()).used) == 2


def test_a_stray_word_is_reported_and_the_column_stays_numeric():
    plan = plan_of("a", [*NUMBERS, "approx 3"])
    assert plan.columns[0].kind == "numeric"
    assert "'approx 3' in row 41" in plan.notes()[0]
    assert "mixes numbers with words" in plan_of("a", ["2", "3", "4", "more"] * 10).notes()[0]


def test_flags_override_and_match_names_loosely():
    choices = ColumnChoices(ids=("ID",), ignore=(" City",), categorical=("age",))
    plan = plan_columns(people(), choices)
    kinds = {column.name: column.kind for column in plan.columns}
    assert (plan.ids, kinds["city"], kinds["age"]) == (("id",), "left out", "categorical")
    assert plan.notes() == []
    assert plan_of("a", ["01", "02"] * 20, numeric=("a",)).columns[0].kind == "numeric"


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (ColumnChoices(ignore=("incme",)), "no column 'incme', which --ignore names. Did you mean 'income'"),
        (ColumnChoices(ignore=("age",), use=("age",)), "both --use and --ignore"),
        (ColumnChoices(numeric=("city",)), "holds no numbers"),
        (ColumnChoices(decimal="comma"), "--decimal"),
    ],
)
def test_wrong_flags(choices, message):
    with pytest.raises(InputError, match=message):
        plan_columns(people(), choices)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"a": ["1,234", "2,500"]}), "--decimal"),
        (pd.DataFrame({"a": ["01/02/2024", "01/03/2024"]}), "YYYY-MM-DD"),
        (pd.DataFrame({"a": ["kg", *NUMBERS], "b": ["cm", *NUMBERS]}), "only one header row"),
        (pd.DataFrame([[1, 2]], columns=["a", "a "]), "more than one column named 'a'"),
        (pd.DataFrame({"a": []}), "no rows"),
        (pd.DataFrame(np.zeros((1, MAX_COLUMNS + 1))), "the limit is"),
    ],
)
def test_doubtful_tables_are_refused(frame, message):
    with pytest.raises(InputError, match=message):
        plan_columns(frame, ColumnChoices())


def test_the_decimal_option_settles_a_doubtful_table():
    assert plan_of("a", ["1,234", "2,500"], decimal=".").columns[0].summary == "1234 to 2500"
    assert plan_of("a", ["1,234", "2,500"], decimal=",").columns[0].summary == "1.234 to 2.5"


def test_notes_stay_short_on_a_wide_table():
    notes = plan_columns(pd.DataFrame(np.zeros((3, 500))), ColumnChoices()).notes()
    assert notes == ["Left out '0', '1', '2', '3', '4' and 495 more: constant."]


def test_studies_keep_every_column():
    frame = pd.DataFrame({"class": [1, 1], "empty": np.nan, "digits": ["1", "2"], "flag": [True, False]})
    assert [column.kind for column in plan_as_stored(frame).used] == ["numeric"] * 2 + ["categorical"] * 2


def test_categories_that_differ_in_case_are_merged_aloud_unless_that_is_all_there_is_or_the_user_objects():
    def learnt(values, **choices):
        frame = pd.DataFrame({"gene": values * 10})
        plan = plan_columns(frame, ColumnChoices(**choices))
        assert "differ only in letter case ('AA', 'Aa', 'aa')" in plan.notes()[0]
        return Preprocessor.fit(frame, plan).transform(frame)[: len(values)].argmax(1).tolist()

    assert learnt(["AA", "Aa", "aa", "Bb"]) == [0, 0, 0, 1]
    assert learnt(["AA", "Aa", "aa", "Bb"], categorical=("gene",)) == [0, 1, 3, 2]
    assert learnt(["AA", "Aa", "aa"]) == [0, 1, 2]


@pytest.mark.parametrize("choices", [{}, {"categorical": ("city",)}])
def test_padding_and_unicode_form_are_no_difference_of_case(choices):
    frame = pd.DataFrame({"city": ["Z\u00fcrich", "Zu\u0308rich", "Z\u00fcrich\0", "Paris"] * 10})
    plan = plan_columns(frame, ColumnChoices(**choices))
    assert not plan.notes()
    assert Preprocessor.fit(frame, plan).transform(frame)[:4].argmax(1).tolist() == [1, 1, 1, 0]

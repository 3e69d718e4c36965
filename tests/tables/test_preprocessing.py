import datetime
import decimal
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from raysearch.errors import InputError
from raysearch.tables.columns import ColumnChoices, plan_as_stored, plan_columns, with_numbers_parsed
from raysearch.tables.features import MAX_CATEGORIES
from raysearch.tables.preprocessing import Preprocessor
from tests.tables.samples import fitted, matrix_of, people

PEOPLE = people()
FORMAT_1 = """{"format": 1, "ids": ["id"], "decimal": null, "columns": [
    {"name": "size", "kind": "numeric", "mean": 2.0, "scale": 1.0, "stray_is_missing": false, "day_first": null,
     "limit": 10000.0},
    {"name": "colour", "kind": "categorical", "categories": ["blue", "red"], "pooled": false, "mode": 1,
     "verbatim": false, "keep_case": false},
    {"name": "day", "kind": "date", "mean": 2.0, "scale": 2.0, "stray_is_missing": false, "day_first": null,
     "limit": 10000.0}]}"""
SMALL = pd.DataFrame(
    {
        "id": list("abcd"),
        "size": [1, 3, None, None],
        "colour": ["Red", "red", "blue", None],
        "day": ["1970-01-01", "1970-01-05", None, None],
    }
)


def test_the_saved_format_and_its_meaning():
    loaded = Preprocessor.from_json(json.loads(FORMAT_1))
    np.testing.assert_array_equal(matrix_of(SMALL, ids=("id",)), loaded.transform(SMALL))
    assert loaded.transform(SMALL).tolist() == [[-1, 0, 1, -1], [1, 0, 1, 1], [0, 1, 0, 0], [0, 0, 1, 0]]
    assert loaded.source.tolist() == [0, 1, 1, 2]
    assert loaded.numeric.tolist() == [True, False, False, True]


@pytest.mark.parametrize(("saved", "message"), [({"format": 3}, "format 3"), ({"format": 1}, "damaged")])
def test_unreadable_saved_preprocessing(saved, message):
    with pytest.raises(InputError, match=message):
        Preprocessor.from_json(saved)


def test_statistics_come_from_the_training_rows_alone():
    frame = pd.DataFrame({"a": [0.0, 2.0, 101.0], "b": ["x", "x", "y"]})
    preprocessor = Preprocessor.fit(frame[:2], plan_as_stored(frame))
    drift = preprocessor.new_drift()
    matrix = preprocessor.transform(frame, drift=drift)
    assert matrix.tolist() == [[-1, 1], [1, 1], [100, 0]]
    assert drift.unknown == {"b": 1}


def test_an_ignored_column_changes_nothing():
    plain = json.dumps(fitted(PEOPLE).to_json())
    for values in ("1,5", "01/02/2024", np.arange(len(PEOPLE))):
        assert json.dumps(fitted(PEOPLE.assign(other=values), ignore=("other",)).to_json()) == plain


def test_columns_are_matched_by_name():
    new = PEOPLE.assign(city=" " + PEOPLE.city.str.upper(), extra=1).drop(columns="id")
    new = new.rename(columns=lambda name: f"{name.upper()} ").iloc[:, ::-1]
    np.testing.assert_array_equal(fitted(PEOPLE).transform(new), matrix_of(PEOPLE))


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match=r"new.csv has no column 'age', .* Did you mean 'Age \(years\)'"):
        fitted(PEOPLE).transform(PEOPLE.rename(columns={"age": "Age (years)"}), name="new.csv")
    cased = pd.DataFrame({"x": [1, 2], "X": [5, 3]})
    with pytest.raises(InputError, match="no column 'x'"):
        fitted(cased).transform(cased[["X"]])


@pytest.mark.parametrize("nothing", [None, np.nan, ""])
def test_empty_columns_and_no_rows(nothing):
    preprocessor = fitted(SMALL, ids=("id",))
    assert preprocessor.transform(pd.DataFrame(nothing, [0], SMALL.columns)).tolist() == [[0, 0, 1, 0]]
    assert preprocessor.transform(SMALL[:0]).shape == (0, 4)


def test_a_word_among_numbers_is_refused_unless_training_had_one():
    dirty = PEOPLE.astype({"age": object})
    dirty.loc[2, "age"] = "old"
    with pytest.raises(InputError, match="row 3 of column 'age' holds 'old'"):
        fitted(PEOPLE).transform(dirty)
    assert matrix_of(dirty)[2, 0] == 0
    assert fitted(PEOPLE, numeric=("age",)).transform(dirty)[2, 0] == 0


def test_categories_survive_other_programs():
    frame = pd.DataFrame({"zip": ["01234", "90210"], "paid": [True, False]})
    resaved = pd.DataFrame({"zip": [1234.0, 90210.0], "paid": [1, 0]})
    np.testing.assert_array_equal(fitted(frame).transform(resaved), matrix_of(frame))


def test_rare_categories_share_an_input_except_in_studies():
    frame = pd.DataFrame({"a": ["x"] * 600 + ["X"] * 10 + ["?", "r1", "r2"]})
    new = pd.DataFrame({"a": ["x", "r1", "new", "?"]})
    assert fitted(frame).transform(new).tolist() == [[1, 0], [0, 1], [0, 1], [1, 0]]
    assert len(Preprocessor.fit(frame, plan_as_stored(frame)).source) == 5
    assert len(fitted(pd.DataFrame({"a": [f"c{i}" for i in range(300)] * 6})).source) == MAX_CATEGORIES + 1


def test_huge_tiny_and_infinite_numbers():
    frame = pd.DataFrame({"a": [1.7e308, -1.7e308, np.inf], "b": [1e-300, 3e-300, np.nan], "c": [0.1] * 3})
    np.testing.assert_allclose(matrix_of(frame, use=("c",)), [[1, -1, 0], [-1, 1, 0], [0, 0, 0]], atol=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        pd.array([1, 3, None], "Int64"),
        pd.array([1, 3, None], "float64[pyarrow]"),
        np.array([1, 3, np.nan], np.float16),
        pd.arrays.SparseArray([1, 3, np.nan]),
        [decimal.Decimal(1), decimal.Decimal(3), None],
        [1, "3", None],
        [10**30, 3 * 10**30, None],
        pd.to_timedelta([1, 3, None], "h"),
        pd.to_datetime(["2024-01-01", "2024-01-03", None]).tz_localize("Asia/Tokyo"),
        [datetime.date(1500, 1, 1), datetime.date(9999, 12, 31), None],
        pd.PeriodIndex(["2024-01", "2024-03", None], freq="M"),
    ],
    ids=lambda values: str(getattr(values, "dtype", type(values[0]).__name__)),
)
def test_every_way_to_store_a_quantity(values):
    np.testing.assert_allclose(matrix_of(pd.DataFrame({"a": values})), [[-1], [1], [0]], atol=1e-6)


def test_too_many_inputs_are_refused(monkeypatch):
    monkeypatch.setattr("raysearch.tables.preprocessing.MAX_INPUTS", 8)
    with pytest.raises(InputError, match=r"needs \d+ inputs .* the limit is 8"):
        fitted(PEOPLE)


def test_a_table_with_nothing_to_learn_from():
    with pytest.raises(InputError, match=r"no column to learn from.*constant"):
        fitted(pd.DataFrame({"a": [1, 1]}))


CELLS = [
    st.floats(),
    st.none() | st.integers(-(2**63), 2**63 - 1),
    st.none() | st.booleans(),
    st.none() | st.text("abAB é\n=", max_size=3),
    st.none() | st.dates().map(datetime.date.isoformat),
    st.sampled_from(["1.5", "2,5", "1,000.5", "n/a", "oops", "007", "inf"]),
]


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 8))
    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    return pd.DataFrame({f"c{i}": draw(st.lists(kind, min_size=rows, max_size=rows)) for i, kind in enumerate(kinds)})


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(tables())
def test_any_table_gives_finite_independent_rows_before_and_after_saving(frame):
    preprocessor = fitted(frame, use=tuple(frame.columns))
    matrix = preprocessor.transform(frame)
    assert matrix.dtype == np.float32 and np.isfinite(matrix).all()
    assert set(preprocessor.source) == set(range(frame.shape[1]))
    loaded = Preprocessor.from_json(json.loads(json.dumps(preprocessor.to_json(), allow_nan=False)))
    np.testing.assert_array_equal(np.vstack([loaded.transform(frame[i : i + 1]) for i in range(len(frame))]), matrix)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(tables())
def test_parsing_numbers_beforehand_changes_nothing(frame):
    frame = frame.astype("str")
    plan = plan_columns(frame, ColumnChoices(use=tuple(frame.columns)))
    parsed = with_numbers_parsed(frame, plan)
    assert [dtype == "float64" for dtype in parsed.dtypes] == [column.kind == "numeric" for column in plan.columns]
    preprocessor = Preprocessor.fit(parsed, plan)
    assert preprocessor.features == Preprocessor.fit(frame, plan).features
    np.testing.assert_array_equal(preprocessor.transform(parsed), preprocessor.transform(frame))


def test_preprocessing_imports_no_heavy_library():
    heavy = "{'sklearn', 'ray', 'mlflow', 'torch'}"
    code = (
        f"import sys, raysearch.tables.preprocessing, raysearch.tables.files.reading; print({heavy} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

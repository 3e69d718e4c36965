"""What a column gives beyond one z-score or one-hot code: blanks, cycles and spelling."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

from raysearch.tables.columns import ColumnChoices, plan_columns
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.text import hashed_trigrams
from tests.tables.samples import fitted, matrix_of

TITLES = [
    " ".join(words)
    for words in product(
        ["junior", "senior", "acting", "chief"],
        ["ward", "software", "sales"],
        ["nurse", "engineer", "manager", "clerk"],
    )
]


def column(values):
    return pd.DataFrame({"a": values})


def test_none_in_a_count_differs_from_the_mean():
    frame = column(["1", "2", "3", "none"] * 10)
    assert matrix_of(frame)[1:4:2].tolist() == [[0, 0], [0, 1]]
    assert fitted(frame).source.tolist() == [0, 0] and fitted(frame).numeric.all()


def test_a_missing_category_has_an_input_of_its_own():
    assert matrix_of(column(["x", "x", "y", None] * 10))[:4].tolist() == [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("mark", ["yes", "x", 1.0, True])
def test_a_mark_or_blank_column_is_not_constant(mark):
    inputs = matrix_of(column([mark, None, None, None] * 10))
    assert inputs[:4, -1].tolist() == [0, 1, 1, 1]


def test_a_rare_gap_gets_no_input():
    assert len(fitted(column([None] * 5 + [*np.linspace(0, 1, 995)])).source) == 1


@pytest.mark.parametrize(
    ("step", "count", "cycles"),
    [
        ("5h", 2_000, ("hour", "weekday", "month")),
        ("5h", 100, ("hour", "weekday")),
        ("5min", 100, ()),
        ("D", 500, ("weekday", "month")),
        ("W", 100, ("month",)),
        ("MS", 50, ("month",)),
        ("YS", 50, ()),
    ],
)
def test_a_date_gets_the_cycles_that_it_goes_through(step, count, cycles):
    dates = pd.date_range("2020-01-01", periods=count, freq=step, tz="Europe/Oslo")
    assert fitted(column(dates)).features[0].cycles == cycles


def test_times_that_share_an_hour_a_weekday_or_a_month_share_those_inputs():
    preprocessor = fitted(column(pd.date_range("2020-01-01", periods=2_000, freq="5h")))
    times = ["2021-03-01 06:00", "2021-08-12 06:00", "2021-09-06 06:00", "2025-03-01 06:00", None]
    first, same_hour, same_weekday, same_month, missing = preprocessor.transform(column(times))[:, 1:].reshape(5, 3, 2)
    np.testing.assert_allclose(first[0], [1, 0], atol=1e-6)
    assert np.isclose(same_hour, first, atol=1e-2).all(axis=1).tolist() == [True, False, False]
    assert np.isclose(same_weekday, first, atol=1e-2).all(axis=1).tolist() == [True, True, False]
    assert np.isclose(same_month, first, atol=1e-2).all(axis=1).tolist() == [True, False, True]
    assert not missing.any()


def test_a_new_job_title_lands_near_those_that_it_resembles():
    saved = json.loads(json.dumps(fitted(column(TITLES)).to_json()))
    preprocessor = Preprocessor.from_json(saved)
    new = preprocessor.transform(column(["Snr. Softwar Engineer", "SENIOR  software-engineer", None]))
    known = preprocessor.transform(column(TITLES))
    assert TITLES[(known @ new[0]).argmax()].endswith("software engineer")
    np.testing.assert_array_equal(new[1], known[TITLES.index("senior software engineer")])
    assert not new[2].any() and not preprocessor.numeric.any()


def test_the_hash_is_the_one_that_saved_encoders_rely_on(monkeypatch):
    def bucket(trigram):
        key = sum(ord(letter) << shift for letter, shift in zip(trigram, (42, 21, 0), strict=True))
        key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        key = (key ^ key >> 27) * 0x94D049BB133111EB % 2**64
        return (key ^ key >> 31) % 128

    monkeypatch.setattr("raysearch.tables.text._TEXTS_AT_ONCE", 2)
    counts = np.bincount([bucket(each) for each in (" zü", "zür", "ür ", " 東 ")], minlength=128)
    np.testing.assert_allclose(hashed_trigrams(["other", "", "x", "zür/東"], 128)[3], counts / np.linalg.norm(counts))


@pytest.mark.parametrize(
    ("values", "choices", "kind"),
    [
        (TITLES, {}, "text"),
        (TITLES, {"categorical": ("a",)}, "categorical"),
        (TITLES[:8] * 6, {}, "categorical"),
        ([f"{title} {grade}" for title in TITLES for grade in "abcdef"] * 6, {}, "text"),
        ([f"sample {number}" for number in range(48)], {}, "left out"),
        ([f"{title.replace(' ', '.')}@example.org" for title in TITLES], {}, "left out"),
        ([f"{number * 2654435761:x}-{number:04}" for number in range(48)], {}, "left out"),
        ([f"{title} " * 6 for title in TITLES], {}, "left out"),
    ],
    ids=["titles", "option", "few titles", "many repeated titles", "numbered", "addresses", "codes", "long"],
)
def test_only_varied_short_text_is_hashed(values, choices, kind):
    assert plan_columns(column(values), ColumnChoices(**choices)).columns[0].kind == kind


@pytest.mark.parametrize(
    ("heading", "copies", "kind"),
    [
        ("Name", 1, "left out"),
        ("CustomerName", 2, "left out"),
        ("patient", 1, "left out"),
        ("billing_address_1", 1, "left out"),
        ("name", 2, "text"),
        ("product name", 1, "text"),
    ],
)
def test_text_that_says_who_a_row_is_stays_out_unless_asked_for(heading, copies, kind):
    frame = pd.DataFrame({heading: [f"{title} {grade}" for title in TITLES for grade in "abcdef"] * copies})
    assert plan_columns(frame, ColumnChoices()).columns[0].kind == kind
    assert plan_columns(frame, ColumnChoices(use=(heading,))).columns[0].kind == "text"

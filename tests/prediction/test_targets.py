import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_digits, load_wine

from raysearch.errors import InputError
from raysearch.prediction.targets import TO_TRAIN, read_target

WINE, DIGITS = pd.Series(load_wine().target), pd.Series(load_digits().target)
PROGRESSION = pd.Series(load_diabetes().target)
AGES = load_diabetes(as_frame=True, scaled=False).data["age"]


def read(column, task=None):
    return read_target(column, "y", task=task, decimal=None, table="t.csv")


@pytest.mark.parametrize(
    ("column", "task", "n_classes"),
    [
        (WINE, None, 3),
        (WINE.astype("str"), None, 3),
        (WINE.map({0: "red", 1: "Red ", 2: "white"}), None, 2),
        (WINE == 1, None, 2),
        ((WINE == 1) * 0.5, None, 2),
        (DIGITS * 3 + DIGITS.index % 3, None, 30),
        (PROGRESSION, None, 0),
        (PROGRESSION.map("{:.1f}".format).str.replace(".", ","), None, 0),
        (AGES, None, 0),
        (WINE, "regression", 0),
        (pd.Series(range(50)), "regression", 0),
        (WINE / 4, "classification", 3),
    ],
)
def test_the_task_follows_from_the_values_unless_given(column, task, n_classes):
    target = read(column, task)
    assert (target.task, target.n_classes) == ("classification" if n_classes else "regression", n_classes)
    assert len(target.rows) == len(target.values) == len(column)


def test_empty_labels_and_rare_classes_are_skipped_and_counted():
    column = WINE.map({0: "b", 1: "c", 2: "d"})
    column[:5] = [None, "", "N/A", "a", "a"]
    target = read(column)
    assert (target.n_empty, target.n_classes) == (3, 3) and "'a' (2 in all)" in target.notes[0]
    np.testing.assert_array_equal(target.rows, np.arange(5, len(WINE)))
    np.testing.assert_array_equal(target.values, WINE[5:])


def test_a_word_among_quantities_is_skipped_and_named():
    column = PROGRESSION.astype("str")
    column[:2] = ["pending", ""]
    target = read(column)
    assert target.n_empty == 2 and "'pending'" in target.notes[0]
    np.testing.assert_array_equal(target.values, PROGRESSION[2:])


@pytest.mark.parametrize(
    ("column", "task", "cause"),
    [
        (pd.Series([None] * 50), None, "is empty"),
        (pd.Series(["yes"] * 50), None, "only one value"),
        (pd.Series(["yes"] * 50 + ["no"] * 4), None, "only one class with at least 5 rows.*'no'"),
        (pd.Series(range(50)), None, "looks like an identifier"),
        (pd.Series([f"P{n}" for n in range(50)]), None, "looks like an identifier"),
        (PROGRESSION, "classification", "214 values in 442 rows"),
        (WINE[50:65], None, "15 usable labels"),
        (WINE.map({0: "a", 1: "b", 2: "c"}), "regression", "'a', which is not a number"),
        (pd.Series([*map(str, PROGRESSION[:20] / 7), *["tbd"] * 3]), None, "'tbd' among quantities"),
        (pd.Series(pd.date_range("2020-01-01", periods=50)), None, "holds dates"),
        (pd.Series([[1], [2]] * 25), None, "lists or records"),
        (pd.Series([f"c{n % 201}" for n in range(1005)]), None, "201 classes"),
    ],
)
def test_a_target_that_cannot_be_learnt_is_refused_with_the_cause(column, task, cause):
    with pytest.raises(InputError, match=f"column 'y' of t.csv .*{cause}"):
        read(column, task)


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        ([*"0123456789", None], tuple(range(10))),
        ([*"01011"], (0, 1)),
        (["2", "3", "4", "more", "more", "more", "2", "3"], ("2", "3", "4", "more")),
        ([1.0, 2.0, 2.0, 5.0, 4.0, np.nan], (1, 2, 4, 5)),
        (["Yes", "yes ", "Yes", "No", "Maybe", ""], ("Maybe", "No", "Yes")),
        ([True, False, True, True, False, None], (False, True)),
        ([*"+-+-+"], ("+", "-")),
        (["36 months", "60 months"] * 3, ("36 months", "60 months")),
        ([34, 51, 47, 29, 62], ()),
        ([0.5, 1, 2, 3, 4], ()),
    ],
)
def test_a_handful_of_labels_keeps_every_class_in_the_users_spelling(cells, classes):
    target = read_target(pd.Series(cells), "y", task=None, decimal=None, table="t.csv", needs=TO_TRAIN)
    assert target.classes == classes and list(map(type, target.classes)) == list(map(type, classes))
    assert len(target.rows) == sum(pd.notna(cell) and cell != "" for cell in cells)

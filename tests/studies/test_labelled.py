from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from raysearch.errors import InputError
from raysearch.studies.labelled import load_tables, table_names

CLASSES = ["b", "a", "b", "a"]


@pytest.fixture
def load(tmp_path):
    def write_and_load(**columns):
        pd.DataFrame(columns).to_parquet(tmp_path / "credit-g.parquet")
        [table] = load_tables(["31", "CREDIT-G"], tmp_path)
        return table

    return write_and_load


def test_every_column_is_kept_as_numbers_or_categories(load):
    numeric = {
        "small": np.array([1, 2, 3, 4], dtype="uint8"),
        "nullable": pd.array([1, None, 3, 4], dtype="Int64"),
        "price": [Decimal("1.5"), None, Decimal(2), Decimal(3)],
        "empty": [np.nan] * 4,
    }
    other = {
        "text": ["x", None, "y", "x"],
        "flag": [True, False, True, True],
        "day": pd.date_range("2020-01-01", periods=4),
        "code": pd.Categorical([10, 20, 10, None]),
        "nothing": [None] * 4,
    }
    table = load(target=CLASSES, **numeric, **other)
    assert table.name == "credit-g"
    assert list(table.features) == [*numeric, *other]
    assert list(table.features.select_dtypes("category")) == list(other)
    np.testing.assert_array_equal(table.features[list(numeric)].to_numpy()[1], [2, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    "target",
    [CLASSES, [1, -1, 1, -1], [7.0, 2.0, 7.0, 2.0], [True, False] * 2, pd.Categorical(CLASSES, ["a", "unused", "b"])],
)
def test_classes_are_coded_from_zero_without_gaps(load, target):
    labels = load(x=range(4), target=target).labels
    assert labels.dtype == np.int64
    assert labels.tolist() == [1, 0, 1, 0]


def test_rows_without_a_class_are_left_out_with_a_warning(load, caplog):
    table = load(x=range(5), target=["b", None, "a", "b", "a"])
    assert table.features["x"].to_dict() == {0: 0, 1: 2, 2: 3, 3: 4}
    assert table.labels.tolist() == [1, 0, 1, 0]
    assert "left out 1 of 5 rows" in caplog.text


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"x": range(4), "class": CLASSES}, "no column 'target'"),
        ({"target": CLASSES}, "no column besides"),
        ({"x": range(4), "target": ["a"] * 4}, "fewer than two classes"),
        ({"x": range(4), "target": [None] * 4}, "fewer than two classes"),
        ({"x": [], "target": []}, "fewer than two classes"),
        ({"x": range(4), "target": [0.5, 1.5] * 2}, "regression"),
        ({"x": range(4), "target": [0, np.inf] * 2}, "regression"),
        ({"x": range(400), "target": np.arange(400) // 2}, "regression"),
        ({"x": range(4), "target": list("abcd")}, "an id"),
        ({"x": [[1, 2]] * 4, "target": CLASSES}, "'x' of credit-g holds lists"),
        ({"x": [{"a": 1}] * 4, "target": CLASSES}, "'x' of credit-g holds lists or records"),
    ],
)
def test_a_table_that_cannot_be_classified_is_refused(load, columns, reason):
    with pytest.raises(InputError, match=reason):
        load(**columns)


def test_every_missing_file_is_named_before_any_is_read(tmp_path):
    (tmp_path / "sick.parquet").write_text("not Parquet")
    with pytest.raises(InputError, match=r"has no dna\.parquet, openml-61\.parquet\."):
        load_tables(["sick", "dna", "61"], tmp_path)


@pytest.mark.parametrize("kept", [0, 100])
def test_a_truncated_file_is_named(load, tmp_path, kept):
    load(x=range(4), target=CLASSES)
    path = tmp_path / "credit-g.parquet"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"credit-g\.parquet cannot be read as Parquet"):
        load_tables(["credit-g"], tmp_path)


def test_a_data_dir_that_is_no_folder(tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        load_tables(["sick"], tmp_path / "absent")


def test_a_copy_of_mice_protein_loses_the_columns_that_spell_out_its_class(tmp_path):
    frame = pd.DataFrame({"MouseID": list("wxyz"), "DYRK1A_N": range(4), "Genotype": CLASSES, "target": CLASSES})
    frame.to_parquet(tmp_path / "MiceProtein.parquet")
    [table] = load_tables(["miceprotein"], tmp_path)
    assert list(table.features) == ["DYRK1A_N"]


def test_a_folder_holds_the_users_own_tables_under_any_name(tmp_path):
    for name in ("Ward 7.v2", "2024", "._2024"):
        pd.DataFrame({"x": range(4), "target": CLASSES}).to_parquet(tmp_path / f"{name}.parquet")

    def names(datasets, papers=("sick", "dna")):
        return [table.name for table in load_tables(table_names(datasets, tmp_path, papers), tmp_path)]

    assert names(None) == ["2024", "Ward 7.v2"]
    assert names("Ward 7.v2.parquet, 2024") == ["Ward 7.v2", "2024"]
    with pytest.raises(InputError, match=r"has no ward\.parquet\. It has .*Ward 7\.v2"):
        names("ward")
    (tmp_path / "2024.parquet").rename(tmp_path / "sick.parquet")
    with pytest.raises(InputError, match=r"has no dna\.parquet"):
        names(None)

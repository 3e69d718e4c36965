import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from raysearch import TabularEncoder
from raysearch.errors import InputError
from raysearch.workflows.embed import embed
from tests.samples import tumours
from tests.tables.samples import people

PEOPLE = people(60).drop(columns="id")
NUMBERS = np.random.default_rng(0).normal(size=(40, 4))


def test_a_pipeline_learns_from_the_embedding(encoder):
    frame = tumours()
    labels = frame.pop("target")
    pipeline = make_pipeline(encoder, StandardScaler(), LogisticRegression()).fit(frame[:150], labels[:150])
    assert pipeline.score(frame[150:], labels[150:]) > labels[150:].value_counts(normalize=True).max() + 0.1


def test_labels_change_nothing(encoder):
    without = encoder.fit_transform(PEOPLE)
    np.testing.assert_array_equal(encoder.fit_transform(PEOPLE, np.arange(len(PEOPLE)) % 2), without)
    with pytest.warns(UserWarning, match="Left out 'target': named like a label"):
        np.testing.assert_array_equal(encoder.fit_transform(PEOPLE.assign(target=PEOPLE["age"] > 40)), without)


def test_frames_come_out_with_names_and_the_index(encoder):
    frame = PEOPLE.set_axis(range(500, 560))
    both = make_column_transformer((encoder, ["income", "city"]), ("passthrough", ["age"]))
    out = both.set_output(transform="pandas").fit_transform(frame)
    assert list(out) == [*(f"tabularencoder__z{index}" for index in range(16)), "passthrough__age"]
    assert out.index.equals(frame.index) and out.notna().all(axis=None)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("convert", [pl.from_pandas, pd.DataFrame.to_numpy, lambda frame: frame.to_numpy().tolist()])
def test_every_container_gives_the_same_embedding(encoder, convert):
    expected = encoder.fit_transform(PEOPLE)
    np.testing.assert_array_equal(encoder.transform(convert(PEOPLE)), expected)
    np.testing.assert_array_equal(encoder.fit_transform(convert(PEOPLE)), expected)


def test_named_columns_are_found_by_name(encoder):
    expected = encoder.fit_transform(PEOPLE)
    np.testing.assert_array_equal(encoder.transform(PEOPLE.assign(more=1).iloc[:, ::-1]), expected)
    assert encoder.transform(PEOPLE[:0]).shape == (0, 16)
    with pytest.raises(InputError, match="no column 'age'"):
        encoder.transform(PEOPLE.drop(columns="age"))
    with pytest.warns(UserWarning, match="60 cells in 'city'") as caught:
        encoder.transform(PEOPLE.assign(city="Oslo"))
    assert [warning.filename for warning in caught] == [__file__]


def test_an_array_with_one_column_more_is_refused_also_after_loading(encoder, tmp_path):
    encoder.set_params(ignore=3).fit(NUMBERS).save(tmp_path)
    loaded = TabularEncoder.load(tmp_path)
    assert loaded.columns_ == ["0", "1", "2"]
    np.testing.assert_array_equal(loaded.transform(NUMBERS), encoder.transform(NUMBERS))
    with pytest.raises(InputError, match="5 columns without names, and the encoder was trained on 4"):
        loaded.transform(np.c_[np.arange(40), NUMBERS])


def test_a_saved_encoder_keeps_its_search_and_serves_embed(encoder, tmp_path):
    expected = encoder.fit(PEOPLE).save(tmp_path / "saved").transform(PEOPLE)
    loaded = TabularEncoder.load(tmp_path / "saved")
    pd.testing.assert_frame_equal(loaded.results_, encoder.results_)
    assert [pick.label for pick in loaded.pick_] == encoder.results_["label"].tolist() == ["MR 0.3"]
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    embed(tmp_path / "saved", tmp_path / "people.csv", tmp_path / "z.parquet")
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "z.parquet"), expected)


def test_loading_imports_neither_ray_nor_mlflow(encoder, tmp_path):
    encoder.fit(NUMBERS).save(tmp_path)
    script = (
        "import sys, raysearch; z = raysearch.TabularEncoder.load(sys.argv[1]).transform([[1, 2, 3, 4]]);"
        "print(z.shape, {'ray', 'mlflow', 'optuna'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "(1, 16) set()\n"


def test_saving_replaces_nothing_but_an_earlier_save(encoder, tmp_path):
    encoder.set_params(run=tmp_path / "run").fit(NUMBERS).save(tmp_path / "run").save(tmp_path / "saved")
    encoder.set_params(run=None).fit(PEOPLE).save(tmp_path / "saved")
    assert TabularEncoder.load(tmp_path / "saved").columns_ == list(PEOPLE)
    (tmp_path / "encoder").mkdir()
    for folder, message in [("run", "another search"), ("run/run.json", "is a file"), (".", "not a saved encoder")]:
        with pytest.raises(InputError, match=message):
            encoder.save(tmp_path / folder)


def test_by_default_nothing_stays_on_disk(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    encoder.fit(PEOPLE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("parameters", "table", "message"),
    [
        ({"seed": -1}, PEOPLE, "seed is -1"),
        ({"max_steps": 0.5}, PEOPLE, "max_steps is 0.5"),
        ({"ignore": "agee"}, PEOPLE, "Did you mean 'age'"),
        ({}, "people.csv", "is a path"),
        ({}, PEOPLE[:12], "12 rows, too few"),
        ({"use": "age"}, PEOPLE[["age"]].assign(age=1), "all rows are alike"),
        ({}, PEOPLE[["age", "age"]], "more than one column named 'age'"),
    ],
)
def test_bad_input_is_named(encoder, parameters, table, message):
    with pytest.raises(InputError, match=message):
        encoder.set_params(**parameters).fit(table)


@pytest.mark.parametrize("fitted_order", [[0, 1, 2, 3], [3, 2, 1, 0]])
def test_columns_named_by_whole_numbers_are_found_by_name(encoder, fitted_order):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)))
    encoder.fit(frame[fitted_order])
    np.testing.assert_array_equal(encoder.transform(frame), encoder.transform(frame[[3, 2, 1, 0]]))

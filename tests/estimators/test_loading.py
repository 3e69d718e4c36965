import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from raysearch import TabularEncoder
from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.runs.fingerprints import count_seen
from tests.tables.samples import people

PEOPLE = people(60).assign(outcome=lambda frame: frame["age"] > 45)


def test_a_loaded_encoder_keeps_its_options_and_a_refit_says_that_it_trains_anew(encoder, tmp_path):
    encoder.set_params(ids=("id",), ignore=("outcome",), categorical=("age",), seed=7, run=tmp_path / "run")
    encoder.fit(PEOPLE).save(tmp_path / "saved")
    for folder in ("run", "saved"):
        loaded = TabularEncoder.load(tmp_path / folder)
        assert loaded.get_params() == encoder.get_params() | {"run": None}
    assert clone(loaded).fit(PEOPLE).columns_ == encoder.columns_
    with pytest.warns(UserWarning, match="FrozenEstimator"), pytest.raises(InputError, match="'outcome'"):
        make_pipeline(loaded, LogisticRegression()).fit(PEOPLE.drop(columns="outcome"), PEOPLE["outcome"])
    with pytest.warns(UserWarning, match="FrozenEstimator"):
        make_pipeline(loaded, LogisticRegression()).fit(PEOPLE, PEOPLE["outcome"])
    assert "outcome" not in loaded.columns_


def test_a_frozen_encoder_is_never_trained_again(encoder, tmp_path, monkeypatch):
    expected = encoder.set_params(ids="id", ignore="outcome").fit(PEOPLE).save(tmp_path).transform(PEOPLE)
    monkeypatch.delattr("raysearch.workflows.select.select")
    pipeline = make_pipeline(FrozenEstimator(TabularEncoder.load(tmp_path)), LogisticRegression())
    assert np.isfinite(cross_val_score(pipeline, PEOPLE, PEOPLE["outcome"], cv=2, error_score="raise")).all()
    np.testing.assert_array_equal(pipeline.fit(PEOPLE, PEOPLE["outcome"])[0].transform(PEOPLE), expected)


def test_row_hashes_are_saved_where_a_run_keeps_them_and_replace_no_other_file(encoder, tmp_path):
    encoder.set_params(only=["age", "city"]).fit(PEOPLE).save(tmp_path / "saved").save(tmp_path / "saved")
    assert encoder.columns_ == ["age", "city"]
    assert list(tmp_path.rglob("rows.npy")) == [tmp_path / "saved/rows.npy"]
    assert count_seen(tmp_path / "saved", PEOPLE, SavedEncoder.load(tmp_path / "saved").preprocessor) == 60
    np.save(tmp_path / "rows.npy", [1])
    with pytest.raises(InputError, match="belongs to no saved encoder"):
        encoder.save(tmp_path)


@pytest.mark.parametrize("convert", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_embeds_as_its_dense_form(encoder, convert):
    counts = np.random.default_rng(0).poisson(0.5, (50, 6))
    expected = encoder.fit_transform(counts)
    np.testing.assert_array_equal(encoder.fit_transform(convert(counts)), expected)
    with pytest.raises(InputError, match="10,000,000,000 cells"):
        encoder.fit(convert((100_000, 100_000)))


def test_transform_warns_of_drift_and_refuses_a_blank_table(encoder):
    encoder.set_params(ids="id").fit(PEOPLE)
    with pytest.warns(UserWarning, match="column 'age' has 100% of its values outside"):
        encoder.transform(PEOPLE.assign(age=PEOPLE["age"] * 12))
    with pytest.raises(InputError, match="nothing to embed"):
        encoder.transform(pd.DataFrame(None, PEOPLE.index, PEOPLE.columns))

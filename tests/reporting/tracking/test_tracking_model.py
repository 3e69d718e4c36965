"""The picked encoder as an MLflow model."""

import mlflow
import numpy as np
import pandas as pd
import pytest

from raysearch import TabularEncoder
from raysearch.runs.folder import RunFolder
from tests.in_process import TINY_SPACE, skip_reports, train_in_process
from tests.tables.samples import people

PEOPLE = people().astype({"city": "category"}).set_axis(range(100, 140))


@pytest.fixture
def encoder(store, tmp_path, monkeypatch):
    train_in_process(monkeypatch)
    skip_reports(monkeypatch)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    (tmp_path / "space.yaml").write_text(TINY_SPACE.replace("[MR]", "[MR, DO]"))
    return TabularEncoder(space="space.yaml", max_steps=3, ids="id", run="run")


def test_the_model_predicts_on_the_original_frame_and_the_users_run_is_left_alone(encoder, store):
    with mlflow.start_run(run_name="mine") as mine:
        expected = encoder.set_params(mlflow=True).set_output(transform="pandas").fit_transform(PEOPLE)
        assert mlflow.active_run() is mine
        untouched = store.run("mine")
    assert (untouched.info.status, untouched.data.params, untouched.data.metrics) == ("RUNNING", {}, {})

    assert store.parent(store.run("select the table -o run")) is None
    search = mlflow.search_runs(experiment_names=["raysearch select"], filter_string="tags.encoder LIKE '%'").iloc[0]
    model = mlflow.pyfunc.load_model(search["tags.encoder"])
    pd.testing.assert_frame_equal(model.predict(PEOPLE), expected, check_column_type=False)
    assert np.isfinite(model.predict(PEOPLE.assign(age=None, extra=1))).all(axis=None)


def test_an_encoder_is_logged_once(encoder, store, tmp_path):
    encoder.fit(PEOPLE)
    for _ in range(2):
        store.log(RunFolder(tmp_path / "run"))
        (search,) = store.runs("tags.level = 'search'")
        # As if a crash had come just before the run was complete.
        store.client.delete_tag(search.info.run_id, "mlflow.raysearch.digest")
    (model,) = store.client.search_logged_models([search.info.experiment_id])
    assert (model.model_uri, len(search.outputs.model_outputs)) == (search.data.tags["encoder"], 1)
    assert not list(tmp_path.rglob("*.pkl"))

"""The picked encoder as an MLflow model."""

import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from raysearch import TabularEncoder
from raysearch.errors import InputError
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


@pytest.fixture
def served(encoder, store, tmp_path):
    """Sends a JSON body to the request handler of MLflow's scoring server."""
    from mlflow.pyfunc.scoring_server import invocations

    encoder.fit(PEOPLE)
    store.log(RunFolder(tmp_path / "run"))
    model = mlflow.pyfunc.load_model(store.run("select the table -o run").data.tags["encoder"])

    def ask(**body):
        answer = invocations(json.dumps(body), "application/json", model, None).response
        return pd.DataFrame(json.loads(answer)["predictions"]).to_numpy()

    return ask


@pytest.mark.filterwarnings("error:In the table")
def test_every_json_form_gives_what_transform_gives(served, encoder):
    frame = PEOPLE.head(3).assign(city=lambda rows: rows["city"].mask(rows.index == 101), age=[30, 40, None])
    expected, rows = encoder.transform(frame), json.loads(frame.to_json(orient="records", date_format="iso"))
    columns = {name: [row[name] for row in rows] for name in frame}
    split = {"columns": list(frame), "data": [list(row.values()) for row in rows]}
    for form, body in [("dataframe_records", rows), ("dataframe_split", split), ("instances", rows), ("inputs", rows)]:
        np.testing.assert_allclose(served(**{form: body}), expected, atol=1e-5, err_msg=form)
    np.testing.assert_allclose(served(inputs=columns), expected, atol=1e-5)
    for row, z in zip(rows, expected, strict=True):
        np.testing.assert_allclose([served(inputs=row), served(instances=[row])], [[z], [z]], atol=1e-5)

    with pytest.warns(UserWarning, match="column 'age' has 1 value very far outside"):
        served(inputs=rows[0] | {"age": 30_000})
    with pytest.raises(mlflow.MlflowException) as refusal:
        served(dataframe_records=[{name: value for name, value in rows[0].items() if name != "city"}])
    assert refusal.value.get_http_status_code() == 400 and "'city'" in refusal.value.serialize_as_json()
    assert isinstance(refusal.value, InputError)


def test_a_pipeline_saved_by_mlflow_sklearn_loads(encoder):
    pipeline = make_pipeline(encoder, LogisticRegression()).fit(PEOPLE, PEOPLE.index % 2)
    trusted = [f"{TabularEncoder.__module__}.TabularEncoder"]
    mlflow.sklearn.save_model(pipeline, "model", pip_requirements=[], skops_trusted_types=trusted)
    loaded = mlflow.sklearn.load_model("model")

    assert Path("model/model.skops").exists()
    np.testing.assert_array_equal(loaded.predict_proba(PEOPLE), pipeline.predict_proba(PEOPLE))
    pd.testing.assert_frame_equal(loaded[0].results_, encoder.results_)
    assert (loaded[0].pick_, loaded[0].get_params()) == (encoder.pick_, encoder.get_params())


def test_a_model_that_version_0_1_logged_predicts_the_same():
    """The files are as that version logged them, except for two absolute paths."""
    folder = Path(__file__).with_name("logged_by_0_1")
    example = pd.read_json(folder / "example.json")
    z = mlflow.pyfunc.load_model(str(folder / "model")).predict(example[["age", "income", "city"]])
    np.testing.assert_allclose(z, example.filter(regex=r"^z\d+$"), atol=1e-4)

"""Commands that are logged under a search."""

import socket

import mlflow
import pytest

from raysearch.tracking import ModelFolder, logging_steps, pyfunc
from tests.samples import tumours
from tests.selected import selected
from tests.tracking.folders import run_folder


def test_steps_go_under_their_search_with_their_model(store, tmp_path, monkeypatch, caplog):
    frame = tumours(40)
    folder, unlogged = selected(tmp_path / "run", frame), run_folder(tmp_path / "unlogged")
    store.log(folder)
    signature = mlflow.models.infer_signature(frame)
    model = ModelFolder(folder.path / "encoder", pyfunc.__name__, "predictor", signature.to_dict())
    with logging_steps(folder.path, unlogged.path) as log_step:
        log_step(unlogged.path, "evaluate y", {}, {})
        log_step(folder.path, "evaluate y", {"--target": "y", "task": None}, {"auc": 0.75, "r2": None})
        uri = log_step(folder.path, "train y", {"target": "y"}, {}, model)
    store.log(folder)

    assert store.names("tags.level = 'step'") == ["evaluate y with run", "train y with run"]
    step = store.run("evaluate y with run")
    assert store.parent(step).info.run_name == "select table -o run"
    assert (step.info.status, step.data.metrics) == ("FINISHED", {"auc": 0.75})
    assert step.data.params == {"run": "run", "target": "y"}
    assert store.run("train y with run").data.tags["predictor"] == uri
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    loaded = mlflow.pyfunc.load_model(uri)
    assert (loaded.predict(frame).shape, loaded.metadata.signature) == ((40, 16), signature)
    assert not [record for record in caplog.records if record.name.startswith("raysearch")]


@pytest.mark.parametrize("has_store", [False, True])
def test_a_search_that_was_not_logged_starts_nothing(has_store, request, tmp_path, monkeypatch, caplog):
    if has_store:
        request.getfixturevalue("store")
    monkeypatch.setattr("raysearch.tracking.steps.Writer", lambda location: pytest.fail("it started"))
    run = run_folder(tmp_path / "run").path
    with logging_steps(run, tmp_path / "no run folder") as log_step:
        assert log_step(run, "evaluate y", {}, {}) is None
    assert (tmp_path / "mlflow.db").exists() == has_store and not caplog.messages


def test_a_server_that_is_down_costs_one_warning(tmp_path, monkeypatch, caplog):
    run = run_folder(tmp_path / "run").path
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:s3cret@127.0.0.1:{silent.getsockname()[1]}")
        with logging_steps(run) as log_step:
            assert [log_step(run, "evaluate y", {}, {}) for _ in range(2)] == [None, None]
    (warning,) = caplog.messages
    assert "refused" in warning and "s3cret" not in warning

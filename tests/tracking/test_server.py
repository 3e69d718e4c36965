"""MLflow's own server on loopback, behind a front that refuses some requests."""

import itertools
import shutil
import threading
import time

import mlflow
import pytest
from mlflow import MlflowClient, MlflowException
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from tests.samples import tumours
from tests.selected import selected
from tests.tracking.folders import LOW, run_folder, selection, trained
from tests.tracking.stores import Store


@pytest.fixture
def serve(store, monkeypatch):
    """Serves `store` through `front(request, forward)`, which returns a response, and returns a client."""
    from mlflow.server import app, handlers

    # Left to open the store itself, the server would make it this whole process's tracking URI.
    monkeypatch.setattr(handlers, "_tracking_store", store.client._tracking_client.store)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
    fronts = []

    @Request.application
    def application(request):
        return fronts[-1](request, lambda: Response.from_app(app, request.environ, buffered=True))

    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield lambda front: fronts.append(front) or MlflowClient(f"http://127.0.0.1:{server.port}")
    server.shutdown()


@pytest.mark.parametrize(("status", "takes_effect"), [(429, False), (504, True)])
def test_every_request_is_retried_and_nothing_is_made_twice(
    status, takes_effect, serve, store, empty_database, tmp_path
):
    """A gateway can time out on a request that the server then carries out."""
    folder, tries = selected(tmp_path / "run", tumours(40)), {}

    def refuse_two_in_three(request, forward):
        if next(tries.setdefault(request.path, itertools.count(1))) % 3 == 0:
            return forward()
        if takes_effect:
            forward()
        return Response(status=status)

    assert store.log(folder, serve(refuse_two_in_three)).artifact_error is None

    undisturbed = Store(shutil.copy(empty_database, tmp_path / "undisturbed.db"))
    undisturbed.log(folder)
    search = store.run("select table -o run")
    for each in (store, undisturbed):
        each.client.delete_tag(each.run("select table -o run").info.run_id, "encoder")  # it holds a random id
    assert store.contents() == undisturbed.contents()
    assert len(store.client.search_logged_models([search.info.experiment_id])) == len(search.outputs.model_outputs) == 1


def test_retry_after_is_obeyed(serve, store, tmp_path):
    times = []

    def busy_for_a_second(request, forward):
        times.append(time.monotonic())
        return Response(status=429, headers={"Retry-After": "1"}) if times[-1] < times[0] + 1 else forward()

    store.log(run_folder(tmp_path / "run"), serve(busy_for_a_second))
    assert store.names() == ["select sick -o run"]


def test_retries_end_where_the_user_says(serve, store, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    refused = []

    def refuse_runs(request, forward):
        return (refused.append(1) or Response(status=429)) if request.path.endswith("runs/create") else forward()

    with pytest.raises(MlflowException, match="429"):
        store.log(run_folder(tmp_path / "run"), serve(refuse_runs))
    assert len(refused) == 3


def test_a_server_without_logged_models_gets_the_encoder_as_an_artifact(serve, store, tmp_path, monkeypatch):
    frame = tumours(40)
    client = serve(lambda request, forward: Response(status=404) if "logged-models" in request.path else forward())
    assert store.log(selected(tmp_path / "run", frame), client).artifact_error is None

    search = store.run("select table -o run")
    assert (search.info.status, search.data.tags["encoder"]) == ("FINISHED", f"runs:/{search.info.run_id}/encoder")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    assert mlflow.pyfunc.load_model(search.data.tags["encoder"]).predict(frame).shape == (40, 16)


def test_runs_end_although_their_files_cannot_be_stored_and_get_them_later(serve, store, tmp_path):
    folder = run_folder(tmp_path / "run", [trained(LOW)], [selection([LOW], [LOW])], command="cc18")
    client = serve(lambda request, forward: forward())
    (tmp_path / "mlruns").write_text("a file is in the way")
    assert isinstance(store.log(folder, client).artifact_error, OSError)
    assert len(store.names("attributes.status = 'FINISHED'")) == len(store.names()) == 4

    (tmp_path / "mlruns").unlink()
    assert store.log(folder, client).artifact_error is None
    assert [each.path for each in client.list_artifacts(store.run("sick, split 0").info.run_id)] == ["models.json"]

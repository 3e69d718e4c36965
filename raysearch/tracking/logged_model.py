"""Logs a folder as an MLflow model. Its files are copied as they are: nothing is pickled or run."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from mlflow import MlflowException
from mlflow.entities import LoggedModel, LoggedModelOutput, LoggedModelStatus
from mlflow.models import Model, ModelSignature

from raysearch.tracking.entries import Entry, ModelFolder
from raysearch.tracking.retries import RetryingClient


def log_model(client: RetryingClient, experiment_id: str, run_id: str, entry: Entry) -> str:
    """Log the entry's model unless its run has it already, and return the model's URI."""
    folder = entry.model
    assert folder
    tag, digest = f"raysearch.{folder.name}", folder.digest or "only"

    def find() -> LoggedModel | None:
        query = f"source_run_id = '{run_id}' AND tags.`{tag}` = '{digest}'"
        return next(iter(client.search_logged_models([experiment_id], query)), None)

    def find_output() -> LoggedModelOutput | None:
        outputs = client.get_run(run_id).outputs
        models = outputs.model_outputs if outputs else []
        return next((each for each in models if each.model_id == model.model_id), None)

    try:
        found = find()
    except MlflowException as error:
        if error.error_code != "ENDPOINT_NOT_FOUND":
            raise
        # Before MLflow 3, a model is a folder among its run's artifacts.
        with _saved(folder, Model(folder.name, run_id)) as files:
            client.log_artifacts(run_id, files, folder.name)
        return f"runs:/{run_id}/{folder.name}"

    name = re.sub(r"""[/:.%"']""", "_", f"{Path(entry.folder).name} {folder.name}")  # MLflow refuses these
    model: LoggedModel = found or client.create_once(
        lambda: client.create_logged_model(experiment_id, name, run_id, {tag: digest}, entry.params), find
    )
    # A model is ready only once all of it is there, so one that a crash left half-written is filled in.
    if model.status != LoggedModelStatus.READY:
        described = Model(model.artifact_location, run_id, model_uuid=model.model_id, model_id=model.model_id)
        with _saved(folder, described) as files:
            client.log_model_artifacts(model.model_id, files)
        if not find_output():
            output = LoggedModelOutput(model.model_id, step=0)
            client.create_once(lambda: client.log_outputs(run_id, [output]), find_output)
        client.finalize_logged_model(model.model_id, "READY")
    return model.model_uri


@contextmanager
def _saved(folder: ModelFolder, described: Model) -> Iterator[str]:
    """Yield a temporary folder that holds the model in MLflow's layout."""
    from mlflow.pyfunc import save_model

    if folder.signature:
        described.signature = ModelSignature.from_dict(folder.signature)
    with tempfile.TemporaryDirectory() as files:
        save_model(
            files,
            loader_module=folder.loader,
            data_path=str(folder.path.resolve()),
            mlflow_model=described,
            pip_requirements=[_requirement()],
        )
        yield files


def _requirement() -> str:
    """Return where this raysearch came from, as `pip freeze` does: a bare name could fetch someone else's package."""
    installed = metadata.distribution("raysearch")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"raysearch @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"raysearch @ {origin['url']}" if origin else f"raysearch=={installed.version}"

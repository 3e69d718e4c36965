"""Finds or creates the experiment that a run folder is logged in."""

import os
from functools import partial

from mlflow import MlflowException
from mlflow.entities import Experiment, Run
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from raysearch.errors import RaysearchError
from raysearch.tracking.database import ARTIFACT_ROOT, OUR_ARTIFACTS, relocate_artifacts
from raysearch.tracking.entries import FOLDER, KEY, TOP, Source
from raysearch.tracking.store import Store

_KIND = {"mlflow.experimentKind": "custom_model_development"}
_EXPERIMENTS_A_SEARCH = 100


def experiment_for(store: Store, source: Source) -> str:
    """Return the id of the experiment that has the folder's runs, or else of the one that should get them."""
    top = find_top_run(store, source.id)
    experiment = store.client.get_experiment(top.info.experiment_id) if top else _named_or_new(store, source)
    _keep_artifacts_beside(store, experiment)
    for name, value in source.experiment_tags.items():
        if name not in experiment.tags:
            store.client.set_experiment_tag(experiment.experiment_id, name, value)
    return experiment.experiment_id


def find_top_run(store: Store, folder_id: str) -> Run | None:
    """Return the folder's top run, in whichever experiment it is, with that experiment ready for artifacts."""
    if store.is_databricks:  # a workspace has an experiment for every notebook
        experiments = [each] if (each := _from_environment(store)) else []
    else:
        experiments = page = store.client.search_experiments()
        while page.token:
            page = store.client.search_experiments(page_token=page.token)
            experiments = [*experiments, *page]
    by_id = {each.experiment_id: each for each in experiments}
    ids, query = list(by_id), f"tags.`{FOLDER}` = '{folder_id}' AND tags.`{KEY}` = '{TOP}'"
    for first in range(0, len(ids), _EXPERIMENTS_A_SEARCH):
        for run in store.client.search_runs(ids[first : first + _EXPERIMENTS_A_SEARCH], query):
            _keep_artifacts_beside(store, by_id[run.info.experiment_id])
            return run
    return None


def _from_environment(store: Store) -> Experiment | None:
    if name := os.environ.get("MLFLOW_EXPERIMENT_NAME"):
        return store.client.get_experiment_by_name(name)
    return store.client.get_experiment(given) if (given := os.environ.get("MLFLOW_EXPERIMENT_ID")) else None


def _named_or_new(store: Store, source: Source) -> Experiment:
    if (given := _from_environment(store)) and given.lifecycle_stage == "active":
        return given
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or source.experiment
    if store.is_databricks and not name.startswith("/"):
        raise RaysearchError("Databricks needs a path in MLFLOW_EXPERIMENT_NAME, such as /Users/YOU/raysearch")
    # As a URI, since MLflow misreads a plain path that has a percent sign.
    location = store.database and (store.database.parent / ARTIFACT_ROOT / OUR_ARTIFACTS).as_uri()
    numbered, number = name, 1
    while True:
        find = partial(store.client.get_experiment_by_name, numbered)
        if find() is None:
            create = partial(store.client.create_experiment, numbered, location, _KIND | source.experiment_tags)
            try:
                store.client.create_once(create, find)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
        if (experiment := find()) and experiment.lifecycle_stage == "active":
            return experiment
        # A deleted experiment keeps its name, so its successor gets a number.
        number += 1
        numbered = f"{name} ({number})"


def _keep_artifacts_beside(store: Store, experiment: Experiment) -> None:
    if store.database and is_local_uri(location := experiment.artifact_location):
        relocate_artifacts(store.database, experiment.experiment_id, location, local_file_uri_to_path)

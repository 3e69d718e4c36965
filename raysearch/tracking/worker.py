"""The process that talks to MLflow. It reads pickled messages, and answers each with one line of JSON."""

import gc
import json
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import filelock

from raysearch.tracking import watchdog
from raysearch.tracking.entries import Source, Step
from raysearch.tracking.location import Location

# The worker of a killed driver holds the lock until its last request is answered.
_LOCK_SECONDS = 30


def _answers() -> Iterator[dict[str, Any]]:
    # The collector takes a fifth of MLflow's import, and finds nothing in it to free.
    gc.disable()
    import mlflow

    from raysearch.tracking.experiments import experiment_for, find_top_run
    from raysearch.tracking.mirror import Mirror
    from raysearch.tracking.store import open_store

    watchdog.start()
    store = open_store(mlflow.get_tracking_uri(), Location().database)
    gc.freeze()
    gc.enable()
    with ExitStack() as locks:
        while True:
            watchdog.stop()
            message = pickle.load(sys.stdin.buffer)
            answer: dict[str, Any] = {}
            if isinstance(message, Source):
                locks.enter_context(filelock.FileLock(message.lock, timeout=_LOCK_SECONDS))
                experiment_id = experiment_for(store, message)
                mirror = Mirror(store.client, experiment_id, message.id)
                answer = {"experiment_id": experiment_id, "keys": mirror.read_runs()}
            elif isinstance(message, Step):
                if (top := find_top_run(store, message.folder_id)) is None:
                    yield answer
                    continue
                mirror = Mirror.under(store.client, top)
                answer = {"model_uri": mirror.put(message.entry)}
            else:
                mirror.put(message)
            yield answer | ({"artifact_error": _reason(mirror.artifact_error)} if mirror.artifact_error else {})


def _reason(error: BaseException) -> str:
    """Return the error's message, or the system's own where MLflow has wrapped that in layers of text."""
    if isinstance(error, filelock.Timeout):
        return "another command is logging this run folder"
    cause = error
    while deeper := cause.__cause__ or cause.__context__:
        cause = deeper
    return str(cause if isinstance(cause, OSError) else error).strip() or type(error).__name__


def main() -> None:
    # MLflow prints to standard output, so the answers get a descriptor of their own.
    with os.fdopen(os.dup(1), "w") as driver:
        os.dup2(2, 1)
        try:
            for answer in _answers():
                print(json.dumps(answer), file=driver, flush=True)
        except Exception as error:
            print(json.dumps({"error": _reason(error)}), file=driver)


if __name__ == "__main__":
    main()

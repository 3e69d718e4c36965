"""The driver's end of the process that talks to MLflow.

MLflow takes its telemetry and retry settings from the environment alone, prints as it pleases, cannot be
interrupted, and would hold the interpreter lock that Tune needs. In its own process none of that reaches the user.
"""

import json
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any

from raysearch.errors import RaysearchError
from raysearch.tracking.entries import Entry, Source, Step
from raysearch.tracking.location import Location

_UNLESS_SET = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
_ALWAYS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",  # an answer must mean that the store has it
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # saves a request for each run
}
# These would tie our metrics to the model that the user has made active.
_NEVER = {"MLFLOW_ACTIVE_MODEL_ID", "_MLFLOW_ACTIVE_MODEL_ID"}


class TrackingError(RaysearchError):
    """The store cannot be written to. The message holds no credentials."""


class Writer:
    """Starts the process that talks to MLflow, and sends it one message at a time."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._artifact_error = ""
        inherited = {name: value for name, value in location.environment.items() if name not in _NEVER}
        ours = {"MLFLOW_TRACKING_URI": location.uri, "PYTHONPATH": os.pathsep.join(sys.path)}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=location.directory,
            env=_UNLESS_SET | inherited | _ALWAYS | ours,
            # Ctrl-C is for the driver, which has a last entry to send. Windows has only the second option.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def open(self, source: Source) -> tuple[str, set[str]]:
        """Return the experiment's id, and the keys of the folder's runs that the store already has."""
        answer = self._ask(source)
        return answer["experiment_id"], set(answer["keys"])

    def put(self, entry: Entry) -> None:
        """Send one entry, and wait until the store has its run. Call `check_artifacts` after the last one."""
        self._ask(entry)

    def log_step(self, step: Step) -> str | None:
        """Return the URI of the step's model, if one was logged."""
        answer = self._ask(step)
        self.check_artifacts()
        return answer.get("model_uri")

    def check_artifacts(self) -> None:
        """Raise if files could not be stored. That does not stop the runs, which usually go to another place."""
        if self._artifact_error:
            raise self._error(self._artifact_error)

    def kill(self) -> None:
        """End the process. Safe at any moment, and from any thread."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:
            pass

    def _ask(self, message: Source | Entry | Step) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        # If it has ended, its last answer says why. Windows reports a broken pipe as a plain OSError.
        with suppress(OSError):
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()
        answer = json.loads(self._process.stdout.readline() or '{"error": "it stopped answering"}')
        if "error" in answer:
            raise self._error(answer["error"])
        self._artifact_error = answer.get("artifact_error", "")
        return answer

    def _error(self, reason: str) -> TrackingError:
        return TrackingError(self._location.redacted(reason).splitlines()[0][:300])

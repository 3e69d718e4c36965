"""Logs commands such as `evaluate` and `train` under the search whose encoder they use."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from raysearch.errors import InputError
from raysearch.tracking.database import holds_folder
from raysearch.tracking.entries import TOP, Entry, ModelFolder, Step, as_metrics, as_params
from raysearch.tracking.location import Location
from raysearch.tracking.writer import Writer

logger = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 60


class StepLogger:
    """Logs finished steps. Trouble with MLflow is one warning, never an error."""

    def __init__(self, runs: tuple[Path, ...]) -> None:
        self._location, self._start = Location(), time.time()
        self._folder_ids: dict[Path, str] = {}
        self._writer: Writer | None = None
        with self._warning_instead_of_error():
            self._folder_ids = _logged_folders(runs, self._location)
            self._writer = Writer(self._location) if self._folder_ids else None

    def __call__(
        self,
        run: Path,
        name: str,
        params: Mapping[str, Any],
        metrics: Mapping[str, float | None],
        model: ModelFolder | None = None,
    ) -> str | None:
        """Log one step under the search in the folder `run`, and return the URI of `model` if that was logged."""
        if self._writer is None or run not in self._folder_ids:
            return None
        timeout = threading.Timer(_LONGEST_WAIT_SECONDS, self._writer.kill)
        with self._warning_instead_of_error():
            folder = run.resolve()
            entry = Entry(
                f"step {uuid.uuid4().hex}",
                TOP,
                f"{name} with {folder.name}",
                round(self._start * 1000),
                time.time() - self._start,
                params=as_params({"run": folder.name, **params}),
                tags={"level": "step"},
                metrics=as_metrics(metrics),
                model=model,
                folder=str(folder),
            )
            timeout.start()
            try:
                return self._writer.log_step(Step(self._folder_ids[run], entry))
            finally:
                timeout.cancel()
        return None

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None

    @contextmanager
    def _warning_instead_of_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.close()
            reason = self._location.redacted(str(error)).rstrip(".")
            logger.warning("MLflow %s did not get all of this command's result: %s.", self._location.name, reason)


@contextmanager
def logging_steps(*runs: Path, enabled: bool = True) -> Iterator[StepLogger]:
    """Yield a function that logs a finished step under the search in one of the folders `runs`.

    Enter it as the command starts, so that MLflow's process loads while the command works.
    """
    with closing(StepLogger(runs if enabled else ())) as log_step:
        yield log_step


def _logged_folders(runs: tuple[Path, ...], location: Location) -> dict[Path, str]:
    """Return the id of each run folder that the store may hold. Only a SQLite file can be asked without MLflow."""
    from raysearch.runs.folder import RunFolder

    ids = {}
    for run in runs:
        with suppress(InputError):  # an encoder saved without its search
            ids[run] = RunFolder(run).manifest().id
    database = location.database
    return {run: each for run, each in ids.items() if database is None or holds_folder(database, each)}

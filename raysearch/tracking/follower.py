"""Keeps MLflow up to date with a run folder, during a search or after it."""

from __future__ import annotations

import logging
import shlex
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING

from raysearch.errors import RaysearchError
from raysearch.tracking.entries import RunStatus
from raysearch.tracking.layout import MODEL_TABLE, Layout
from raysearch.tracking.location import Location
from raysearch.tracking.writer import TrackingError, Writer

if TYPE_CHECKING:
    from raysearch.runs.folder import RunFolder

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 30, 600
_INTERRUPT_SECONDS = 2  # for marking the top run as killed
_SILENT_SECONDS = 15


@contextmanager
def following(folder: RunFolder) -> Iterator[None]:
    """Log the models that the body adds to a claimed folder. Trouble with MLflow is one warning, never an error."""
    follower = _Follower(folder)
    thread = threading.Thread(target=follower.follow, name="mlflow", daemon=True)
    thread.start()
    try:
        try:
            yield
        except Exception:
            with follower.ending("FAILED"):
                _wait_for(thread)
            raise
        with follower.ending("FINISHED"):
            _wait_for(thread)
    finally:
        follower.interrupt()
        thread.join(_INTERRUPT_SECONDS)
        follower.kill()


def sync(folder: RunFolder, *, all_models: bool = False) -> None:
    """Log whatever MLflow lacks of the folder. Raises RaysearchError if the store cannot be written to.

    Of a large study only the picks become runs, unless `all_models`.
    """
    follower = _Follower(folder, all_models=all_models)
    try:
        with follower.ending(_status_of(folder)):
            follower.attempt()
    except TrackingError as error:
        raise RaysearchError(follower.trouble(error)) from None


def _status_of(folder: RunFolder) -> RunStatus:
    """Return how the folder's last command ended, as far as its files say."""
    import pyarrow.parquet

    records, selections = folder.journal.latest().values(), folder.selections()
    if not selections or pyarrow.parquet.read_metadata(folder.path / "results.parquet").num_rows != len(records):
        return "KILLED"
    if folder.manifest().command == "select":
        return "FINISHED" if all(selection.picks for selection in selections) else "FAILED"
    return "FAILED" if any(record.outcome.status == "failed" for record in records) else "FINISHED"


class _Follower:
    def __init__(self, folder: RunFolder, *, all_models: bool = False) -> None:
        self._all_models = all_models
        self._folder, self._location = replace(folder, path=folder.path.resolve()), Location()
        self._report_command = f"raysearch report {shlex.quote(str(folder.path))}"
        self._ended, self._interrupted = threading.Event(), threading.Event()
        self._status: RunStatus = "RUNNING"
        self._writer: Writer | None = None

    @contextmanager
    def ending(self, status: RunStatus) -> Iterator[None]:
        """Tell the follower that the journal is complete, and the user why the body takes long, if it does."""
        self._status = status
        self._ended.set()
        message = f"MLflow is catching up. Ctrl-C loses nothing: `{self._report_command}` logs the rest."
        notice = threading.Timer(_SILENT_SECONDS, logger.info, ["%s", message])
        notice.start()
        try:
            yield
        finally:
            notice.cancel()

    def interrupt(self) -> None:
        self._status = "KILLED"
        self._interrupted.set()
        self._ended.set()

    def kill(self) -> None:
        if self._writer:
            self._writer.kill()

    def trouble(self, error: Exception) -> str:
        return (
            f"MLflow {self._location.name} cannot be written to: {str(error).rstrip('.')}. Nothing is lost: once it "
            "works, or MLFLOW_TRACKING_URI names another store, the same command or "
            f"`{self._report_command}` catches up."
        )

    def follow(self) -> None:
        pause, warned = _FIRST_RETRY_SECONDS, False
        while not self._interrupted.is_set():
            try:
                return self.attempt()
            except Exception as error:
                if not warned and not self._interrupted.is_set():
                    logger.warning("%s", self.trouble(error))
                warned = True
            if self._ended.is_set():
                return
            self._ended.wait(pause)
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)

    def attempt(self) -> None:
        """Log from the journal's start until the search has ended."""
        before = Layout(self._folder)
        self._writer = writer = Writer(self._location)
        with closing(writer):
            experiment_id, logged = writer.open(before.source)
            writer.put(before.top("RUNNING"))
            offset = 0
            while not self._ended.wait(_POLL_SECONDS):
                records, offset = self._folder.journal.read_from(offset)
                for entry in before.below_top({record.id: record for record in records}.values()):
                    if self._ended.is_set():
                        break
                    writer.put(entry)
                    logged.add(entry.key)

            after, n_without_run = Layout(self._folder), 0
            if not self._interrupted.is_set():
                entries, n_without_run = after.final_entries(logged, all_models=self._all_models)
                for entry in takewhile(lambda _: not self._interrupted.is_set(), entries):
                    writer.put(entry)
            writer.put(after.top(self._status))
            writer.check_artifacts()
        if self._interrupted.is_set():
            return
        if n_without_run:
            logger.info(
                "To save time, %s models that no searcher picked are in MLflow as rows of each split's %s. "
                "`%s --all-models` makes each a run.",
                f"{n_without_run:,}",
                MODEL_TABLE,
                self._report_command,
            )
        logger.info("To browse the models in MLflow, %s", self._location.how_to_browse(experiment_id))


def _wait_for(thread: threading.Thread) -> None:
    while thread.is_alive():
        thread.join(_POLL_SECONDS)  # on Windows, Ctrl-C cannot interrupt a wait without a timeout

"""Makes MLflow's runs equal to a folder's entries, from whatever state an earlier attempt left them in."""

import hashlib
import json
import time
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from mlflow.entities import Metric, Param, Run, RunTag

from raysearch.tracking.entries import DIGEST, FOLDER, KEY, TOP, Entry
from raysearch.tracking.retries import RetryingClient

_PAGE, _NAME_LENGTH = 1000, 250
_METRICS_A_BATCH = 800  # a batch holds 1,000 values, with its parameters and tags


@dataclass(frozen=True)
class _StoredRun:
    """The part of a stored run that decides what is left to write."""

    id: str
    start: int
    status: str
    digest: str | None
    removable_tags: list[str]
    params: tuple[str, ...]
    metrics: dict[str, float]

    @classmethod
    def of(cls, run: Run) -> "_StoredRun":
        info, data = run.info, run.data
        digest, removable = data.tags.get(DIGEST), _removable(data.tags)
        return cls(info.run_id, info.start_time, info.status, digest, removable, tuple(data.params), data.metrics)


class Mirror:
    """Writes entries to one experiment.

    A run's key is written with the run itself, so it is never made twice. Its digest is written after its content,
    so one that a crash left half-written is filled in.
    """

    def __init__(self, client: RetryingClient, experiment_id: str, folder_id: str) -> None:
        self._client, self._experiment_id, self._folder_id = client, experiment_id, folder_id
        self._ours = f"tags.`{FOLDER}` = '{folder_id}'"
        self._stored: dict[str, _StoredRun] = {}
        self.artifact_error: Exception | None = None  # after one, runs are written without their files

    @classmethod
    def under(cls, client: RetryingClient, top: Run) -> "Mirror":
        """Return a mirror for adding new runs below a folder's top run, without reading the others."""
        mirror = cls(client, top.info.experiment_id, top.data.tags[FOLDER])
        mirror._stored[TOP] = _StoredRun.of(top)
        return mirror

    def read_runs(self) -> list[str]:
        """Learn what the store holds of the folder, and return the runs' keys."""
        token, doubles = None, []
        while True:
            page = self._client.search_runs([self._experiment_id], self._ours, max_results=_PAGE, page_token=token)
            for run in page:
                if self._stored.setdefault(run.data.tags[KEY], _StoredRun.of(run)).id != run.info.run_id:
                    doubles.append(run.info.run_id)
            if not (token := page.token):
                break
        # A server can still carry out a request that its client has given up on and made again.
        for run_id in doubles:
            self._client.delete_run(run_id)
        return list(self._stored)

    def put(self, entry: Entry) -> str | None:
        """Create or update the entry's run. Return the URI of its model, if that was logged just now."""
        tags = _content_tags(entry, self._stored[entry.parent].id if entry.parent else None)
        digest, model_uri = _digest_of(entry, tags), None
        if (stored := self._stored.get(entry.key)) is None:
            stored, tags = _StoredRun.of(self._create(entry, tags)), {}
        if stored.digest != digest:
            if entry.artifacts or entry.tables or entry.model:
                model_uri = self._log_files(stored.id, entry)
                # Without its digest, the run gets its files from the next attempt.
                digest = "incomplete" if self.artifact_error else digest
            if entry.model and model_uri:
                tags[entry.model.name] = model_uri
            self._log_values(stored, entry, tags | {DIGEST: digest})
        if stored.status != entry.status:
            self._client.set_terminated(stored.id, entry.status, stored.start + round(entry.seconds * 1000))
        self._stored[entry.key] = replace(
            stored,
            status=entry.status,
            digest=digest,
            removable_tags=_removable(entry.tags),
            params=tuple(entry.params),
            metrics=entry.metrics,
        )
        return model_uri

    def _create(self, entry: Entry, tags: dict[str, str]) -> Run:
        def find() -> Run | None:
            # By time, since a key holds the name of a table, which a filter may be unable to quote.
            query = f"{self._ours} AND attributes.start_time = {entry.start}"
            runs = self._client.search_runs([self._experiment_id], query)
            return next((run for run in runs if run.data.tags[KEY] == entry.key), None)

        tags = tags | {FOLDER: self._folder_id, KEY: entry.key}
        return self._client.create_once(
            lambda: self._client.create_run(self._experiment_id, entry.start, tags, entry.name[:_NAME_LENGTH]), find
        )

    def _log_files(self, run_id: str, entry: Entry) -> str | None:
        if self.artifact_error:
            return None
        try:
            for name in entry.artifacts:
                directory = PurePosixPath(name).parent
                self._client.log_artifact(
                    run_id, str(Path(entry.folder, name)), str(directory) if directory.name else None
                )
            for name, table in entry.tables.items():
                self._client.log_text(run_id, table, name)  # `log_table` would append to an earlier copy
            if entry.model:
                from raysearch.tracking.logged_model import log_model

                return log_model(self._client, self._experiment_id, run_id, entry)
        except Exception as error:
            self.artifact_error = error
        return None

    def _log_values(self, stored: _StoredRun, entry: Entry, tags: dict[str, str]) -> None:
        for name in stored.removable_tags:
            if name not in entry.tags:
                self._client.delete_tag(stored.id, name)
        # MLflow shows a metric's newest value, and drops a point that it holds with the same timestamp.
        now = time.time_ns() // 10**6
        metrics = [
            Metric(name, value, now, 0) for name, value in entry.metrics.items() if stored.metrics.get(name) != value
        ]
        for name, curve in entry.curves.items():
            metrics += [Metric(name, value, stored.start, step) for step, value in curve]
        while len(metrics) > _METRICS_A_BATCH:
            self._client.log_batch(stored.id, metrics[:_METRICS_A_BATCH])
            del metrics[:_METRICS_A_BATCH]
        # MLflow refuses to change a parameter, as a renamed folder or a wider space would.
        params = [Param(name, value) for name, value in entry.params.items() if name not in stored.params]
        self._client.log_batch(stored.id, metrics, params, [RunTag(*each) for each in tags.items()])


def _content_tags(entry: Entry, parent_id: str | None) -> dict[str, str]:
    tables = entry.tables and json.dumps([{"path": name, "type": "table"} for name in entry.tables])
    special = {
        "mlflow.parentRunId": parent_id,
        "mlflow.note.content": entry.description,
        "mlflow.loggedArtifacts": tables,
    }
    return entry.tags | {name: value for name, value in special.items() if value}


def _digest_of(entry: Entry, tags: dict[str, str]) -> str:
    """Hash the run's content. Stores hold these, so a change of form would have every model written again."""
    model = entry.model.digest if entry.model else ""
    content = [tags, entry.params, entry.metrics, entry.curves, entry.artifacts | entry.tables, model]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _removable(tags: dict[str, str]) -> list[str]:
    """Return the tags that are removed from a run once its entry no longer has them."""
    return [name for name in tags if name.partition(".")[0] in ("pick", "picked", "picked_by", "reason")]

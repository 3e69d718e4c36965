"""Lays a run folder out as MLflow runs: a parent, one for each model, and in a study one for each table and split."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from raysearch.tracking import descriptions, views
from raysearch.tracking.entries import TOP, Entry, ModelFolder, RunStatus, Source, as_metrics, as_params
from raysearch.tracking.models import model_entry, model_key, model_table, pick_summary

if TYPE_CHECKING:
    from raysearch.runs.folder import RunFolder
    from raysearch.runs.records import Record

MODEL_TABLE = "models.json"
MAX_BACKLOG = 1_000  # about a minute of logging to SQLite
# The UI loads the newest 100 runs first. A journal has no clock times, so each run is dated a few milliseconds
# before the folder's start, which lists the tree from the top down.
_TABLES_BEFORE, _SPLITS_BEFORE, _MODELS_BEFORE = 1, 200, 400


class Layout:
    """Turns a run folder into MLflow entries. It reads the manifest and the picks once, when it is created."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._manifest, self._selections = folder, folder.manifest(), folder.selections()
        self._is_study = self._manifest.command != "select"
        self._start = round(self._manifest.started.timestamp() * 1000)
        self._splits: set[tuple[str, int]] = set()
        self._n_models = 0
        self._pickers: dict[tuple[str, int, str], list[str]] = defaultdict(list)
        for selection in self._selections:
            for seed in selection.seeds:
                for pick in selection.picks:
                    self._pickers[selection.table, seed, pick.key].append(selection.searcher)

    @property
    def source(self) -> Source:
        """Return the folder's id, MLflow experiment and lock file.

        Searches share an experiment, where they can be compared. A study would bury them, so it has its own.
        """
        manifest = self._manifest
        experiment = f"raysearch {manifest.command}"
        if self._is_study:
            experiment += f" {manifest.started:%Y-%m-%d} {manifest.id[:6]}"
        tags = views.experiment_tags(in_study=self._is_study)
        return Source(manifest.id, experiment, tags, str(self._folder.path / ".mlflow.lock"))

    def top(self, status: RunStatus) -> Entry:
        """Return the run of the search or study itself."""
        manifest, path, journal = self._manifest, self._folder.path, self._folder.journal.path
        params = {**manifest.settings, "run": path.name, "space": manifest.details.get("space")}
        # A later command can widen the space, and a parameter cannot change, so the tag has the latest.
        tags = as_params({name: manifest.details.get(name) or None for name in ("space", "command_line")})
        tags |= {"level": "study" if self._is_study else "search", "run_folder": str(path)}
        metrics = self._summary()
        if self._is_study:
            command, description = manifest.command, descriptions.of_study(manifest)
        else:
            params["table"] = ", ".join(manifest.tables)
            command, description = f"select {params['table']}", descriptions.of_searches(self._selections)
            if picks := [pick.label for selection in self._selections for pick in selection.picks]:
                records = self._folder.journal.latest().values()
                settings, scores = pick_summary([record for record in records if record.id in self._pickers])
                tags |= {"pick": ", ".join(picks), **settings}
                seconds = sum(record.seconds for record in records)
                metrics |= scores | as_metrics({"models": len(records), "picks": len(picks), "train_seconds": seconds})
        return Entry(
            TOP,
            None,
            f"{command} -o {path.name}",
            self._start,
            max(0, journal.stat().st_mtime - self._start / 1000) if journal.exists() else 0,
            status,
            description,
            as_params(params),
            tags,
            metrics,
            artifacts=self._report_files(),
            # While a search runs, the folder may still hold the encoder of an earlier pick.
            model=self._encoder() if status == "FINISHED" else None,
            folder=str(path),
        )

    def final_entries(self, logged: Container[str], *, all_models: bool = False) -> tuple[Iterator[Entry], int]:
        """Return the runs below the top once the search has ended, and the number of models that get no run.

        A study that has too many models left to log, besides the keys in `logged`, gives runs only to its picks.
        """
        records = self._folder.journal.latest().values()
        with_run = [each for each in records if each.id in self._pickers or model_key(each) in logged]
        if all_models or not self._is_study or len(records) - len(with_run) <= MAX_BACKLOG:
            with_run = list(records)
        return chain(self._groups(records), self.below_top(with_run)), len(records) - len(with_run)

    def below_top(self, records: Iterable[Record]) -> Iterator[Entry]:
        """Yield the records' runs, each after any table's and split's run that it is the first to need."""
        for record in records:
            parent = TOP
            if self._is_study:
                parent = json.dumps([record.table, record.seed])
                yield from self._new_groups(record.table, record.seed, {})
            self._n_models += 1
            start = self._start - _MODELS_BEFORE - self._n_models
            yield model_entry(record, parent, start, self._pickers.get(record.id, []), in_study=self._is_study)

    def _groups(self, records: Iterable[Record]) -> Iterator[Entry]:
        """Yield a study's runs for tables and splits. A split's run gets a table of all its models."""
        by_split = defaultdict(list)
        for record in records if self._is_study else ():
            by_split[record.table, record.seed].append((record, self._pickers.get(record.id, [])))
        for split, models in by_split.items():
            yield from self._new_groups(*split, {MODEL_TABLE: model_table(models)})

    def _new_groups(self, table: str, seed: int, tables: dict[str, str]) -> Iterator[Entry]:
        if (table, seed) in self._splits:
            return
        searches = [each for each in self._selections if each.table == table]
        if all(table != seen for seen, _ in self._splits):
            seeds = {each for search in searches for each in search.seeds}
            yield Entry(
                json.dumps([table]),
                TOP,
                table,
                self._start - _TABLES_BEFORE - sum(name < table for name in self._manifest.tables),
                description=descriptions.of_searches([each for each in searches if set(each.seeds) == seeds]),
                params={"table": table},
                tags={"level": "table"},
            )
        self._splits.add((table, seed))
        yield Entry(
            json.dumps([table, seed]),
            json.dumps([table]),
            f"{table}, split {seed}",
            self._start - _SPLITS_BEFORE - seed,
            description=descriptions.of_searches([each for each in searches if seed in each.seeds]),
            params={"table": table, "seed": str(seed)},
            tags={"level": "split"},
            tables=tables,
        )

    def _summary(self) -> dict[str, float]:
        path = self._folder.path / "summary.json"
        return as_metrics(json.loads(path.read_bytes())) if path.exists() else {}

    def _encoder(self) -> ModelFolder | None:
        description = self._folder.path / "encoder" / "encoder.json"  # it holds a checksum of the weights
        if not description.exists():
            return None
        digest = hashlib.sha256(description.read_bytes()).hexdigest()[:16]
        return ModelFolder(description.parent, f"{__package__}.pyfunc", "encoder", digest=digest)

    def _report_files(self) -> dict[str, str]:
        path = self._folder.path
        files = [*path.glob("report.html"), *sorted(path.glob("figures/*.png"))]
        return {file.relative_to(path).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}

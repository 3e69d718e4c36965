"""`evaluate`: whether the embedding of a run, or of which run, helps to predict a labelled column."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.prediction.comparison import Comparison, affordable_rows, compare, sample_rows
from raysearch.prediction.control import untrained
from raysearch.prediction.folds import N_FOLDS
from raysearch.prediction.rivals import max_tree_inputs
from raysearch.prediction.targets import TO_EVALUATE, Target, Task
from raysearch.prediction.verdict import Verdict, verdict_on
from raysearch.runs.fingerprints import count_seen
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions
from raysearch.tables.names import quoted
from raysearch.workflows.labels import labels_of
from raysearch.workflows.user_table import UserTable

_FUSION_ROWS = 8_192


@dataclass(frozen=True)
class Evaluation:
    name: str
    target: Target
    n_rows: int
    n_scored: int
    n_seen: int | None  # of those scored, in the first run's pretraining; None if the run folder does not say
    comparison: Comparison
    verdict: Verdict
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        contenders = self.comparison.contenders
        return {
            "target": self.name,
            "task": self.target.task,
            "classes": self.target.n_classes or None,
            "metric": self.comparison.metric,
            "rows": {
                "table": self.n_rows,
                "empty_label": self.target.n_empty,
                "scored": self.n_scored,
                "seen_in_pretraining": self.n_seen,
            },
            "folds": N_FOLDS,
            "repeats": self.comparison.n_repeats,
            "runs": self.comparison.embeddings,
            "results": [
                {
                    "labels": each.n_labels,
                    "scores": {name: asdict(each.score(name)) for name in contenders},
                    "embedding_lead": {
                        name: asdict(each.lead("embedding", name)) for name in contenders if name != "embedding"
                    },
                }
                for each in self.comparison.standings
            ],
            "notes": self.notes,
            "use": self.verdict.use,
            "best": self.verdict.best,
            "clear": self.verdict.clear,
            "verdict": self.verdict.sentence,
        }


def evaluate(
    run: Path,
    table: Path,
    target: str,
    *,
    other_runs: Sequence[Path] = (),
    labels: Sequence[Path] = (),
    task: Task | None = None,
    max_rows: int | None = None,
    seed: int = 0,
    decimal: str | None = None,
    reading: ReadingOptions = INFERRED,
) -> Evaluation:
    """Compare the runs' embeddings with the raw features at predicting `target`.

    The raw features are the columns that the first run reads. `labels` are files from `suggest`.
    """
    encoders = {each: SavedEncoder.load(each) for each in (run, *other_runs)}
    first = UserTable.read(table, encoders[run].preprocessor, reading, decimal)
    column = labels_of(first, target, labels, decimal, may_be_new=bool(labels))
    name, found = column.name, column.read(task, TO_EVALUATE)

    n_inputs, n_classes = len(first.preprocessor.source), found.n_classes
    kept = sample_rows(found.values, n_classes, max_rows or affordable_rows(n_inputs, n_classes), seed)
    rows, values = found.rows[kept], found.values[kept]
    if values.min() == values.max():
        raise InputError(f"column {quoted(name)} has one value in all {len(rows):,} sampled rows. Raise --max-rows.")
    if not n_classes:
        # No measure depends on the labels' unit, and the squares of huge ones would overflow.
        values = values / np.abs(values).max()

    notes = list(found.notes)
    if labels:
        notes.append("Rows from `suggest` are no fair sample, so the scores hold only for rows like them.")
    if found.n_empty:
        notes.append(f"Rows skipped for an empty label: {found.n_empty:,} of {len(first.frame):,}.")
    if len(rows) < len(found.rows):
        notes.append(
            f"To bound the time, a sample of {len(rows):,} of the {len(found.rows):,} labelled rows is used; "
            "--max-rows changes that."
        )
    if n_inputs > max_tree_inputs(n_classes):
        notes.append(
            f"To bound the time, the boosted trees get the {max_tree_inputs(n_classes):,} of {n_inputs:,} inputs "
            "that go best with each fold's own labels."
        )
    embeddings, seen = {}, {}
    for each, encoder in encoders.items():
        read = first if each == run else UserTable.of_frame(first.frame, first.name, encoder.preprocessor, decimal)
        if name in first.frame:
            read.target_column(name)
        inputs = read.inputs(rows, check=True)
        control = untrained(encoder, read.sample(_FUSION_ROWS, seed), seed)
        embeddings[str(each)] = encoder.embed(inputs), control.embed(inputs)
        seen[each] = count_seen(each, read.frame.iloc[rows], read.preprocessor)
        notes += [*read.notes, f"{each}: " * (len(encoders) > 1) + _seen_note(seen[each], len(rows))]
        if set(read.preprocessor.columns) != set(first.preprocessor.columns):
            notes.append(f"{each} reads other columns than {run}, whose columns are the raw features.")

    comparison = compare(embeddings, first.inputs(rows), values, n_classes, seed)
    verdict, notes = verdict_on(comparison), list(dict.fromkeys(notes))
    return Evaluation(name, found, len(first.frame), len(rows), seen[run], comparison, verdict, notes)


def _seen_note(n_seen: int | None, n_scored: int) -> str:
    if n_seen is None:
        return "The run folder keeps no row fingerprints, so it is not known whether pretraining saw these rows."
    if n_seen == 0:
        return "Pretraining saw none of the scored rows."
    return (
        f"Pretraining saw {n_seen:,} of the {n_scored:,} scored rows, without their labels. "
        "On new rows the embedding may do a little worse."
    )

"""`evaluate`: whether a run's embedding helps to predict a labelled column."""

from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.prediction.comparison import CONTENDERS, Comparison, affordable_rows, compare, sample_rows
from raysearch.prediction.folds import N_FOLDS
from raysearch.prediction.rivals import max_tree_inputs
from raysearch.prediction.targets import Target, Task, read_target
from raysearch.prediction.verdict import Verdict, verdict_on
from raysearch.pretraining.draws import Draws
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.methods.control import ControlCandidate
from raysearch.runs.encoder import SavedEncoder
from raysearch.runs.fingerprints import count_seen
from raysearch.tables.names import listed, locate, quoted
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.reading import read_table
from raysearch.tables.reading_options import INFERRED, ReadingOptions
from raysearch.tables.totals import without_totals


@dataclass(frozen=True)
class Evaluation:
    name: str
    target: Target
    n_rows: int
    n_scored: int
    n_seen: int | None  # of those scored, in pretraining; None if the run folder does not say
    comparison: Comparison
    verdict: Verdict
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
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
            "results": [
                {
                    "labels": each.n_labels,
                    "scores": {name: asdict(each.score(name)) for name in CONTENDERS},
                    "embedding_lead": {
                        name: asdict(each.lead("embedding", name)) for name in CONTENDERS if name != "embedding"
                    },
                }
                for each in self.comparison.standings
            ],
            "notes": self.notes,
            "use": self.verdict.use,
            "verdict": self.verdict.sentence,
        }


def evaluate(
    run: Path,
    table: Path,
    target: str,
    *,
    task: Task | None = None,
    max_rows: int | None = None,
    seed: int = 0,
    decimal: str | None = None,
    reading: ReadingOptions = INFERRED,
) -> Evaluation:
    encoder, frame = SavedEncoder.load(run), read_table(table, reading)
    frame = without_totals(frame, name=str(table))
    name = _target_column(target, list(frame.columns), encoder.preprocessor, str(table))
    preprocessor = encoder.preprocessor.adapted(frame, name=str(table), decimal=decimal)
    found = read_target(frame[name], name, task=task, decimal=decimal or preprocessor.decimal, table=str(table))

    n_inputs, n_classes = len(preprocessor.source), found.n_classes
    kept = sample_rows(found.values, n_classes, max_rows or affordable_rows(n_inputs, n_classes), seed)
    rows, labels = found.rows[kept], found.values[kept]
    if labels.min() == labels.max():
        raise InputError(f"column {quoted(name)} has one value in all {len(rows):,} sampled rows. Raise --max-rows.")
    if not n_classes:
        # No measure depends on the labels' unit, and the squares of huge ones would overflow.
        labels = labels / np.abs(labels).max()
    unknown: Counter[str] = Counter()
    raw = _inputs(preprocessor, frame, rows, str(table), unknown)
    n_seen = count_seen(run, frame.iloc[rows], preprocessor)

    notes = list(found.notes)
    if found.n_empty:
        notes.append(f"Rows skipped for an empty label: {found.n_empty:,} of {len(frame):,}.")
    if len(rows) < len(found.rows):
        notes.append(
            f"To bound the time, a sample of {len(rows):,} of the {len(found.rows):,} labelled rows is used; "
            "--max-rows changes that."
        )
    if n_inputs > max_tree_inputs(n_classes):
        notes.append(
            f"To bound the time, the trees get the {max_tree_inputs(n_classes):,} of {n_inputs:,} inputs "
            "that go best with each fold's own labels."
        )
    if unknown:
        notes.append(
            f"Cells with values that the encoder does not know, read as missing or as no category: "
            f"{unknown.total():,}, in {listed([column for column, _ in unknown.most_common()])}."
        )
    notes.append(_seen_note(n_seen, len(rows)))

    comparison = compare(encoder.embed(raw), raw, untrained_embedding(raw, seed), labels, n_classes, seed)
    return Evaluation(name, found, len(frame), len(rows), n_seen, comparison, verdict_on(comparison), notes)


@torch.inference_mode()
def untrained_embedding(matrix: NDArray[np.float32], seed: int) -> NDArray[np.float32]:
    network = encoder_of(ControlCandidate(), matrix.shape[1])
    return network(network.initial_weights(Draws(seed)), torch.from_numpy(matrix))[0].numpy()


def _target_column(target: str, names: list[str], preprocessor: Preprocessor, table: str) -> str:
    (position,) = locate([target], names, table=table, why="which --target names")
    if position in locate(preprocessor.columns, names, table=table, why="which the encoder was trained on"):
        name = quoted(names[position])
        raise InputError(
            f"the encoder was trained on column {name}, so its embedding contains the answer. "
            f"Run `select` again with --ignore {name}."
        )
    return names[position]


def _inputs(
    preprocessor: Preprocessor, frame: pd.DataFrame, rows: NDArray[np.int64], table: str, unknown: Counter[str]
) -> NDArray[np.float32]:
    try:
        return preprocessor.transform(frame.iloc[rows], name=table, unknown=unknown)
    except InputError:
        # That message counts the chosen rows. Slices of the table give the row number that the user can look up.
        for first in range(0, len(frame), len(rows)):
            preprocessor.transform(frame.iloc[first : first + len(rows)], name=table)
        raise


def _seen_note(n_seen: int | None, n_scored: int) -> str:
    if n_seen is None:
        return "The run folder keeps no row fingerprints, so it is not known whether pretraining saw these rows."
    if n_seen == 0:
        return "Pretraining saw none of the scored rows."
    return (
        f"Pretraining saw {n_seen:,} of the {n_scored:,} scored rows, without their labels. "
        "On new rows the embedding may do a little worse."
    )

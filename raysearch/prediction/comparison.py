"""Embeddings and their rivals, cross-validated on the same folds and the same labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from raysearch.prediction import rivals
from raysearch.prediction.folds import (
    LOPSIDED,
    N_FOLDS,
    Interval,
    RowNumbers,
    folds,
    label_counts,
    shuffled_evenly,
    strata_of,
)
from raysearch.prediction.rivals import Array, n_outputs

Metric = Literal["accuracy", "roc_auc", "r2"]

RAW = ("raw_linear", "raw_trees", "raw_extra_trees")
MAX_REPEATS = 3
# Rows x inputs x fitted functions that take about a minute.
_WORK = 25_000_000


@dataclass(frozen=True)
class Standing:
    """The contenders' scores in each fold, for one number of labels."""

    n_labels: int
    by_fold: dict[str, Array]

    def score(self, contender: str) -> Interval:
        interval = Interval.over_folds(self.by_fold[contender])
        return replace(interval, high=min(interval.high, 1.0))

    def lead(self, contender: str, over: str) -> Interval:
        return Interval.over_folds(self.by_fold[contender] - self.by_fold[over])

    def beats(self, contender: str, *rivals: str) -> bool:
        return all(self.lead(contender, rival).low > 0 for rival in rivals)

    def best_of(self, *contenders: str) -> str:
        return max(contenders, key=lambda contender: self.by_fold[contender].mean())


@dataclass(frozen=True)
class Comparison:
    metric: Metric
    n_repeats: int
    runs: list[str]
    standings: list[Standing]  # fewest labels first

    @property
    def embeddings(self) -> dict[str, str]:
        """The runs' names, by their embeddings' keys among the contenders."""
        return {_numbered("embedding", position): run for position, run in enumerate(self.runs)}

    @staticmethod
    def control_of(embedding: str) -> str:
        return embedding.replace("embedding", "untrained")

    @property
    def contenders(self) -> dict[str, str]:
        """A description of each contender, by its key."""
        of = {key: f" of {run}" * (len(self.runs) > 1) for key, run in self.embeddings.items()}
        return {
            **{key: f"embedding{of[key]} + linear model" for key in of},
            "raw_linear": "raw features + linear model",
            "raw_trees": "raw features + boosted trees",
            "raw_extra_trees": "raw features + extra trees",
            **{self.control_of(key): f"untrained encoders{of[key]} + linear model" for key in of},
            "guess": "guessing",
        }


def affordable_rows(n_inputs: int, n_classes: int) -> int:
    return int(np.clip(_WORK // _work_per_row(n_inputs, n_classes), 2_000, 20_000))


def _work_per_row(n_inputs: int, n_classes: int) -> int:
    # However narrow the table, its embeddings are this wide.
    return n_outputs(n_classes) * max(n_inputs, 500)


def sample_rows(labels: Array, n_classes: int, n_rows: int, seed: int) -> RowNumbers:
    """Sample at most `n_rows` positions, stratified, or as many more as give every fold each class."""
    order = shuffled_evenly(strata_of(labels, n_classes), np.random.default_rng(seed), at_least=N_FOLDS)
    return np.sort(order[: max(n_rows, N_FOLDS * n_classes)])


def compare(
    runs: Mapping[str, tuple[Array, Array]], raw: Array, labels: Array, n_classes: int, seed: int
) -> Comparison:
    """Cross-validate each run's embedding, its untrained control and the raw features on the same folds.

    `runs` has each run's embedding and its untrained control. They and `raw` are (rows, columns) of the same rows.

    `n_classes` is 0 in a regression.
    """
    contenders = {
        "raw_linear": (raw, rivals.linear),
        "raw_trees": (raw, rivals.trees),
        "raw_extra_trees": (raw, rivals.extra_trees),
        "guess": (raw[:, :0], rivals.guess),
    }
    for position, (embedding, untrained) in enumerate(runs.values()):
        contenders[_numbered("embedding", position)] = embedding, rivals.linear
        contenders[_numbered("untrained", position)] = untrained, rivals.linear
    metric = _metric_for(labels, n_classes)
    # Repeats narrow the intervals, which small tables need and can afford.
    work = len(labels) * _work_per_row(raw.shape[1], n_classes)
    n_repeats = int(np.clip(_WORK // 5 // work, 1, MAX_REPEATS))
    splits = list(folds(strata_of(labels, n_classes), n_repeats, np.random.default_rng(seed)))

    def score(contender: str, known: RowNumbers, scored: RowNumbers) -> float:
        features, learner = contenders[contender]
        predicted = learner(features[known], labels[known], features[scored], n_classes)
        return _measure(metric, predicted, labels, scored)

    # The fits are small, and threads that wait for a busy core make them many times slower.
    with threadpool_limits(1):
        standings = [
            Standing(n, {name: np.array([score(name, rest[:n], out) for rest, out in splits]) for name in contenders})
            for n in label_counts(len(labels), n_classes)
        ]
    return Comparison(metric, n_repeats, list(runs), standings)


def _numbered(key: str, position: int) -> str:
    return f"{key}_{position + 1}" if position else key


def _metric_for(labels: Array, n_classes: int) -> Metric:
    if not n_classes:
        return "r2"
    return "roc_auc" if np.bincount(labels).max() > LOPSIDED * len(labels) else "accuracy"


def _measure(metric: Metric, predicted: Array, labels: Array, scored: RowNumbers) -> float:
    truth = labels[scored]
    if metric == "r2":
        # Against the variance of all labels, as that of one small fold can be near zero.
        return float(1 - np.square(predicted - truth).mean() / labels.var())
    if metric == "accuracy":
        return float((predicted.argmax(axis=1) == truth).mean())
    return float(roc_auc_score(truth[:, None] == np.arange(predicted.shape[1]), predicted))

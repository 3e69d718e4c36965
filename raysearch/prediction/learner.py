"""The base types of learners: the problem that each is given, and the result that it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from raysearch.prediction.folds import N_FOLDS
from raysearch.prediction.views import Views
from raysearch.tables.splits import RowNumbers

# (rows, classes) of about each class's probability, or (rows, 1) of a standardised quantity.
Predictions = NDArray[np.float64]

# Above this many labels, one fold tells the learners apart well enough.
_MAX_CROSS_VALIDATED = 2_500
# A learner may ignore the rows after these. All held-out rows are among them.
FIRST_ROWS = 20_000


class Part(Protocol):
    """A fitted learner: a dataclass of arrays and plain values, so that it can be saved without pickle."""

    @property
    def view(self) -> str: ...

    def __call__(self, views: Views) -> Predictions: ...


@dataclass(frozen=True)
class Validated:
    """A learner after cross-validation."""

    held_out: Predictions  # for `Problem.held_out`, each from a fit that did not see that row's label
    fit: Callable[[], Part]  # on all labels; called only if the learner earns a weight


@dataclass(frozen=True)
class Problem:
    """The labelled rows that a learner is given, in an order of which every prefix is a stratified sample."""

    views: Views
    labels: NDArray[Any]  # class codes from 0, or standardised quantities
    n_classes: int  # 0 in a regression
    seed: int

    @property
    def n_rows(self) -> int:
        return len(self.labels)

    @cached_property
    def targets(self) -> Predictions:
        """The scores that a perfect learner would give."""
        return np.eye(self.n_classes)[self.labels] if self.n_classes else self.labels[:, None]

    @cached_property
    def held_out(self) -> RowNumbers:
        """The rows on which learners are compared: all, or of many labels a sample from near the start."""
        if self.n_rows <= _MAX_CROSS_VALIDATED:
            return np.arange(self.n_rows)
        start = min(self.n_rows, FIRST_ROWS)
        return np.sort(np.random.default_rng(self.seed).choice(start, start // N_FOLDS, replace=False))

    @cached_property
    def folds(self) -> list[tuple[RowNumbers, RowNumbers]]:
        """The training and test rows of each fold. The test rows together are `held_out`."""
        scored = [self.held_out] if len(self.held_out) < self.n_rows else dealt(self.labels)
        return [(np.setdiff1d(np.arange(self.n_rows), rows), rows) for rows in scored]

    def joined(self, by_fold: list[Predictions]) -> Predictions:
        """Put the scores of each fold's rows in the order of `held_out`."""
        return np.concatenate(by_fold)[np.argsort(np.concatenate([rows for _, rows in self.folds]))]


def dealt(labels: NDArray[Any]) -> list[RowNumbers]:
    """Split positions into folds that each span the classes, or the range of a quantity."""
    order = np.argsort(labels, kind="stable")
    return [order[fold::N_FOLDS] for fold in range(min(N_FOLDS, len(labels)))]

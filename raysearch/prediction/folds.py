"""Cross-validation folds, nested subsets of their labels, and intervals that allow for their overlap."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from raysearch.tables.splits import RowNumbers

N_FOLDS = 5
# Above this share of one class, always naming it is so accurate that accuracy tells models apart poorly.
LOPSIDED = 0.8
_FEW_LABELS = 100


def strata_of(labels: NDArray[Any], n_classes: int) -> RowNumbers:
    return labels if n_classes else np.zeros(len(labels), np.int64)


def shuffled_evenly(strata: RowNumbers, rng: np.random.Generator, *, at_least: int = 1) -> RowNumbers:
    """Shuffle rows so that every prefix holds the strata in proportion, and `at_least` rows of each come first."""
    place = np.empty(len(strata))
    for stratum in np.unique(strata):
        rows = rng.permutation(np.flatnonzero(strata == stratum))
        place[rows] = (np.arange(len(rows)) + rng.random()) / len(rows)
        place[rows[:at_least]] -= 1
    return np.argsort(place)


def folds(strata: RowNumbers, n_repeats: int, rng: np.random.Generator) -> Iterator[tuple[RowNumbers, RowNumbers]]:
    """Yield each fold's training rows, of which any prefix is a stratified sample, and its test rows."""
    for _ in range(n_repeats):
        dealt = np.lexsort((rng.random(len(strata)), strata))
        for fold in range(N_FOLDS):
            scored = dealt[fold::N_FOLDS]
            rest = np.setdiff1d(dealt, scored)
            yield rest[shuffled_evenly(strata[rest], rng)], scored


def label_counts(n_rows: int, n_classes: int) -> list[int]:
    """Return the numbers of labels to compare at, in rising order.

    The last is all that every fold can train on. Before it come a quarter of that and 100, where those are clearly
    fewer.
    """
    most = n_rows - math.ceil(n_rows / N_FOLDS)
    fewer = {_FEW_LABELS} if 1 / 1.5 < most / 4 / _FEW_LABELS < 1.5 else {_FEW_LABELS, most // 4}
    return [*sorted(count for count in fewer if max(20, 2 * n_classes) <= count <= most / 1.5), most]


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float

    @classmethod
    def over_folds(cls, values: NDArray[np.float64]) -> Self:
        """Return the mean over folds with its 95% corrected resampled t interval (Nadeau & Bengio, 2003).

        Folds learn from mostly the same rows, so more of them do not shrink the variance towards zero.
        """
        variance = values.var(ddof=1) * (1 / len(values) + 1 / (N_FOLDS - 1))
        mean, margin = float(values.mean()), float(stats.t.ppf(0.975, len(values) - 1) * math.sqrt(variance))
        return cls(mean, mean - margin, mean + margin)

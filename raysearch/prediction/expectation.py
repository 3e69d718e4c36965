"""How well a predictor expects to do on new rows, from its held-out predictions."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from raysearch.prediction.folds import LOPSIDED
from raysearch.prediction.learner import Predictions

# Each row helps to predict the others, so held-out errors go together, which about doubles their mean's variance.
_ROWS_A_TRIAL = 2


@dataclass(frozen=True)
class Expectation:
    """A cross-validated score with its 95% interval. It holds for rows drawn as the labelled ones were."""

    metric: Literal["accuracy", "r2"]
    score: float
    low: float
    high: float
    guessing: float  # the score of always naming the commonest class, or the mean
    roc_auc: float | None = None  # only where one class is so common that accuracy says little

    @classmethod
    def of(cls, predicted: Predictions, labels: NDArray[Any], n_classes: int) -> Self:
        from scipy import stats
        from sklearn.metrics import roc_auc_score

        n_trials = len(labels) / _ROWS_A_TRIAL
        if not n_classes:
            errors = np.square(predicted[:, 0] - labels) / (labels.var() or 1.0)
            # The delta method for a ratio of two means: the labels' variance is an estimate too.
            influence = errors - errors.mean() * np.square(labels - labels.mean()) / (labels.var() or 1.0)
            margin = float(stats.t.ppf(0.975, len(labels) - 1) * influence.std(ddof=1) / math.sqrt(n_trials))
            r2 = float(1 - errors.mean())
            return cls("r2", r2, r2 - margin, min(r2 + margin, 1.0), 0.0)
        accuracy, counts = float((predicted.argmax(axis=1) == labels).mean()), np.bincount(labels)
        commonest, seen = float(counts.max() / len(labels)), np.flatnonzero(counts > 1)
        auc = None
        if commonest > LOPSIDED and len(seen) > 1:
            auc = float(roc_auc_score(labels[:, None] == seen, predicted[:, seen]))
        return cls("accuracy", accuracy, *_wilson(accuracy, n_trials), commonest, auc)

    def __str__(self) -> str:
        if self.metric == "r2":
            return (
                f"Expected R\N{SUPERSCRIPT TWO}: {self.score:z.3f} (95% interval {self.low:z.3f} to {self.high:z.3f})."
            )
        auc = "" if self.roc_auc is None else f" Expected ROC AUC: {self.roc_auc:.3f}."
        return (
            f"Expected accuracy: {self.score:.1%} (95% interval {self.low:.1%} to {self.high:.1%}); "
            f"always naming the commonest class gets {self.guessing:.1%}.{auc}"
        )


def _wilson(share: float, n_trials: float) -> tuple[float, float]:
    """Return Wilson's 95% interval. SciPy's takes only whole counts."""
    pull = 1.96**2 / n_trials
    centre, margin = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max(centre - margin, 0) / (1 + pull), 1.0 if share == 1 else (centre + margin) / (1 + pull)

"""The models that `evaluate` compares.

Each learns from (rows, columns) and their labels, and predicts for new rows: (rows, classes) probabilities, or with
`n_classes` 0, (rows,) quantities. The labels must hold every class.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import LogisticRegression, RidgeCV

Array = NDArray[Any]

# Strongest first, for rows whose mean squared length is 1.
PENALTIES = 4.0 ** np.arange(3, -9, -1)
_INNER_FOLDS, _ENOUGH_HELD_OUT = 4, 150
_MAX_ITERATIONS = 100


def n_outputs(n_classes: int) -> int:
    """Return the number of functions that a model fits, which its time is proportional to."""
    return n_classes if n_classes > 2 else 1


def guess(known: Array, labels: Array, new: Array, n_classes: int) -> Array:
    if n_classes:
        return np.tile(np.bincount(labels) / len(labels), (len(new), 1))
    return np.full(len(new), labels.mean())


def linear(known: Array, labels: Array, new: Array, n_classes: int) -> Array:
    """Fit logistic or ridge regression on `known`, and predict `new`.

    The penalty is tuned on `known`, so no representation gains from its scale.
    """
    centre = known.mean(axis=0, dtype=np.float64)
    known, new = known - centre, new - centre
    if not known.any():
        return guess(known, labels, new, n_classes)
    if known.shape[1] > 2 * len(known):
        # An L2 penalty keeps the weights in the span of the rows, so this loses nothing.
        span = KernelPCA(kernel="linear")
        known, new = span.fit_transform(known), span.transform(new)
    # One factor for all columns: scaling each would blow up rare categories and nearly dead units.
    spread = np.sqrt(np.square(known).mean())
    known, new, penalties = known / spread, new / spread, PENALTIES * known.shape[1]
    if not n_classes:
        return RidgeCV(penalties).fit(known, labels).predict(new)
    known, new = known.astype(np.float32), new.astype(np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LogisticRegression(alpha=_best_penalty(known, labels, penalties), max_iter=2 * _MAX_ITERATIONS)
        return model.fit(known, labels).predict_proba(new)


def _best_penalty(known: Array, labels: Array, penalties: Array) -> float:
    """Weaken the penalty until the held-out log loss stops falling. LogisticRegressionCV fails on a class of one."""
    dealt = np.argsort(labels, kind="stable")
    dealt = dealt[np.bincount(labels)[labels[dealt]] > 1]
    n_folds = min(_INNER_FOLDS, len(dealt), -(-_ENOUGH_HELD_OUT * _INNER_FOLDS // len(labels)))
    held_out = [np.isin(np.arange(len(labels)), dealt[fold::_INNER_FOLDS]) for fold in range(n_folds)]
    models = [LogisticRegression(max_iter=_MAX_ITERATIONS, warm_start=True) for _ in held_out]
    best, least = penalties[0], np.inf
    for penalty in penalties:
        loss = 0.0
        for model, out in zip(models, held_out, strict=True):
            probabilities = model.set_params(alpha=penalty).fit(known[~out], labels[~out]).predict_proba(known[out])
            loss -= np.log(probabilities[np.arange(out.sum()), labels[out]].clip(1e-4)).sum()
        if loss >= least:
            break
        best, least = penalty, loss
    return float(best)


def max_tree_inputs(n_classes: int) -> int:
    return int(np.clip(5_000 // n_outputs(n_classes), 100, 2_000))


def trees(known: Array, labels: Array, new: Array, n_classes: int) -> Array:
    """Fit gradient-boosted trees on `known`, and predict `new`.

    If there are too many columns, those that go best with the labels are used.
    """
    if known.shape[1] > max_tree_inputs(n_classes):
        with warnings.catch_warnings(action="ignore"):  # about constant columns
            relevance = np.nan_to_num((f_classif if n_classes else f_regression)(known, labels)[0])
        kept = np.argsort(-relevance, kind="stable")[: max_tree_inputs(n_classes)]
        known, new = known[:, kept], new[:, kept]
    model = boosting(len(known), known.shape[1], n_classes).fit(known, labels)
    return model.predict_proba(new) if n_classes else model.predict(new)


def boosting(n_rows: int, n_inputs: int, n_classes: int) -> Any:
    """Return unfitted boosted trees. With many classes they take fewer, longer steps: a round grows a tree for each."""
    rounds = int(np.clip(500 // n_outputs(n_classes), 30, 100))
    return (HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor)(
        max_iter=rounds,
        learning_rate=10 / rounds,
        # The default of 20 rows a leaf would leave 100 labels almost no splits.
        min_samples_leaf=int(np.clip(n_rows // 20, 2, 20)),
        l2_regularization=1.0,
        max_features=0.5,
        max_bins=255 if n_inputs <= 100 else 63,
        early_stopping=False,
        random_state=0,
    )


def extra_trees(known: Array, labels: Array, new: Array, n_classes: int) -> Array:
    """Fit extra trees on `known`, and predict `new`.

    To bound the time there are fewer trees with many labels, and a regression tries at most 50 columns a split.
    """
    settings = {"n_estimators": int(np.clip(200_000 // len(known), 30, 100)), "random_state": 0}
    if n_classes:
        return ExtraTreesClassifier(**settings).fit(known, labels).predict_proba(new)
    return ExtraTreesRegressor(max_features=min(known.shape[1], 50), **settings).fit(known, labels).predict(new)

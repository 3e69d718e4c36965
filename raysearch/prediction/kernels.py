"""Linear and kernel ridge regression, whose leave-one-out predictions have a closed form."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from raysearch.prediction.learner import FIRST_ROWS, Predictions, Problem, Validated
from raysearch.prediction.views import FloatRows, Views

Distance = Literal["l1", "l2", "squared"]

# With more rows than centres, the kernel is Nyström's approximation.
MAX_CENTRES = 1_000
# For features whose rows have a mean squared length of 1.
PENALTIES = np.logspace(-3, 1.5, 10)
_MAX_WEIGHTED_COLUMNS = 100
# Among more rows, one label hardly moves the choice of the penalty.
_MAX_NESTED_ROWS = 300


@dataclass(frozen=True)
class Linear:
    view: str
    weights: NDArray[np.float64]  # (columns, outputs)
    intercept: NDArray[np.float64]

    def __call__(self, views: Views) -> Predictions:
        return views[self.view] @ self.weights + self.intercept


@dataclass(frozen=True)
class Kernel:
    """A weighted sum of exp(-distance / bandwidth) to each centre."""

    view: str
    distance: Distance
    bandwidth: float
    centres: FloatRows  # (centres, columns)
    weights: NDArray[np.float64]  # (centres, outputs)
    intercept: NDArray[np.float64]
    columns: NDArray[np.int64] | None = None  # those of the view that count, if not all
    column_weights: FloatRows | None = None

    def __call__(self, views: Views) -> Predictions:
        rows = views[self.view]
        return self.on(rows if self.column_weights is None else rows[:, self.columns] * self.column_weights)

    def on(self, rows: FloatRows) -> Predictions:
        return np.exp(_distances(rows, self.centres, self.distance) / -self.bandwidth) @ self.weights + self.intercept


def linear(problem: Problem, view: str) -> Validated:
    rows = problem.views[view][:FIRST_ROWS].astype(np.float64)
    # The weights lie in the span of the rows, which in a wide view is the smaller space.
    span = rows[:MAX_CENTRES]
    basis = span.T @ _inverse_root(span @ span.T) if rows.shape[1] > len(span) else np.eye(rows.shape[1])
    weights, intercept, left_out = ridge(rows @ basis, problem.targets[:FIRST_ROWS])
    return Validated(left_out[problem.held_out], lambda: Linear(view, basis @ weights, intercept))


def kernel(problem: Problem, view: str, distance: Distance, width: float) -> Validated:
    """Fit kernel ridge regression on one view. The bandwidth is `width` times the mean distance between rows."""
    part, left_out = _fit_kernel(problem.views[view], problem.targets, view, distance, width)
    return Validated(left_out[problem.held_out], lambda: part)


def weighted_kernel(problem: Problem, importances: list[NDArray[np.float64]]) -> Validated:
    """Fit kernel ridge regression with a Laplace kernel in which each column counts by its importance.

    `importances` has one array for each fold, from that fold's own labels: leaving one row out would not undo its
    part in them.
    """
    rows = problem.views["scaled"]

    def fit(known: NDArray[np.int64], importance: NDArray[np.float64]) -> Kernel:
        columns = np.argsort(-importance, kind="stable")[:_MAX_WEIGHTED_COLUMNS]
        weights, known = importance[columns].astype(np.float32), known[:FIRST_ROWS]
        part, _ = _fit_kernel(rows[np.ix_(known, columns)] * weights, problem.targets[known], "scaled", "l2", 2.0)
        return replace(part, columns=columns, column_weights=weights)

    views = problem.views.representation
    by_fold = [
        fit(known, importance)(Views(views, problem.views["inputs"][scored]))
        for (known, scored), importance in zip(problem.folds, importances, strict=True)
    ]
    return Validated(problem.joined(by_fold), lambda: fit(np.arange(problem.n_rows), np.mean(importances, axis=0)))


def ridge(
    features: NDArray[np.float64], targets: Predictions
) -> tuple[NDArray[np.float64], NDArray[np.float64], Predictions]:
    """Return the weights and intercept at the best penalty by leave-one-out, and the leave-one-out predictions.

    Among few rows, each is predicted at the penalty that the others choose. Its own vote would flatter it.
    """
    centre, mean = features.mean(axis=0), targets.mean(axis=0)
    centred = features - centre
    variances, axes = np.linalg.eigh(centred.T @ centred)
    variances, rotated = variances.clip(0), centred @ axes
    along, squares = rotated.T @ (targets - mean), np.square(rotated)

    def left_out(penalty: float) -> Predictions:
        shrink = 1 / (variances + penalty)
        leverage = squares @ shrink + 1 / len(features)
        return targets - (targets - mean - rotated @ (shrink[:, None] * along)) / (1 - leverage).clip(1e-12)[:, None]

    penalties = PENALTIES * max(variances.sum() / len(features), 1e-9)
    penalty = min(penalties, key=lambda penalty: np.square(left_out(penalty) - targets).sum())
    weights = axes @ (along / (variances + penalty)[:, None])
    if len(features) > _MAX_NESTED_ROWS:
        return weights, mean - centre @ weights, left_out(penalty)
    hats = (rotated / (variances + each) @ rotated.T + 1 / len(features) for each in penalties)
    chosen = np.argmin([_errors_without_each_row(hat, targets) for hat in hats], axis=0)
    return weights, mean - centre @ weights, np.array(list(map(left_out, penalties)))[chosen, np.arange(len(chosen))]


def _errors_without_each_row(hat: NDArray[np.float64], targets: Predictions) -> NDArray[np.float64]:
    """Return for each row the others' summed squared leave-one-out error, had that row never been there.

    `hat` is the (rows, rows) matrix that turns targets into fitted values. With M = I - hat and residuals r, leaving
    out both i and j gives j the error (M_ii r_j - M_ij r_i) / (M_ii M_jj - M_ij²).
    """
    m = np.eye(len(hat)) - hat
    residuals, own = m @ targets, np.diag(m)[:, None]
    products = residuals @ residuals.T
    lengths = np.diag(products)[:, None]
    errors = (own**2 * lengths.T - 2 * own * m * products + m**2 * lengths) / (own * own.T - m**2).clip(1e-12) ** 2
    np.fill_diagonal(errors, 0)
    return errors.sum(axis=1)


def _fit_kernel(
    rows: FloatRows, targets: Predictions, view: str, distance: Distance, width: float
) -> tuple[Kernel, Predictions]:
    centres = rows[:MAX_CENTRES]
    distances = _distances(rows[:FIRST_ROWS], centres, distance)
    bandwidth = width * max(float(distances.mean()), 1e-9)
    similarities = np.exp(distances / -bandwidth)
    basis = _inverse_root(similarities[: len(centres)])
    weights, intercept, left_out = ridge(similarities @ basis, targets[:FIRST_ROWS])
    return Kernel(view, distance, bandwidth, centres, basis @ weights, intercept), left_out


def _inverse_root(gram: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return B for which B' gram B is the identity, without the directions that only rounding fills."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-8 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def _distances(rows: FloatRows, centres: FloatRows, distance: Distance) -> NDArray[np.float64]:
    a, b = torch.from_numpy(rows), torch.from_numpy(centres)
    if distance == "l1":
        return torch.cdist(a, b, p=1).double().numpy()
    # Lengths come from a matrix product, where float32 would put equal rows well apart.
    lengths = torch.cdist(a.double(), b.double(), compute_mode="use_mm_for_euclid_dist")
    return (lengths.square_() if distance == "squared" else lengths).numpy()

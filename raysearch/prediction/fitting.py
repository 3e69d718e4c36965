"""Cross-validate every learner on the labels, weigh them, and fit those that earn a weight."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray

from raysearch.prediction import kernels, networks, rivals, stacking, trees
from raysearch.prediction.ensemble import Ensemble, Member, one_blas_thread
from raysearch.prediction.expectation import Expectation
from raysearch.prediction.folds import shuffled_evenly, strata_of
from raysearch.prediction.learner import Predictions, Problem, Validated, dealt
from raysearch.prediction.views import FloatRows, Representation, Views

# A learner's name, its weight before any label is seen, and its cross-validation.
Offer = tuple[str, float, Validated]
Learners = Callable[[Problem], Iterator[Offer]]

_MIN_WEIGHT = 0.02
# With fewer labels, boosting costs more time than the other learners together.
_MIN_BOOSTED_LABELS = 1_000


def learners_on_columns(problem: Problem) -> Iterator[Offer]:
    yield "linear model on the columns", 0.5, kernels.linear(problem, "clipped")
    yield "L1 kernel on ranks", 1.0, kernels.kernel(problem, "ranks", "l1", 1.0)
    yield "RBF kernel on the columns", 1.0, kernels.kernel(problem, "scaled", "squared", 2.0)
    yield "extra trees", 1.0, trees.extra_trees(problem, greedy=False)[0]
    greedy, importances = trees.extra_trees(problem, greedy=True)
    yield "greedy extra trees", 1.0, greedy
    yield "kernel on the important columns", 1.0, kernels.weighted_kernel(problem, importances)
    yield "random forest", 1.0, trees.random_forest(problem)
    n_rows, n_inputs = problem.views["inputs"].shape
    if n_rows >= _MIN_BOOSTED_LABELS and n_inputs <= rivals.max_tree_inputs(problem.n_classes):
        new_model = partial(rivals.boosting, n_rows, n_inputs, problem.n_classes)
        yield "boosted trees", 1.0, trees.boosted_trees(problem, new_model)


def learners_on_encoders(problem: Problem) -> Iterator[Offer]:
    yield "linear model on the embedding", 2.0, kernels.linear(problem, "embedding")
    yield "RBF kernel on the embedding", 1.0, kernels.kernel(problem, "embedding", "squared", 1.0)
    yield "diffusion over the neighbour graph", 1.0, kernels.kernel(problem, "diffused", "squared", 0.5)
    for method in problem.views.representation.others:
        yield f"linear model on the {method} encoder", 0.5, kernels.linear(problem, method)
    if networks.can_fine_tune(problem):
        yield "fine-tuned encoders", 0.5, networks.fine_tuned(problem)


def fit_ensemble(
    representation: Representation,
    inputs: FloatRows,
    labels: NDArray[Any],
    n_classes: int,
    seed: int = 0,
    learners: Sequence[Learners] = (learners_on_encoders, learners_on_columns),
) -> Ensemble:
    """Cross-validate the learners on labelled rows, and return their weighted blend.

    `labels` are class codes from 0 without gaps, or with `n_classes` 0, quantities. There are at least two.
    """
    # Two rows of each class come first, so that learners that take only the first rows see every class.
    order = shuffled_evenly(strata_of(labels, n_classes), np.random.default_rng(seed), at_least=2)
    if not n_classes:
        labels, mean, deviation = _standardised(labels)
    problem = Problem(Views(representation, inputs[order]), labels[order], n_classes, seed)
    with (
        one_blas_thread(),
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "The number of unique classes")
        offers = [offer for group in learners for offer in group(problem) if np.isfinite(offer[2].held_out).all()]
        scores, targets = np.stack([each.held_out for *_, each in offers]), problem.targets[problem.held_out]
        prior = np.array([weight for _, weight, _ in offers])
        weigh = partial(_weights, prior=prior / prior.sum())
        weights = weigh(scores, targets)
        members = [
            Member(name, float(weight), validated.fit())
            for (name, _, validated), weight in zip(offers, weights, strict=True)
            if weight
        ]
        # The weights flatter the rows that chose them, so each row is blended with weights from the others.
        blend, truth = np.empty_like(targets), problem.labels[problem.held_out]
        for rows in dealt(truth):
            from_others = weigh(np.delete(scores, rows, axis=1), np.delete(targets, rows, axis=0))
            blend[rows] = np.tensordot(from_others, scores[:, rows], 1)
        first, second = stacking.fit_calibration(blend, targets) if n_classes else (mean, deviation)
    return Ensemble(
        _only(representation, {member.part.view for member in members}),
        sorted(members, key=lambda member: -member.weight),
        n_classes,
        (float(first), float(second)),
        len(labels),
        Expectation.of(blend, truth, n_classes),
    )


def _weights(scores: NDArray[np.float64], targets: Predictions, prior: stacking.Vector) -> stacking.Vector:
    """Fit the learners' blending weights. A learner with a tiny weight would only slow `predict`, and gets none."""
    weights = stacking.fit_weights(scores, targets, prior)
    weights[weights < _MIN_WEIGHT] = 0
    return weights / weights.sum()


def _standardised(labels: NDArray[Any]) -> tuple[NDArray[np.float64], float, float]:
    # The squares of huge labels would overflow.
    unit = float(np.abs(labels).max()) or 1.0
    scaled = labels.astype(np.float64) / unit
    mean, deviation = float(scaled.mean()), float(scaled.std())
    return (scaled - mean) / (deviation or 1.0), mean * unit, deviation * unit


def _only(representation: Representation, views: set[str]) -> Representation:
    others = {name: model for name, model in representation.others.items() if name in views}
    return replace(representation, graph=representation.graph if "diffused" in views else None, others=others)

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge

from raysearch.prediction import kernels, networks, rivals, stacking
from raysearch.prediction.expectation import Expectation
from raysearch.prediction.fitting import learners_on_columns, learners_on_encoders
from raysearch.prediction.learner import Problem
from raysearch.prediction.trees import Trees, scores_of
from raysearch.prediction.views import NeighbourGraph, Views

pytestmark = pytest.mark.filterwarnings("error")
WINE, CULTIVAR = load_wine(return_X_y=True)
PATIENTS, PROGRESSION = load_diabetes(return_X_y=True)


def test_leave_one_out_predictions_are_those_of_refitting_without_each_row(monkeypatch):
    monkeypatch.setattr(kernels, "PENALTIES", np.array([0.3]))
    rows, targets = PATIENTS[:25], PROGRESSION[:25, None]
    model = Ridge(0.3 * rows.var(axis=0).sum())
    weights, intercept, left_out = kernels.ridge(rows, targets)
    refitted = [model.fit(np.delete(rows, n, 0), np.delete(targets, n)).predict(rows[[n]]) for n in range(25)]
    np.testing.assert_allclose(left_out, refitted)
    np.testing.assert_allclose((PATIENTS @ weights + intercept)[:, 0], model.fit(rows, targets[:, 0]).predict(PATIENTS))


def test_a_rows_own_label_has_no_say_in_the_penalty_that_predicts_it():
    rows, targets = PATIENTS[:20], PROGRESSION[:20, None]
    left_out = kernels.ridge(rows, targets)[2]
    for row in range(20):
        changed = targets + 1_000 * (np.arange(20) == row)[:, None]
        assert kernels.ridge(rows, changed)[2][row] == pytest.approx(left_out[row])


@pytest.mark.parametrize(
    ("model", "rows", "labels", "n_classes"),
    [
        (ExtraTreesClassifier(5), WINE, CULTIVAR, 3),
        (RandomForestRegressor(5), PATIENTS, PROGRESSION, 0),
        (rivals.boosting(90, 13, 3).set_params(max_iter=5), WINE, CULTIVAR, 3),
        (rivals.boosting(90, 13, 2).set_params(max_iter=5), WINE, CULTIVAR % 2, 2),
        (rivals.boosting(220, 10, 0).set_params(max_iter=5), PATIENTS, PROGRESSION, 0),
    ],
)
def test_trees_as_arrays_predict_what_scikit_learn_does(model, rows, labels, n_classes):
    rows = rows.astype(np.float32)
    model.fit(rows[::2], labels[::2])
    trees = Trees.of_forest(model) if hasattr(model, "estimators_") else Trees.of_boosting(model, n_classes)
    np.testing.assert_allclose(trees({"inputs": rows}), scores_of(model, rows, n_classes), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("field", "value"), [("children", 10**6), ("children", 0), ("feature", 13), ("feature", -3)])
def test_a_tree_that_points_outside_itself_or_the_row_is_never_walked(field, value):
    trees = Trees.of_forest(ExtraTreesClassifier(2).fit(WINE, CULTIVAR))
    getattr(trees, field)[0] = value
    with pytest.raises(ValueError, match="tree"):
        replace(trees)({"inputs": WINE.astype(np.float32)})


def test_no_learner_scores_a_row_with_its_own_label(digits):
    representation, inputs, _ = digits
    noise = np.random.default_rng(0).integers(2, size=150)
    problem = Problem(Views(representation, inputs[:150]), noise, 2, seed=0)
    offers = [*learners_on_encoders(problem), *learners_on_columns(problem)]
    assert len(offers) == 11
    for name, _, validated in offers:
        assert (validated.held_out.argmax(axis=1) == noise).mean() < 0.64, name


def test_fine_tuning_stops_without_the_labels_of_the_rows_that_it_scores(digits):
    representation, inputs, labels = digits
    problem = Problem(Views(representation, inputs[:30]), labels[:30] % 2, 2, seed=0)
    _, scored = problem.folds[0]
    flipped = replace(problem, labels=problem.labels ^ np.isin(np.arange(30), scored))
    for each in (problem, flipped):
        vars(each)["folds"] = problem.folds[:1]
    np.testing.assert_array_equal(networks.fine_tuned(problem).held_out, networks.fine_tuned(flipped).held_out)


def test_diffusion_draws_a_cluster_together_and_keeps_clusters_apart():
    rng = np.random.default_rng(0)
    rows = (np.repeat(np.eye(8)[:2], 40, axis=0) + rng.normal(0, 0.1, (80, 8))).astype(np.float32)
    first, second = np.split(NeighbourGraph.fit(rows[::2])(rows[1::2]), 2)
    assert (first @ first.T).min() > 0.999 and (first @ second.T).max() < 0.2


@pytest.mark.parametrize("n_classes", [0, 3])
def test_weights_leave_the_prior_as_labels_accumulate(n_classes):
    rng = np.random.default_rng(0)
    targets = np.eye(3)[rng.integers(3, size=600)] if n_classes else rng.normal(size=(600, 1))
    scores = np.stack([targets + rng.normal(0, 0.4, targets.shape), rng.permutation(targets)])
    few, many = (stacking.fit_weights(scores[:, :n], targets[:n], np.array([0.2, 0.8]))[0] for n in (3, 600))
    assert 0.2 < few < many and many > 0.8


def test_one_extreme_label_does_not_decide_the_weights():
    rng = np.random.default_rng(0)
    truth = np.r_[-10, rng.normal(0, 0.1, 99)]
    predicted = truth + rng.normal(0, 0.02, (2, 100))
    predicted[:, 0] = -3, 0
    assert stacking.fit_weights(predicted[..., None], truth[:, None], np.array([0.1, 0.9]))[0] < 0.25


def test_calibration_recovers_the_true_probabilities_from_timid_scores():
    rng = np.random.default_rng(0)
    true = rng.dirichlet([0.4] * 3, 4000)
    targets, timid = rng.multinomial(1, true), np.sqrt(true) / np.sqrt(true).sum(axis=1, keepdims=True)
    probabilities = stacking.calibrated(timid, stacking.fit_calibration(timid, targets))
    assert np.abs(probabilities - true).mean() < 0.02 < 0.05 < np.abs(timid - true).mean()


def test_the_expected_score_and_its_interval():
    labels = np.repeat([0, 1], [9, 1])
    perfect = Expectation.of(np.eye(2)[labels], labels, 2)
    assert (perfect.score, perfect.guessing, perfect.low) == (1, 0.9, pytest.approx(5 / (5 + 1.96**2), abs=1e-4))
    rng = np.random.default_rng(0)
    found = [Expectation.of(x[:, None], x + rng.normal(size=100), 0) for x in rng.normal(size=(300, 100))]
    # These errors are independent, so an interval for half as many rows is wider than they need by a root of two.
    assert 0.9 < np.mean([abs(each.score - 0.5) < (each.score - each.low) / 2**0.5 for each in found]) < 0.99


def test_on_coin_flips_leave_one_out_expects_half():
    found = []
    for rng in map(np.random.default_rng, range(1_000)):
        rows, flips = rng.normal(size=(30, 20)), rng.integers(2, size=30)
        found.append(Expectation.of(kernels.ridge(rows, np.eye(2)[flips])[2], flips, 2))
    assert np.mean([each.score for each in found]) == pytest.approx(0.5, abs=0.012)

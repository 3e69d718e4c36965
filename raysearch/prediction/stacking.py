"""Weights for the learners, and calibration of their blend, from held-out scores.

Each is the most probable value under a prior, so that a handful of labels moves it only a little.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from raysearch.prediction.learner import Predictions

Vector = NDArray[np.float64]

# The prior counts as much as this many labels.
_PRIOR_STRENGTH = 2.0
# The sum of the coefficients that turn scores into logits, before any label is seen.
_BLEND_SHARPNESS, _CALIBRATION_SHARPNESS = 5.0, 3.0
_CALIBRATION_PRIOR = np.array([0.8, 0.2])
# Ridge scores can be negative, so the logarithm is taken of a smooth floor at about this value.
_FLOOR = 0.02
# In standard deviations of the labels. It gives the absolute error a slope at zero.
_SMOOTHING = 0.01


def fit_weights(scores: NDArray[np.float64], targets: Predictions, prior: Vector) -> Vector:
    """Return weights that sum to 1. `scores` is (learners, rows, outputs), and `prior` sums to 1."""
    if targets.shape[1] == 1:
        return _regression_weights(scores[..., 0], targets[:, 0], prior)
    coefficients = _softmax_coefficients(scores, targets, prior, _BLEND_SHARPNESS)
    return coefficients / coefficients.sum()


def fit_calibration(blend: Predictions, targets: Predictions) -> Vector:
    return _softmax_coefficients(_with_logarithm(blend), targets, _CALIBRATION_PRIOR, _CALIBRATION_SHARPNESS)


def calibrated(blend: Predictions, calibration: Vector) -> Predictions:
    """Turn blended scores into probabilities. The order of a row's classes stays as it is."""
    return softmax(np.tensordot(calibration, _with_logarithm(blend), 1), axis=1)


def _with_logarithm(blend: Predictions) -> NDArray[np.float64]:
    return np.stack([blend, np.arcsinh(blend / _FLOOR)])


def _softmax_coefficients(scores: NDArray[np.float64], targets: Predictions, prior: Vector, sharpness: float) -> Vector:
    """Minimise the log loss of softmax(coefficients x scores) over positive coefficients."""
    flat = scores.reshape(len(scores), -1)

    def loss(logs: Vector) -> tuple[float, Vector]:
        coefficients, log_weights = np.exp(logs), log_softmax(logs)
        weights, excess = np.exp(log_weights), np.log(coefficients.sum() / sharpness)
        log_probabilities = log_softmax((coefficients @ flat).reshape(targets.shape), axis=1)
        value = -(log_probabilities * targets).sum() - _PRIOR_STRENGTH * prior @ log_weights + excess**2 / 2
        slope = coefficients * (flat @ (np.exp(log_probabilities) - targets).ravel())
        return value, slope - _PRIOR_STRENGTH * (prior - weights) + excess * weights

    bounds = [(-20, 8)] * len(prior)
    return np.exp(minimize(loss, np.log(sharpness * prior), jac=True, method="L-BFGS-B", bounds=bounds).x)


def _regression_weights(predicted: NDArray[np.float64], truth: Vector, prior: Vector) -> Vector:
    """Maximise the Laplace likelihood of a weighted mean of (learners, rows), whose noise level is unknown.

    One extreme label could hand all the weight to whichever learner missed it least. So errors count by their size,
    not its square, and the rows count as fewer the more the errors' kurtosis exceeds a normal distribution's.
    """
    squares = np.square(prior @ predicted - truth) + 1e-12
    n_effective = min(len(truth), 3 * squares.sum() ** 2 / (squares @ squares))

    def loss(logs: Vector) -> tuple[float, Vector]:
        log_weights = log_softmax(logs)
        weights = np.exp(log_weights)
        errors = weights @ predicted - truth
        sizes = np.hypot(errors, _SMOOTHING)
        slope = n_effective * (predicted @ (errors / sizes)) / sizes.sum()
        value = n_effective * np.log(sizes.sum()) - _PRIOR_STRENGTH * prior @ log_weights
        return value, weights * (slope - slope @ weights) - _PRIOR_STRENGTH * (prior - weights)

    return softmax(minimize(loss, np.log(prior), jac=True, method="L-BFGS-B").x)

"""Logistic regression on each model's frozen features, fitted for a whole pack at once on its device.

It minimises what scikit-learn's `LogisticRegression(max_iter=200)` does, by L-BFGS and to the same tolerance.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from raysearch.pretraining import graphs
from raysearch.pretraining.cuda_streams import own_stream, read
from raysearch.pretraining.products import product

MAX_ITERATIONS, TOLERANCE, MEMORY = 200, 1e-4, 10
_ITERATIONS_BETWEEN_READS = 10
_SUFFICIENT_DECREASE, _BACKTRACKING = 1e-4, 0.25


@dataclass(frozen=True)
class Probes:
    """One linear classifier for each model."""

    classes: Tensor  # (classes,) those that the training rows hold
    mean: Tensor  # (models, 1, features)
    scale: Tensor  # (models, 1, features)
    coefficients: Tensor  # (models, features + 1, outputs); the last row is the intercept

    def logits(self, features: Tensor) -> Tensor:
        """Map (models, rows, features) to (models, rows, classes)."""
        return _logits((features - self.mean).div_(self.scale), self.coefficients)

    def accuracy(self, features: Tensor, labels: Tensor) -> list[float]:
        """Return each model's share of right predictions, or NaN if its features are not finite."""
        logits = self.logits(features)
        right = self.classes[logits.argmax(-1).clamp_max(len(self.classes) - 1)] == labels
        return read(torch.where(logits.isfinite().all((1, 2)), right.double().mean(1), torch.nan))


@torch.no_grad()
def fit_probes(features: Tensor, labels: Tensor, *, standardise: bool) -> Probes:
    """Fit on (models, rows, features). Embeddings are standardised, as their scale is arbitrary and the penalty not."""
    classes, codes = labels.unique(return_inverse=True)
    # Centring changes only the intercept, which has no penalty.
    spread, mean = torch.std_mean(features, dim=1, correction=0, keepdim=True)
    scale = torch.where(standardise & (spread > 1e-6 * mean.abs()), spread, 1.0)
    with own_stream(features.device):
        solver = _Lbfgs((features - mean).div_(scale), codes, len(classes))
        on_gpu = graphs.Graphs("the probes", enabled=graphs.can_capture(features.device))
        iterate = graphs.Replayed(solver.iterate, solver.state, on_gpu)
        for _ in range(0, MAX_ITERATIONS, _ITERATIONS_BETWEEN_READS):
            for _ in range(_ITERATIONS_BETWEEN_READS):
                iterate()
            if not read(solver.unfinished().any()):
                break
    return Probes(classes, mean, scale, solver.point.view(solver.shape))


def _logits(features: Tensor, coefficients: Tensor) -> Tensor:
    """Return the probes' logits.

    With two classes there is one output, as in scikit-learn, and the first class's logit is 0.
    """
    outputs = product(features, coefficients[:, :-1], coefficients[:, -1:])
    return F.pad(outputs, (1, 0)) if outputs.shape[2] == 1 else outputs


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(-1, keepdim=True)


class _Lbfgs:
    """L-BFGS for a pack of models.

    An iteration tries one step for each model. A model that rejects it tries a shorter one in the next.
    """

    def __init__(self, features: Tensor, codes: Tensor, n_classes: int) -> None:
        n_models, _, n_features = features.shape
        self._features, self._targets = features, F.one_hot(codes, max(2, n_classes)).to(features.dtype)
        self.shape = n_models, n_features + 1, n_classes if n_classes > 2 else 1
        self.point = features.new_zeros(self.shape).flatten(1)
        self._loss, self._gradient = self._evaluate(self.point)
        # The latest changes of the point and of the gradient, oldest first, and the inverses of their dot products.
        self._moves, self._gradient_changes = features.new_zeros(2, MEMORY, *self.point.shape)
        self._inverses = features.new_zeros(MEMORY, n_models, 1)
        self._length = features.new_ones(n_models, 1)
        self._inverse_curvature = self._gradient.norm(dim=1, keepdim=True).clamp_min(1e-12).reciprocal()

    @property
    def state(self) -> list[list[Tensor]]:
        history = self._moves, self._gradient_changes, self._inverses, self._inverse_curvature
        return [[tensor] for tensor in (self.point, self._loss, self._gradient, self._length, *history)]

    def unfinished(self) -> Tensor:
        return self._gradient.abs().amax(1, keepdim=True) > TOLERANCE

    def iterate(self) -> None:
        move = self._direction().mul_(self._length)
        loss, gradient = self._evaluate(self.point + move)
        change = gradient - self._gradient
        curvature = _dot(move, change)
        lower = loss <= self._loss + _SUFFICIENT_DECREASE * _dot(self._gradient, move)
        accepted = lower & (curvature > 0) & self.unfinished()

        for history, latest in (
            (self._moves, move),
            (self._gradient_changes, change),
            (self._inverses, curvature.reciprocal()),
        ):
            torch.where(accepted, torch.cat([history[1:], latest[None]]), history, out=history)
        for held, new in (
            (self.point, self.point + move),
            (self._loss, loss),
            (self._gradient, gradient),
            (self._inverse_curvature, curvature / _dot(change, change)),
        ):
            torch.where(accepted, new, held, out=held)
        self._length.mul_(_BACKTRACKING).masked_fill_(accepted, 1.0)

    def _direction(self) -> Tensor:
        """Return the search direction, by the two-loop recursion (Nocedal, 1980)."""
        direction, alphas = -self._gradient, []
        history = list(zip(self._moves, self._gradient_changes, self._inverses, strict=True))
        for move, change, inverse in reversed(history):
            alphas.append(inverse * _dot(move, direction))
            direction.addcmul_(alphas[-1], change, value=-1)
        direction *= self._inverse_curvature
        for move, change, inverse in history:
            direction.addcmul_(alphas.pop() - inverse * _dot(change, direction), move)
        return direction

    def _evaluate(self, point: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean penalised loss (models, 1), in double precision for the line search, and its gradient."""
        coefficients, n_rows = point.view(self.shape), len(self._targets)
        slopes = coefficients[:, :-1]
        log_probabilities = _logits(self._features, coefficients).log_softmax(-1)
        loss = (slopes.square() / 2).sum((1, 2), dtype=torch.float64)
        loss -= (log_probabilities * self._targets).sum((1, 2), dtype=torch.float64)
        errors = (log_probabilities.exp() - self._targets)[..., -self.shape[2] :]
        of_slopes = product(errors.mT, self._features).mT + slopes
        return loss[:, None] / n_rows, torch.cat([of_slopes, errors.sum(1, keepdim=True)], dim=1).flatten(1) / n_rows

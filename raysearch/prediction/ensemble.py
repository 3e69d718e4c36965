"""A weighted blend of learners, and applying it to preprocessed rows."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from raysearch.prediction.expectation import Expectation
from raysearch.prediction.learner import Part, Predictions
from raysearch.prediction.stacking import calibrated
from raysearch.prediction.views import FloatRows, Representation, Views

# FloatRows products round differently at different sizes, so every block is padded to this many rows.
_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Member:
    name: str
    weight: float
    part: Part


@dataclass(frozen=True)
class Ensemble:
    representation: Representation
    members: list[Member]  # the heaviest first
    n_classes: int  # 0 in a regression
    # For classes, the coefficients of `stacking.calibrated`. For a quantity, its mean and standard deviation.
    output: tuple[float, float]
    n_labels: int
    expectation: Expectation

    def predict(self, inputs: FloatRows) -> Predictions:
        """Return (rows, classes) probabilities or (rows, 1) quantities. No row's result depends on another row."""
        blend = np.tensordot([member.weight for member in self.members], self.member_scores(inputs), 1)
        if self.n_classes:
            return calibrated(blend, np.array(self.output))
        return self.output[0] + self.output[1] * blend

    def member_scores(self, inputs: FloatRows) -> Predictions:
        """Return each member's scores as (members, rows, outputs)."""
        scores = np.empty((len(self.members), len(inputs), max(self.n_classes, 1)))
        block = np.zeros((_BLOCK_ROWS, inputs.shape[1]), np.float32)
        with one_blas_thread():
            for first in range(0, len(inputs), _BLOCK_ROWS):
                rows = inputs[first : first + _BLOCK_ROWS]
                block[: len(rows)] = rows
                views = Views(self.representation, block)
                scores[:, first : first + _BLOCK_ROWS] = [member.part(views)[: len(rows)] for member in self.members]
        return scores


def one_blas_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread within a block.

    NumPy's and SciPy's threads spin while they wait, and take the cores from torch's and the forests'.
    """
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()

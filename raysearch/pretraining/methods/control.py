"""The baseline without pretraining: an encoder at its initial weights."""

from typing import Literal

from torch import Tensor

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.method import Method
from raysearch.pretraining.networks import Weights
from raysearch.pretraining.stepper import Batch


class ControlCandidate(Candidate):
    method: Literal["control"] = "control"


class Control(Method[ControlCandidate]):
    candidate_type = ControlCandidate

    @staticmethod
    def stopping(candidate: ControlCandidate, n_rows: int) -> tuple[int, None]:
        return 0, None

    def loss(self, weights: Weights, batch: Batch) -> Tensor:
        raise AssertionError("a control takes no steps")

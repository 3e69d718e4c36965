"""A trained model's status, scores and losses."""

import math
from dataclasses import dataclass, field
from typing import Literal

from raysearch.errors import InputError

Status = Literal["ok", "diverged", "collapsed", "failed"]
SCORE_NAMES = ("uniformity", "alignment", "shared_alignment", "effective_rank")


@dataclass(frozen=True)
class Scores:
    """A model's label-free scores, which are all that a selection rule may know about it."""

    uniformity: float
    alignment: float | None  # on the model's own positives; a control has none
    shared_alignment: float  # on positives that all models share
    effective_rank: float
    own: dict[str, float | None] = field(default_factory=dict, hash=False)  # the user's; None if not finite

    def as_dict(self) -> dict[str, float | None]:
        """Return the built-in scores and the user's, by name."""
        return {name: getattr(self, name) for name in SCORE_NAMES} | self.own

    def __getitem__(self, name: str) -> float:
        """Return a built-in score or one of the user's. A score that the model lacks is -inf, so it ranks last."""
        scores = self.as_dict()
        if name not in scores:
            raise InputError(f"the space does not name the score {name!r}. Add `scores: [{name}]` to it.")
        return -math.inf if (value := scores[name]) is None else value


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str = ""  # why the status is not ok
    scores: Scores | None = None
    steps: int = 0
    kept_step: int = 0
    loss_curve: tuple[tuple[int, float], ...] = ()  # (step, mean loss since the point before)
    validation_curve: tuple[tuple[int, float], ...] = ()  # (step, loss) after each epoch

    @property
    def usable_scores(self) -> Scores | None:
        """The scores, or None for a model that must never be picked."""
        return self.scores if self.status == "ok" else None

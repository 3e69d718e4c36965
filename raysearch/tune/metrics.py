"""Converts models' scores to the metrics of a Tune result, and back."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from raysearch.pretraining.outcomes import SCORE_NAMES, Scores
from raysearch.runs.records import Record

# Not NaN, which ASHA never stops and Optuna never learns from.
WORST = -math.inf


def best_scores(records: Iterable[Record]) -> dict[str, float]:
    """Return the highest value of each score among the usable models, or `WORST` where there is none."""
    best = dict.fromkeys(SCORE_NAMES, WORST)
    for record in records:
        scores = record.outcome.usable_scores
        for name in (*SCORE_NAMES, *record.candidate.scores):
            best[name] = max(best.get(name, WORST), scores[name] if scores else WORST)
    return best


def metrics_of(record: Record) -> dict[str, Any]:
    """Return what a trial reports about its one model."""
    outcome = record.outcome
    return best_scores([record]) | {
        "train_loss": outcome.loss_curve[-1][1] if outcome.loss_curve else math.nan,
        "steps": outcome.steps,
        # Tune's progress table has a `status` of its own.
        "model_status": outcome.status,
        "reason": outcome.reason,
    }


def scores_in(result: Mapping[str, Any]) -> Scores | None:
    """Return the built-in scores of a trial's result, or None if its model is unusable."""
    if result.get("model_status") != "ok":
        return None
    values: dict[str, Any] = {name: None if result[name] == WORST else result[name] for name in SCORE_NAMES}
    return Scores(**values)

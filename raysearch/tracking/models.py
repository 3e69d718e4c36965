"""Models as MLflow shows them: each as a run, or many as the rows of a table."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from raysearch.tracking.entries import Entry, as_metrics

if TYPE_CHECKING:
    from raysearch.runs.records import Record

# Points cost more to log than all the rest of a run.
_CURVE_POINTS = 25

# 0.1.0 lacked these. They are logged only where set, or all its runs would count as changed and be written again.
_LATER_FIELDS = {"noise_std", "scores"}


def model_key(record: Record) -> str:
    return json.dumps(record.id)


def model_entry(record: Record, parent: str, start: int, pickers: Sequence[str], *, in_study: bool) -> Entry:
    candidate, outcome = record.candidate, record.outcome
    tags = {"level": "model", "status": outcome.status}
    if outcome.reason:
        tags["reason"] = outcome.reason[:1000]
    if pickers:
        tags |= {"picked": "true", "picked_by": ", ".join(pickers)}
    params = {"table": record.table, "seed": record.seed, "key": candidate.key, **candidate.columns()}
    for name in _LATER_FIELDS - candidate.changed_settings.keys():
        params.pop(name, None)
    return Entry(
        model_key(record),
        parent,
        f"{candidate.label} on {record.table}, split {record.seed}" if in_study else candidate.label,
        start,
        record.seconds,
        status="FINISHED" if outcome.status == "ok" else "FAILED",
        params={name: str(value) for name, value in params.items()},
        tags=tags,
        metrics=as_metrics(
            _numeric_settings(candidate.model_dump() if candidate.is_built_in else {}) | _scores(record)
        ),
        # The slash gives the curves a section of their own on the page of charts.
        curves={
            "pretraining/loss": _thinned(outcome.loss_curve, outcome.kept_step),
            "pretraining/validation_loss": _thinned(outcome.validation_curve, outcome.kept_step),
        },
    )


def model_table(models: Iterable[tuple[Record, Sequence[str]]]) -> str:
    """Return the rows of `results.parquet` for these records and their pickers, as JSON for `mlflow.load_table`."""
    import pandas as pd

    rows = [{"label": "", "picked_by": ", ".join(pickers), **record.row()} for record, pickers in models]
    return pd.DataFrame(rows).sort_values(["method", "label", "key"]).to_json(orient="split", index=False)


def pick_summary(picks: Sequence[Record]) -> tuple[dict[str, str], dict[str, float]]:
    """Return tags with the picked models' settings, and their mean scores."""
    settings, scores = defaultdict(list), defaultdict(list)
    for record in picks:
        for name, value in record.candidate.columns().items():
            settings[f"pick.{name}"].append(str(value))
        for name, value in as_metrics(_scores(record)).items():
            scores[name].append(value)
    tags = {name: ", ".join(dict.fromkeys(values)) for name, values in settings.items()}
    return tags, as_metrics({name: fmean(values) for name, values in scores.items()})


def _scores(record: Record) -> dict[str, Any]:
    outcome = record.outcome
    if outcome.status == "failed":  # it will be trained again, into the same run
        return {}
    label_free = outcome.scores.as_dict() if outcome.scores else {}
    return {"steps": outcome.steps, "kept_step": outcome.kept_step, **record.judged, **label_free}


def _numeric_settings(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that a search varies, as metrics, since MLflow compares parameters only as text."""
    numbers = {"temperature": fields.get("temperature")}
    if len(rates := fields.get("corruption_rate", ())) == 1:
        numbers["corruption_rate"] = rates[0]
    if means := [sum(view) / len(view) for view in fields.get("drop_rates", ())]:
        numbers |= {"drop_rate_low": min(means), "drop_rate_high": max(means)}
    return numbers


def _thinned(curve: Sequence[tuple[int, float]], kept_step: int) -> list[tuple[int, float]]:
    """Return evenly spaced points, with the last one and the one whose weights were kept."""
    stride = math.ceil(len(curve) / _CURVE_POINTS)
    return [
        (step, value)
        for index, (step, value) in enumerate(curve)
        if math.isfinite(value) and (index % stride == 0 or step in (kept_step, curve[-1][0]))
    ]

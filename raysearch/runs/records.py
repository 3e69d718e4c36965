"""The records of a run folder: one for each model, and one for each search."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import pandas as pd
from pydantic import BeforeValidator, PlainSerializer

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.methods import candidate_from_json
from raysearch.pretraining.outcomes import SCORE_NAMES, Outcome

AnyCandidate = Annotated[Candidate, BeforeValidator(candidate_from_json), PlainSerializer(lambda each: each.to_json())]
# Present in every results table, whichever methods the run used.
_LEADING_COLUMNS = ["table", "seed", "key", "label", "method", "augmentations", "corruption_rate", "drop_rates"]


class ModelId(NamedTuple):
    table: str
    seed: int
    key: str


@dataclass(frozen=True)
class Record:
    """One model's journal entry. `judged` holds what a study measured with labels, and is empty otherwise."""

    table: str
    seed: int
    candidate: AnyCandidate
    outcome: Outcome
    judged: dict[str, float] = field(default_factory=dict)
    seconds: float = 0.0  # an equal share of its pack's time
    device: str = ""

    @property
    def id(self) -> ModelId:
        return ModelId(self.table, self.seed, self.candidate.key)

    def row(self) -> dict[str, Any]:
        outcome = self.outcome
        return {
            **self.id._asdict(),
            "label": self.candidate.label,
            "status": outcome.status,
            "steps": outcome.steps,
            **(outcome.scores.as_dict() if outcome.scores else dict.fromkeys(SCORE_NAMES, float("nan"))),
            **self.judged,
            "kept_step": outcome.kept_step,
            "reason": outcome.reason,
            "seconds": self.seconds,
            "device": self.device,
            **self.candidate.columns(),
        }


@dataclass(frozen=True)
class Selection:
    """The result of one search: its picks, the reasons for them, and the candidates that it tried.

    `picks` holds one candidate; one for each rate, for the balance rule of a study; or none, if no model was usable.
    """

    searcher: str
    table: str
    seeds: tuple[int, ...]
    picks: tuple[AnyCandidate, ...]
    why: tuple[str, ...]
    tried: tuple[str, ...]  # the keys of the candidates that it asked for, in order


def results_table(records: Iterable[Record]) -> pd.DataFrame:
    """Return a frame with one row for each model, in an order that does not depend on which finished first."""
    table = pd.DataFrame([record.row() for record in records])
    table = table.reindex(columns=[*_LEADING_COLUMNS, *table.columns.drop(_LEADING_COLUMNS, errors="ignore")])
    table = table.astype({name: "str" for name in _LEADING_COLUMNS if name != "seed"})
    return table.sort_values(["table", "seed", "method", "label", "key"], ignore_index=True)

"""A finished `select`, read from its run folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from raysearch.errors import InputError
from raysearch.pretraining.outcomes import Outcome, Scores
from raysearch.runs.folder import RunFolder
from raysearch.runs.manifest import Manifest
from raysearch.runs.records import Record, Selection

NEAR = 0.05
# The scores that are measured in one way for every method.
PLANE = ("uniformity", "shared_alignment")


@dataclass(frozen=True)
class ModelRow:
    name: str  # different for every model of the search
    record: Record
    picked: bool

    @property
    def outcome(self) -> Outcome:
        return self.record.outcome


@dataclass(frozen=True)
class FinishedSearch:
    manifest: Manifest
    selection: Selection
    models: list[ModelRow]  # the picks, then the others in the order tried

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        manifest, selections = folder.manifest(), folder.selections()
        records = {model.key: record for model, record in folder.journal.latest().items()}
        if not selections or not records.keys() >= set(selections[0].tried):
            raise InputError(
                f"{folder.path} was made by `select`, but its search has not finished. "
                "Run the command that made it again; it resumes where it stopped."
            )
        selection = selections[0]
        picked = [pick.key for pick in selection.picks]
        tried = [records[key] for key in dict.fromkeys([*picked, *selection.tried])]
        models = [ModelRow(name, each, each.id.key in picked) for name, each in zip(_names(tried), tried, strict=True)]
        return cls(manifest, selection, models)

    @property
    def picks(self) -> list[ModelRow]:
        return [model for model in self.models if model.picked]

    @property
    def unusable(self) -> list[ModelRow]:
        return [model for model in self.models if model.outcome.status != "ok"]

    @property
    def near_ties(self) -> list[ModelRow]:
        """The usable models that were not picked, though they trail some pick by at most NEAR in both scores."""
        picks = [scores for pick in self.picks if (scores := pick.outcome.scores)]
        # A budget's shorter rounds only measured the pace.
        last_round = self.manifest.settings.get("--budget") and {each.training_steps for each in self.selection.picks}
        return [
            model
            for model in self.models
            if not model.picked
            and (not last_round or model.record.candidate.training_steps in last_round)
            and (scores := model.outcome.usable_scores)
            and any(_keeps_up(scores, pick) for pick in picks)
        ]


def _keeps_up(rival: Scores, pick: Scores) -> bool:
    return all(getattr(rival, name) >= getattr(pick, name) - NEAR * abs(getattr(pick, name)) for name in PLANE)


def _names(records: Sequence[Record]) -> list[str]:
    """Name each model by its label and the settings that not all share. Steps, and then keys, break ties."""
    settings = [[f"{name} {value}" for name, value in each.candidate.changed_settings.items()] for each in records]
    names = [
        ", ".join([record.candidate.label, *(each for each in own if not all(each in other for other in settings))])
        for record, own in zip(records, settings, strict=True)
    ]
    for endings in ([f"{each.outcome.steps:,} steps" for each in records], [each.id.key for each in records]):
        counts = Counter(names)
        names = [f"{name}, {end}" if counts[name] > 1 else name for name, end in zip(names, endings, strict=True)]
    return names

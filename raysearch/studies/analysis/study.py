"""A finished study, read from its run folder: its models, and which searcher tried and picked which."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import pandas as pd

from raysearch.errors import InputError
from raysearch.runs.folder import RunFolder
from raysearch.runs.manifest import Manifest
from raysearch.runs.records import ModelId, Selection

STUDIES = ("cc18", "stab", "tcga")
SPLIT = ["table", "seed"]
UNUSABLE = ("diverged", "collapsed")
_JUDGED = [
    "accuracy",
    "validation_accuracy",
    "validation_loss",
    "fine_tuning_steps",
    "probe_accuracy",
    "raw_probe_accuracy",
    "extra_trees_accuracy",
    "default_accuracy",
]


@dataclass(frozen=True)
class Study:
    manifest: Manifest
    results: pd.DataFrame
    selections: list[Selection]

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        manifest = folder.manifest()
        if manifest.command not in STUDIES:
            raise InputError(f"{folder.path} was made by `{manifest.command}`, which this raysearch has no report for.")
        remedy = "Run the command that made it again; it resumes where it stopped."
        selections = folder.selections()
        # A run that is being extended still holds the selections of its earlier, smaller self.
        searched = {(selection.table, seed) for selection in selections for seed in selection.seeds}
        untried = set(manifest.scope.get("candidates", ())).difference(*(each.tried for each in selections))
        if untried or not searched >= set(product(manifest.tables, manifest.scope["splits"])):
            raise InputError(f"the study in {folder.path} has not finished. {remedy}")

        wanted = _ids(selections, lambda selection: selection.tried).drop_duplicates()
        results = folder.results()
        results = results.merge(wanted) if len(results) else results
        if len(results) < len(wanted) or (results["status"] == "failed").any():
            raise InputError(f"the study in {folder.path} has models that failed or are missing. {remedy}")
        return cls(manifest, results, selections).with_columns(_JUDGED)

    def with_columns(self, judged: Sequence[str]) -> Self:
        """Return the study with any of these columns that it lacks added as NaN.

        A diverged model is not judged, so a judge's column may be missing altogether.
        """
        return replace(self, results=self.results.reindex(columns=self.results.columns.union(list(judged), sort=False)))

    @property
    def tables(self) -> list[str]:
        return sorted(self.manifest.tables, key=str.casefold)

    @property
    def n_splits(self) -> int:
        return len(self.manifest.scope["splits"])

    def n_models(self, status: str) -> int:
        return int((self.results["status"] == status).sum())

    def sizes(self) -> dict[str, float]:
        """Return the numbers of tables, splits and models, with which every summary starts."""
        models = {f"models/{status}": self.n_models(status) for status in UNUSABLE}
        return {"tables": len(self.tables), "splits": self.n_splits, "models/trained": len(self.results), **models}

    def searches(self, searcher: str) -> list[Selection]:
        return [selection for selection in self.selections if selection.searcher == searcher]

    def tried(self, searcher: str) -> pd.DataFrame:
        """Return the rows of `results` that a searcher asked for."""
        return self.results.merge(_ids(self.searches(searcher), lambda selection: selection.tried))

    def picked(self, searcher: str) -> pd.DataFrame:
        return self.results.merge(
            _ids(self.searches(searcher), lambda selection: [pick.key for pick in selection.picks])
        )


def _ids(selections: Iterable[Selection], keys: Callable[[Selection], Iterable[str]]) -> pd.DataFrame:
    ids = [(each.table, seed, key) for each in selections for key in keys(each) for seed in each.seeds]
    return pd.DataFrame(ids, columns=list(ModelId._fields)).astype({"table": "str", "seed": "int64", "key": "str"})

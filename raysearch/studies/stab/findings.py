"""Every number in the report of `stab`."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import pandas as pd

from raysearch.pretraining.methods.stab import StabCandidate
from raysearch.studies.analysis.regret import best_on_validation
from raysearch.studies.analysis.statistics import Estimate
from raysearch.studies.analysis.study import SPLIT, Study
from raysearch.studies.openml.catalogue import STAB_TABLES
from raysearch.studies.stab.published import PUBLISHED

MASKS = {"dropconnect": "exact DropConnect", "gaussian": "Gaussian masks", "dropout": "DropOut"}
# By searcher: its label, and its row in the paper.
_BASELINES = {"control": ("Untrained encoder", ""), "vime": ("VIME-self",) * 2, "subtab": ("SubTab",) * 2}
_ALL_BUT_THE_MASK = [*SPLIT, *(name for name in StabCandidate.model_fields if name != "mask")]


@dataclass(frozen=True)
class Row:
    """One row of the table. `accuracy` is in percent, for each (table, seed) with a usable pick."""

    label: str
    accuracy: pd.Series
    published: dict[str, tuple[float, float]]  # by table
    uses_labels: bool = False

    def on(self, table: str) -> pd.Series:
        return on_table(self.accuracy, table)


def on_table(by_split: pd.Series, table: str) -> pd.Series:
    return by_split[by_split.index.get_level_values("table") == table]


def over_splits(by_split: pd.Series) -> Estimate:
    return Estimate.of(by_split, "split")


@dataclass(frozen=True)
class Findings:
    study: Study

    @cached_property
    def tables(self) -> dict[str, str]:
        """The tables' names in the paper, in the paper's order; then any others."""
        order = dict.fromkeys([*STAB_TABLES, *self.study.tables])
        return {table: STAB_TABLES.get(table, table) for table in order if table in self.study.tables}

    @cached_property
    def masks(self) -> list[str]:
        """The masks that this run used, the nearest to the paper's first."""
        return [mask for mask in MASKS if self.study.searches(f"stab_{mask}")]

    @cached_property
    def rows(self) -> dict[str, Row]:
        study = self.study

        def row(label: str, in_paper: str, models: pd.DataFrame, column: str = "probe_accuracy") -> Row:
            return Row(label, 100 * models.set_index(SPLIT)[column].astype(float), PUBLISHED.get(in_paper, {}))

        rows = {"raw": row("Raw features", "Raw features", study.tried("control"), "raw_probe_accuracy")}
        is_scarf = (study.tried("contrastive")["augmentations"] == "MR").all()
        names = _BASELINES | {"contrastive": ("SCARF", "SCARF") if is_scarf else ("Contrastive", "")}
        for searcher in dict.fromkeys([*names, *(each.searcher for each in study.selections)]):
            if study.searches(searcher) and not searcher.startswith("stab_"):
                # An untrained encoder is shown even where it counts as collapsed.
                models = study.tried(searcher) if searcher == "control" else study.picked(searcher)
                rows[searcher] = row(*names.get(searcher, (searcher, "")), models)
        for mask in reversed(self.masks):
            searcher, label = f"stab_{mask}", f"STab with {MASKS[mask]}"
            in_paper = "STab w/ DropOut" if mask == "dropout" else "STab"
            rows[searcher] = row(label, in_paper, study.picked(searcher))
            tuned = row(f"{label}, best by validation labels", in_paper, best_on_validation(study.tried(searcher)))
            rows[f"{searcher}_tuned"] = replace(tuned, uses_labels=True)
        return rows

    @property
    def stab(self) -> Row | None:
        """The label-free pick under the mask that is nearest to the paper's."""
        return self.rows[f"stab_{self.masks[0]}"] if self.masks else None

    @cached_property
    def mask_gains(self) -> dict[tuple[str, str], pd.Series]:
        """The gain of one mask over another in each split, over all candidates that differ in the mask alone."""
        accuracy = {
            mask: 100 * self.study.tried(f"stab_{mask}").set_index(_ALL_BUT_THE_MASK)["probe_accuracy"].astype(float)
            for mask in self.masks
        }
        return {
            (first, second): (accuracy[first] - accuracy[second]).groupby(SPLIT).mean()
            for first, second in combinations(self.masks, 2)
        }

    def summary(self) -> dict[str, float]:
        """Return the numbers for summary.json. Accuracies are in percent."""
        numbers = self.study.sizes()
        for name, row in self.rows.items():
            numbers |= {f"accuracy/{name}/{table}": float(row.on(table).mean()) for table in self.tables}
        for masks, gains in self.mask_gains.items():
            numbers |= over_splits(gains).flat("mask_gain", "_over_".join(masks))
        return numbers

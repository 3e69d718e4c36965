"""Mean ranks of augmentations by corruption rate, as in the heat maps of Khoeini, Peng and Ester (2024)."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from raysearch.pretraining.augmentations import augmentation_order
from raysearch.pretraining.methods.contrastive import ContrastiveCandidate
from raysearch.studies.analysis.regression import SCORES
from raysearch.studies.analysis.statistics import Friedman
from raysearch.studies.analysis.study import SPLIT, Study

PAIR, CONTROL, MEAN, RANDOM = "Rule's pair", "Control", "mean", "random"
LEGEND = (
    "JR and MR are joint and marginal replacement, JM and MM joint and marginal mixup, GN Gaussian noise, and DO "
    "feature dropout."
)
# Models are ranked against those that differ from them in the augmentation alone.
_CONTEST = [*SPLIT, *(name for name in ContrastiveCandidate.model_fields if name != "augmentations")]


@dataclass(frozen=True)
class Ranks:
    """Mean ranks of rivals, where 1 is best.

    `by_table` has a row for each (table, rival), and a column for each rate and for their mean.
    """

    by_table: pd.DataFrame

    @classmethod
    def of(cls, models: pd.DataFrame, measure: str) -> Self:
        """Rank the rivals in the column `augmentations` by `measure`.

        Ties share their ranks, and a missing value ranks last.
        """
        contests = models.groupby(_CONTEST, dropna=False)[measure]
        rank, n_rivals = contests.rank(ascending=False, na_option="bottom"), contests.transform("size")
        # Stretched to one range, or a table without GN would flatter every rival but GN.
        rank = 1 + (rank - 1) * (n_rivals.max() - 1) / (n_rivals - 1).clip(lower=1)
        by_rate = rank.groupby([models["table"], models["augmentations"], models["corruption_rate"]]).mean().unstack()
        # As in the paper, the random rate stands apart from the mean of the fixed ones.
        averaged = [rate for rate in by_rate if rate != RANDOM] or [RANDOM]
        return cls(
            by_rate[averaged].assign(**{MEAN: by_rate[averaged].mean(axis=1)}).join(by_rate.drop(columns=averaged))
        )

    @property
    def rates(self) -> list[str]:
        return list(self.by_table.columns.drop(MEAN))

    @property
    def rivals(self) -> list[str]:
        names = self.by_table.index.unique("augmentations")
        singles = {part for name in names for part in name.split("+")} - {PAIR, CONTROL}
        order = [*sorted(singles, key=augmentation_order), PAIR, CONTROL]
        return sorted(names, key=lambda name: [order.index(part) for part in name.split("+")])

    @property
    def means(self) -> pd.DataFrame:
        """The mean ranks over tables, as (rivals, rates and their mean)."""
        return self.by_table.groupby("augmentations").mean().loc[self.rivals]

    @property
    def spans(self) -> pd.DataFrame:
        """The distance from each rival's best rank over the rates to its worst, as (tables, rivals)."""
        by_rate = self.by_table[self.rates]
        return (by_rate.max(axis=1) - by_rate.min(axis=1)).unstack()

    def place(self, rival: str) -> int:
        """Return a rival's place by mean rank, from 1. Rivals that tie share the better place."""
        means = self.means[MEAN].round(9)
        return 1 + int((means < means[rival]).sum())

    def at(self, rate: str = MEAN) -> pd.DataFrame:
        """Return the ranks at one rate, as (tables, rivals)."""
        return self.by_table[rate].unstack()[self.rivals]

    @property
    def friedman(self) -> Friedman:
        return Friedman.of(self.at())


def grid_of(study: Study, n_augmentations: int) -> pd.DataFrame:
    """Return the grid's models with one augmentation or two.

    Optuna's models lie between its rates and are no part of it.
    """
    grid = study.tried("exhaustive")
    return grid[grid["augmentations"].str.count(r"\+") == n_augmentations - 1]


def chosen_pairs(study: Study) -> dict[str, str]:
    """Return the augmentations that the balance rule chose, for each table where it chose any."""
    return {each.table: each.picks[0].columns()["augmentations"] for each in study.searches("balance") if each.picks}


def with_pair(models: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Add the rule's pair as a rival. It is ranked at every rate, also at one where it was unusable."""
    tried = pd.concat([study.tried("balance"), study.tried("exhaustive")]).drop_duplicates([*SPLIT, "key"])
    pair = tried[tried["augmentations"] == tried["table"].map(chosen_pairs(study))]
    return pd.concat([models, pair.assign(augmentations=PAIR)], ignore_index=True)


def with_control(models: pd.DataFrame, study: Study, measure: str) -> pd.DataFrame:
    """Add Control as a rival. It has no rate, so the one model of a split enters every contest there."""
    control = models[_CONTEST].drop_duplicates().merge(study.tried("control")[[*SPLIT, measure]])
    return pd.concat([models, control.assign(augmentations=CONTROL)], ignore_index=True)


def pair_among_singles(study: Study, measure: str) -> Ranks:
    """Rank the single augmentations and the rule's pair; in a measure that takes labels, Control too."""
    rivals = usable_scores(with_pair(grid_of(study, 1), study))
    return Ranks.of(rivals if measure in SCORES else with_control(rivals, study, measure), measure)


def usable_scores(models: pd.DataFrame) -> pd.DataFrame:
    """Blank the scores of collapsed models, whose alignment is perfect, so that they rank last as in the rule."""
    return models.assign(**{name: models[name].where(models["status"] == "ok") for name in SCORES})

"""Every number in the report of `tcga`."""

from functools import cached_property
from itertools import product

import pandas as pd

from raysearch.studies.analysis.ranks import (
    CONTROL,
    MEAN,
    PAIR,
    RANDOM,
    Ranks,
    chosen_pairs,
    grid_of,
    pair_among_singles,
    with_pair,
)
from raysearch.studies.analysis.regression import SCORES, coefficients, standardised
from raysearch.studies.analysis.statistics import Estimate
from raysearch.studies.analysis.study import Study
from raysearch.studies.tcga.tasks import column_name

_NAMES = {"auroc": "AUROC", "accuracy": "Accuracy"}
# By column: means over tasks.
MEASURES = {
    column_name(measure, balanced): f"{name}, {'balanced' if balanced else '25:75'}"
    for balanced in (True, False)
    for measure, name in _NAMES.items()
}


class Findings:
    def __init__(self, study: Study) -> None:
        self.tasks: list[str] = study.manifest.details["tasks"]
        judged = product([*_NAMES, "raw_probe_auroc"], (True, False), [None, *range(1, len(self.tasks) + 1)])
        self.study = study.with_columns([column_name(*each) for each in judged])
        self.pair = next(iter(chosen_pairs(study).values()), None)

    @cached_property
    def ranks(self) -> dict[str, Ranks]:
        """The ranks of the singles and the rule's pair, in each score and measure."""
        return {measure: pair_among_singles(self.study, measure) for measure in (*SCORES, *MEASURES)}

    @cached_property
    def pairs(self) -> Ranks | None:
        """The AUROC ranks of the rule's pair among the grid's other pairs, or None if there are none."""
        pairs = grid_of(self.study, 2)
        others = pairs[pairs["augmentations"] != self.pair]
        return Ranks.of(with_pair(others, self.study), "auroc") if len(others) else None

    @cached_property
    def rate_kinds(self) -> list[bool]:
        """Whether the rate is random, for each kind that the run has. Fixed rates come first."""
        return sorted(set(grid_of(self.study, 1)["corruption_rate"] == RANDOM))

    def rivals(self, random: bool | None = None) -> dict[str, pd.DataFrame]:
        """Return the models of each single, of the pair and of Control, at the random rate or at the fixed ones."""
        random = self.rate_kinds[0] if random is None else random
        models = with_pair(grid_of(self.study, 1), self.study)
        models = models[(models["corruption_rate"] == RANDOM) == random]
        by_name = {name: models[models["augmentations"] == name] for name in self.ranks["auroc"].rivals}
        return by_name | {CONTROL: self.study.tried("control")}

    def gains(self, measure: str) -> dict[str, Estimate]:
        """Estimate the pair's gain over each rival, in points. Rates are averaged within a split first."""
        means = {name: 100 * models.groupby("seed")[measure].mean() for name, models in self.rivals().items()}
        pair = means.pop(PAIR, pd.Series(dtype=float))
        return {name: Estimate.of(pair - other, "split") for name, other in means.items()}

    def points(self, column: str = "auroc") -> pd.DataFrame:
        """Return the singles' standardised scores for the regression, with `column` in the place of accuracy."""
        singles = pd.concat(models for name, models in self.rivals().items() if name not in (PAIR, CONTROL))
        return standardised(singles.assign(accuracy=singles[column]))

    def coefficients(self, column: str = "auroc") -> dict[str, float]:
        return {score: estimate.mean for score, estimate in coefficients(self.points(column)).items()}

    def summary(self) -> dict[str, float]:
        numbers = self.study.sizes() | {f"coefficient/{score}": each for score, each in self.coefficients().items()}
        names = {PAIR: "balance", CONTROL: "control"}
        for random, measure in product(self.rate_kinds, MEASURES):
            for rival, models in self.rivals(random).items():
                numbers[f"{measure}{'_random_rate' * random}/{names.get(rival, rival)}"] = models[measure].mean()
        for measure, ranks in self.ranks.items():
            numbers |= {f"{measure}_rank/{rival}": rank for rival, rank in ranks.means[MEAN].rename(names).items()}
        numbers["auroc/raw_features"] = self.study.tried("control")["raw_probe_auroc"].mean()
        if self.pairs and self.pair:
            numbers["place_among_pairs"] = self.pairs.place(PAIR)
        return numbers

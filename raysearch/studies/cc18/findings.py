"""Every number in the report of `cc18`."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from raysearch.studies.analysis.ranks import (
    CONTROL,
    MEAN,
    PAIR,
    Ranks,
    grid_of,
    pair_among_singles,
    usable_scores,
    with_pair,
)
from raysearch.studies.analysis.regression import SCORES, coefficients, standardised
from raysearch.studies.analysis.regret import EXTRA_TREES, Choice, choices_of, raw_probe_accuracy
from raysearch.studies.analysis.statistics import Estimate
from raysearch.studies.analysis.study import Study

PAPER_COEFFICIENTS = {"uniformity": 0.0511, "alignment": 0.0466}


@dataclass(frozen=True)
class Findings:
    study: Study

    @cached_property
    def singles(self) -> dict[str, Ranks]:
        """The single augmentations' ranks among themselves in each score, as the rule sees them."""
        singles = usable_scores(grid_of(self.study, 1))
        return {score: Ranks.of(singles, score) for score in SCORES}

    @cached_property
    def ranks(self) -> dict[str, Ranks]:
        """The ranks of the singles and the rule's pair, in each score and in accuracy, where Control joins them."""
        return {measure: pair_among_singles(self.study, measure) for measure in (*SCORES, "accuracy")}

    @cached_property
    def pairs(self) -> Ranks | None:
        """The pairs' ranks in accuracy, or None if the grid has no pairs."""
        pairs = grid_of(self.study, 2)
        return Ranks.of(with_pair(pairs, self.study), "accuracy") if len(pairs) else None

    @cached_property
    def points(self) -> pd.DataFrame:
        """The standardised scores and accuracies for the regression: of the singles only, as in the paper."""
        return standardised(grid_of(self.study, 1))

    @cached_property
    def coefficients(self) -> dict[str, Estimate]:
        return coefficients(self.points)

    @cached_property
    def choices(self) -> dict[str, Choice]:
        return choices_of(self.study)

    @property
    def probed(self) -> dict[str, Choice]:
        """The choices that have an embedding."""
        return {name: choice for name, choice in self.choices.items() if name != EXTRA_TREES}

    def summary(self) -> dict[str, float]:
        """Return the numbers for summary.json. Accuracies and regrets are in percent."""
        numbers = self.study.sizes() | {"probe_accuracy/raw_features": float(raw_probe_accuracy(self.study).mean())}
        for name, choice in self.choices.items():
            numbers |= {f"{column}/{name}": choice.mean(column) for column in ("accuracy", "probe_accuracy", "steps")}
            numbers |= choice.estimate("regret").flat("regret", name)
        for score, coefficient in self.coefficients.items():
            numbers |= coefficient.flat("coefficient", score)
        for measure, ranks in self.ranks.items():
            means = ranks.means[MEAN].rename({PAIR: "balance", CONTROL: "control"})
            numbers |= {f"{measure}_rank/{rival}": float(rank) for rival, rank in means.items()}
            numbers[f"friedman_p/{measure}"] = ranks.friedman.p
        return numbers

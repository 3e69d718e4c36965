"""Picking the candidate whose uniformity and alignment ranks are best together."""

from typing import Literal

import pandas as pd

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.outcomes import Scores
from raysearch.search.rules.rule import NOTHING_USABLE, Pick, ScoreTable

Alignment = Literal["alignment", "shared_alignment"]
_POSITIVES = {"alignment": "its own positives", "shared_alignment": "positives that all models share"}


def value_of(scores: Scores | None, measure: str) -> float:
    """Return one of a model's scores, or NaN if the model is unusable or lacks it."""
    value = scores.as_dict()[measure] if scores else None
    return float("nan") if value is None else value


def by_balance(table: ScoreTable, alignment: Alignment) -> dict[Candidate, tuple[float, float]]:
    """Return the usable candidates with their uniformity and alignment ranks, lowest sum first.

    Ties go to the more even ranks, then to uniformity.

    Ranks are taken within each seed, where an unusable model comes last, and then averaged.
    """
    usable = [candidate for candidate, seeds in table.items() if any(seeds)]

    def mean_ranks(measure: str) -> pd.Series:
        by_seed = pd.DataFrame([[value_of(scores, measure) for scores in table[each]] for each in usable])
        return by_seed.rank(ascending=False, na_option="bottom").mean(axis=1)

    ranks = zip(usable, zip(mean_ranks("uniformity"), mean_ranks(alignment), strict=True), strict=True)
    return dict(sorted(ranks, key=lambda each: (sum(each[1]), max(each[1]), each[1][0])))


def best_balanced(table: ScoreTable, alignment: Alignment) -> Pick:
    if not (ranked := by_balance(table, alignment)):
        return NOTHING_USABLE
    best, (in_uniformity, in_alignment) = next(iter(ranked.items()))
    why = (
        f"Of {len(ranked)} usable candidates, {best.label} has the best sum of two ranks: "
        f"{in_uniformity:g} in uniformity, and {in_alignment:g} in alignment on {_POSITIVES[alignment]}."
    )
    return Pick((best,), (why,))

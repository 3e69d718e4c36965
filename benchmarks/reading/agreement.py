"""How well a reading's models agree with the paper's six label-free findings."""

import pandas as pd

from benchmarks.reading.models import EXPRESSION_TABLE, Reading
from raysearch.studies.analysis.ranks import Ranks, usable_scores
from raysearch.studies.analysis.regression import SCORES


def ranks_of(models: pd.DataFrame, *, on_genes: bool = False) -> dict[str, Ranks]:
    """Return the ranks in uniformity and in alignment, on the CC18 tables or else on gene expression."""
    # Rivals must look alike in all but the augmentation to be ranked against each other.
    models = usable_scores(models).assign(max_mixup_weight=Reading.max_mixup_weight, noise_std=Reading.noise_std)
    return {score: Ranks.of(models[(models["table"] == EXPRESSION_TABLE) == on_genes], score) for score in SCORES}


def agreement(models: pd.DataFrame) -> dict[str, float | str]:
    """Return the mean rank of the augmentation that each finding puts first, their mean, and our own leaders.

    1 is full agreement, and 3.5 is chance.
    """
    uniformity, alignment = ranks_of(models).values()
    gene_uniformity, gene_alignment = ranks_of(models, on_genes=True).values()
    ranks = {
        "JM uniformity": uniformity.at()["JM"].mean(),
        "MM alignment": alignment.at()["MM"].mean(),
        "DO by rate": _by_dependence_on_rate(uniformity)["DO"],
        "GN by rate": _by_dependence_on_rate(alignment)["GN"],
        "genes JM": gene_uniformity.at()["JM"].mean(),
        "genes GN": gene_alignment.at()["GN"].mean(),
    }
    return {
        **ranks,
        "mean": sum(ranks.values()) / len(ranks),
        "leaders": f"{_leader(uniformity)}+{_leader(alignment)}",
        "on genes": f"{_leader(gene_uniformity)}+{_leader(gene_alignment)}",
    }


def _by_dependence_on_rate(ranks: Ranks) -> pd.Series:
    return ranks.spans.rank(axis=1, ascending=False).mean()


def _leader(ranks: Ranks) -> str:
    return str(ranks.at().mean().idxmin())

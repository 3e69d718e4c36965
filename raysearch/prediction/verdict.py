"""What to use, in one sentence. The raw features need no encoder, so they win unless they are clearly beaten."""

from dataclasses import dataclass
from typing import Literal

from raysearch.prediction.comparison import Comparison, Metric

METRIC_NAMES: dict[Metric, str] = {"accuracy": "accuracy", "roc_auc": "ROC AUC", "r2": "R\N{SUPERSCRIPT TWO}"}
_RAW = {"raw_linear": "a linear model", "raw_trees": "boosted trees"}


@dataclass(frozen=True)
class Verdict:
    use: Literal["embedding", "raw", "neither"]
    sentence: str


def verdict_on(comparison: Comparison) -> Verdict:
    """It rests on all the labels, since the user has them."""
    *fewer, full = comparison.standings
    labels = f"given {full.n_labels:,} labels"
    if not any(full.beats(contender, "guess") for contender in ("embedding", *_RAW)):
        return Verdict("neither", f"Neither the embedding nor the raw features clearly beat guessing, {labels}.")

    lead, model = full.lead("embedding", full.best_raw), _RAW[full.best_raw]
    gap = f"{abs(lead.mean):.3f} in {METRIC_NAMES[comparison.metric]}"
    if full.beats("embedding", *_RAW):
        doubt = "" if full.beats("embedding", "untrained") else ", though it does not clearly beat an untrained encoder"
        return Verdict("embedding", f"Use the embedding: {labels}, it beats the raw features by {gap}{doubt}.")

    reason = f"the embedding is behind by {gap}" if lead.high < 0 else "the embedding is not clearly better"
    helped = [standing.n_labels for standing in fewer if standing.beats("embedding", *_RAW)]
    aside = f", though it wins with only {max(helped):,}" if helped else ""
    return Verdict("raw", f"Use the raw features with {model}: {labels}, {reason}{aside}.")

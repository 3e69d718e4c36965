"""Recommend the contender with the best cross-validated score, and say how sure that is."""

from dataclasses import dataclass
from typing import Literal

from raysearch.prediction.comparison import RAW, Comparison, Metric

METRIC_NAMES: dict[Metric, str] = {"accuracy": "accuracy", "roc_auc": "ROC AUC", "r2": "R\N{SUPERSCRIPT TWO}"}
_RAW_MODELS = dict(zip(RAW, ("a linear model", "boosted trees", "extra trees"), strict=True))
# A gap whose whole interval lies within this is a tie that more labels would not break.
_NEGLIGIBLE = 0.005


@dataclass(frozen=True)
class Verdict:
    use: Literal["embedding", "raw", "neither"]
    best: str  # the contender with the highest score
    clear: bool  # whether the 95% interval of its lead over the other side lies above zero
    sentence: str


def verdict_on(comparison: Comparison) -> Verdict:
    """Recommend an embedding or the raw features, by their scores with all the labels, since the user has those.

    An exact tie goes to the raw features.
    """
    *fewer, full = comparison.standings
    embedding, raw = full.best_of(*comparison.embeddings), full.best_of(*RAW)
    best, other = (embedding, raw) if full.lead(embedding, raw).mean > 0 else (raw, embedding)
    ours = "the embedding" if len(comparison.runs) == 1 else f"the embedding of {comparison.embeddings[embedding]}"
    names, labels = (
        {embedding: ours, raw: f"the raw features with {_RAW_MODELS[raw]}"},
        f"given {full.n_labels:,} labels",
    )
    if not any(full.beats(contender, "guess") for contender in (*comparison.embeddings, *RAW)):
        hope = f" The best score is that of {names[best]}, but the labels are too few to tell it from chance."
        sentence = f"Neither the embedding nor the raw features clearly beat guessing, {labels}."
        return Verdict("neither", best, False, sentence + (hope if full.lead(best, "guess").mean > 0 else ""))

    lead = full.lead(best, other)
    gap = f"{lead.mean:.3f} in {METRIC_NAMES[comparison.metric]}"
    clear = lead.low > 0
    sentences = [f"Use {names[best]}: {labels}, that is ahead of {names[other]} by {gap}."]
    if not clear:
        tied = max(lead.high, -lead.low) < _NEGLIGIBLE
        sentences.append("They do equally well." if tied else "The labels are too few to tell the two apart for sure.")
    if best == embedding and not full.beats(embedding, comparison.control_of(embedding)):
        sentences.append("It does not clearly beat untrained encoders.")
    if best == raw and (helped := [each.n_labels for each in fewer if each.beats(embedding, *RAW)]):
        sentences.append(f"With only {max(helped):,} labels, {ours} wins.")
    return Verdict("embedding" if best == embedding else "raw", best, clear, " ".join(sentences))

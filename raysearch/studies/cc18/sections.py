"""The report of `cc18`, section by section."""

import math
from collections import Counter

from raysearch.reporting.figures import picture
from raysearch.reporting.page import Bullets, Listing, Page, Section
from raysearch.reporting.wording import count, number
from raysearch.studies.analysis import figures
from raysearch.studies.analysis.overview import run_facts, unusable_models
from raysearch.studies.analysis.ranks import LEGEND, Ranks, chosen_pairs
from raysearch.studies.analysis.regression import SCORES
from raysearch.studies.analysis.regret import DEFAULT, raw_probe_accuracy
from raysearch.studies.analysis.statistics import MIN_UNITS
from raysearch.studies.analysis.wording import p_is
from raysearch.studies.cc18 import listings
from raysearch.studies.cc18.findings import PAPER_COEFFICIENTS, Findings
from raysearch.studies.cc18.headline import headline_of

_MARKS = "Dots are means over tables, bars 95% intervals, and grey ticks single tables. Orange is chosen with labels."
_METHOD = (
    "The table is the unit: splits are averaged first. Intervals are 95% t intervals over tables, and tests are "
    "scipy's two-sided Wilcoxon signed-rank and Friedman tests.",
    "A difference is beyond noise, and bold, if its interval excludes zero and p < 0.05. "
    f"That takes at least {MIN_UNITS} tables. Within noise does not mean equal.",
    "A claim held if all the differences that it predicts are beyond noise. It did not hold if one is beyond noise "
    "the other way, after Bonferroni's correction for their number. Nothing is corrected across claims or rows.",
    "Ranks are taken within a split, among grid models that differ in the augmentation alone. Ties share their ranks. "
    "On a table without GN they are stretched to the same range, and Friedman's test leaves that table out.",
    "A diverged model has no accuracy: it ranks last, and the random pick skips it. A collapsed model keeps its "
    "accuracy but ranks last in uniformity and alignment. No label-free searcher picks either.",
    "The balance rule and STab choose once for a table, from the label-free scores of all its splits. "
    "The others choose in each split. If the space varies more than the rate, such as the temperature, the rule's two "
    "rows average and choose over that too.",
)


def page_of(findings: Findings) -> Page:
    sections = [
        Section("Result", [Bullets(headline_of(findings)), run_facts(findings.study)]),
        _claims(findings),
        _searchers(findings),
        _ranks(findings),
        _pairs(findings),
        _scores(findings),
        _probes(findings),
        _tables(findings),
        Section("Method", [Bullets(_METHOD)]),
    ]
    return Page("cc18: the balance rule against exhaustive ablation", sections)


def _claims(findings: Findings) -> Section:
    text = (
        "From Khoeini, Peng and Ester (2024), Informed Augmentation Selection Improves Tabular Contrastive Learning. "
        "Its balance rule pairs the augmentation that leads uniformity with the one that leads alignment. "
        "A verdict is about this run, with its reductions and its reading of what the paper leaves open."
    )
    return Section("The paper's claims", [text, *listings.claims(findings)])


def _searchers(findings: Findings) -> Section:
    text = (
        "Regret is the fine-tuned test accuracy, in points, that a choice loses to the exhaustive best: the model of "
        "the grid with the best validation accuracy in each split. Validation rows can mislead, so regret can be "
        "negative. The balance rule chooses no rate, so without labels it scores the mean over its rates. "
        "The random pick is the mean of the grid."
    )
    if (findings.study.tried("stab")["mask"] == "gaussian").any():
        text += " STab's masks are a Gaussian approximation of DropConnect."
    if DEFAULT in findings.choices:
        text += (
            " The last two rows are not the paper's, and are not fine-tuned: logistic regression on the embedding "
            "that raysearch makes by default, and extra trees. Both learn from the same inputs and labelled "
            "rows, without the validation labels."
        )
    chart = picture("regret", figures.regret_and_cost(list(findings.choices.values())), _MARKS)
    return Section("Regret and cost", [text, chart, listings.regrets(findings), listings.rule_against_others(findings)])


def _ranks(findings: Findings) -> Section:
    ranks = findings.ranks
    text = f"{LEGEND} Cells are mean ranks over tables; the best of each column is bold."
    scores = picture(
        "score-ranks",
        figures.rank_maps({score.capitalize(): ranks[score] for score in SCORES}),
        "As the paper's Figures 1 and 3. Alignment is on each model's own positives, which favours mild "
        f"augmentations. {' '.join(_friedman(score, ranks[score]) for score in SCORES)}",
    )
    accuracy = picture(
        "accuracy-ranks",
        figures.rank_maps({"Fine-tuned test accuracy": ranks["accuracy"]}),
        "As the paper's Figure 2. Control is the same network fine-tuned from random weights. "
        + _friedman("accuracy", ranks["accuracy"]),
    )
    return Section("Ranks", [text, scores, accuracy])


def _pairs(findings: Findings) -> Section:
    chosen = chosen_pairs(findings.study)
    tally = ", ".join(f"{pair} on {count(n, 'table')}" for pair, n in Counter(chosen.values()).most_common())
    chart = picture(
        "chosen-pairs",
        figures.pair_chart(findings.study.tables, chosen, findings.singles["uniformity"].rivals),
        f"The rule chose {tally or 'nothing'}. Where one augmentation leads both scores, the pair is that single.",
    )
    if findings.pairs is None:
        return Section("Pairs", [chart, listings.pairs(findings), "The grid has no pairs to rank the rule's among."])
    heat_map = picture(
        "pair-ranks",
        figures.rank_maps({"Fine-tuned test accuracy of pairs": findings.pairs}),
        "As the paper's Figure 12, which is on TCGA. The rule's pair changes with the table, so it is ranked as one "
        f"more rival, and ties with the pair that it is. {_friedman('accuracy', findings.pairs)}",
    )
    return Section("Pairs", [chart, listings.pairs(findings), heat_map])


def _scores(findings: Findings) -> Section:
    title = "Do the scores predict accuracy?"
    if findings.points.empty:
        return Section(title, ["No table has usable single augmentations that differ in both scores and in accuracy."])
    left_out = [table for table in findings.study.tables if table not in findings.points.index]
    beside = "; ".join(
        f"{score} {number(coefficient.mean, '+.2f')} (paper: {PAPER_COEFFICIENTS[score]:+})"
        for score, coefficient in findings.coefficients.items()
    )
    plane = picture(
        "uniformity-alignment",
        figures.score_plane(findings.points, f"Coefficients: {beside}"),
        "Each point is one single augmentation at one rate on one table, averaged over splits. "
        "If both scores predict accuracy, the blue points gather at the top right."
        + (f" Left out, as accuracy or a score does not vary there: {', '.join(left_out)}." if left_out else ""),
    )
    return Section(title, [plane, listings.coefficients(findings)])


def _probes(findings: Findings) -> Section:
    text = (
        "The same picks without fine-tuning: logistic regression on the frozen encoder's output, against logistic "
        "regression on the preprocessed columns. Control is here an untrained encoder. The paper has no such test."
    )
    chart = picture("frozen-probes", figures.probe_gains(list(findings.probed.values())), _MARKS)
    return Section("Frozen probes", [text, chart, listings.probes(findings)])


def _tables(findings: Findings) -> Section:
    blocks: list[str | Listing] = [
        "Fine-tuned test accuracy in percent, averaged over splits. The best of each row is bold.",
        listings.by_table(findings, "accuracy"),
        "The same for frozen probes.",
        listings.by_table(findings, "probe_accuracy", **{"Raw features": raw_probe_accuracy(findings.study)}),
        *unusable_models(findings.study),
    ]
    return Section("Each table", blocks)


def _friedman(measure: str, ranks: Ranks) -> str:
    test = ranks.friedman
    if math.isnan(test.p):
        return f"Friedman's test in {measure} needs {MIN_UNITS} tables and three rows."
    return f"Friedman's test that the rows differ in {measure}: {p_is(test.p)} on {count(test.n_units, 'table')}."

"""The report of `stab`, section by section."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from raysearch.reporting.figures import picture
from raysearch.reporting.page import Bullets, Listing, Marked, Page, Section
from raysearch.reporting.wording import MISSING, PLUS_MINUS, number, spread
from raysearch.studies.analysis.overview import run_facts, unusable_models
from raysearch.studies.analysis.regret import best_on_validation
from raysearch.studies.analysis.statistics import MIN_UNITS
from raysearch.studies.analysis.wording import TEST_HEADER, tested
from raysearch.studies.stab import figures
from raysearch.studies.stab.findings import MASKS, Findings, Row, on_table, over_splits
from raysearch.studies.stab.headline import headline_of

_METHOD = (
    "Encoders are pretrained on 70% of the rows and scored without labels on another 10%. Logistic regression learns "
    "from the frozen embeddings of that 80%, and is tested on the rest. Income leaves out its incomplete rows.",
    "In each split, STab's drop rates and stopping point are those with the best sum of ranks in uniformity and "
    "shared alignment. The best by validation labels is the most accurate on the 10%, under a probe that learnt from "
    "the 70%.",
    "Gaussian masks have the mean and variance of DropConnect's, and approximate it. DropOut masks a layer's inputs.",
    "Differences are paired within a split. Intervals and tests take each split of each table as one unit. A table's "
    "splits share rows, so they speak of these tables and not of tables at large.",
    "A difference is beyond noise, and bold, if its 95% t interval excludes zero and Wilcoxon's p is under 0.05. "
    f"That takes at least {MIN_UNITS} splits in all. A split without a usable pick is left out of its row.",
)


def page_of(findings: Findings) -> Page:
    sections = [
        Section("Result", [Bullets(headline_of(findings)), run_facts(findings.study)]),
        _table_1(findings),
        *([_against_others(findings, findings.stab), _choices(findings)] if findings.stab else []),
        *([_masks(findings)] if findings.mask_gains else []),
        Section("Method", [Bullets(_METHOD), *unusable_models(findings.study)]),
    ]
    return Page("stab: STab and its rivals on frozen embeddings", sections)


def _table_1(findings: Findings) -> Section:
    text = (
        "From Hajiramezanali, Diamant, Scalia and Shen (2022), STab: Self-supervised Learning for Tabular Data. "
        "The paper has no untrained encoder, and does not say how it chose STab's rates or when it stopped."
    )
    lines: list[list[str | Marked]] = []
    for row in findings.rows.values():
        lines.append([Marked(row.label, "strong"), *(spread(row.on(table)) for table in findings.tables)])
        if row.published.keys() & findings.tables.keys() and not row.uses_labels:
            cells = (row.published.get(table) for table in findings.tables)
            lines.append(
                ["in the paper", *(f"{cell[0]:.2f} {PLUS_MINUS} {cell[1]:.2f}" if cell else MISSING for cell in cells)]
            )
    listing = Listing(
        ["Representation", *findings.tables.values()],
        lines,
        caption="Test accuracy in percent: the mean and standard deviation over splits.",
    )
    marks = "Dots are means, grey ticks single splits, and crosses the paper's numbers. Orange is chosen with labels."
    return Section("Table 1", [text, listing, picture("accuracies", figures.accuracies(findings), marks)])


def _against_others(findings: Findings, stab: Row) -> Section:
    others = (row for row in findings.rows.values() if row is not stab and not row.uses_labels)
    gains = {row.label: stab.accuracy - row.accuracy for row in others}
    text = f"Points of accuracy that {stab.label} gains. No row here was chosen with labels."
    return Section("STab against the others", [text, _gains(findings, "Against", gains)])


def _masks(findings: Findings) -> Section:
    text = (
        "Points of accuracy between models that differ in the mask alone, averaged over all drop rates and stopping "
        "points. The paper finds DropConnect ahead of DropOut on all four tables."
    )
    gains = {f"{MASKS[first]} over {MASKS[second]}": each for (first, second), each in findings.mask_gains.items()}
    return Section("Masks", [text, _gains(findings, "Gain of", gains)])


def _choices(findings: Findings) -> Section:
    study, rows = findings.study, []
    for mask in findings.masks:
        picks = study.picked(f"stab_{mask}"), best_on_validation(study.tried(f"stab_{mask}"))
        rows += [
            [MASKS[mask], name, *(_tally(models[models["table"] == table]) for models in picks)]
            for table, name in findings.tables.items()
        ]
    charts = [
        picture(f"steps-{mask}", figures.by_stopping_point(findings, mask), f"With {MASKS[mask]}; means over splits.")
        for mask in findings.masks
    ]
    listing = Listing(["Mask", "Table", "Chosen without labels", "Best by validation labels"], rows, n_text=4)
    return Section("Drop rates and stopping points", [*charts, listing])


def _tally(picks: pd.DataFrame) -> str:
    names = Counter(f"{each.drop_rates} at {each.training_steps:,.0f} steps" for each in picks.itertuples())
    return "; ".join(name if n == 1 else f"{name} ({n} splits)" for name, n in names.most_common()) or MISSING


def _gains(findings: Findings, title: str, gains: Mapping[str, pd.Series]) -> Listing:
    rows = [
        [
            label,
            *(number(on_table(each, table).mean(), "+.2f") for table in findings.tables),
            *tested(over_splits(each)),
        ]
        for label, each in gains.items()
    ]
    return Listing([title, *findings.tables.values(), "All splits", *TEST_HEADER], rows)

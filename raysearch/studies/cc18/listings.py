"""The rows and columns in the report of `cc18`."""

import pandas as pd

from raysearch.reporting.page import Listing, Marked
from raysearch.reporting.wording import MISSING, number
from raysearch.studies.analysis.ranks import chosen_pairs
from raysearch.studies.analysis.regret import BEST, DEFAULT, EXTRA_TREES, Choice, raw_probe_accuracy
from raysearch.studies.analysis.statistics import Estimate
from raysearch.studies.analysis.verdicts import Claim, ClaimVerdict
from raysearch.studies.analysis.wording import TEST_HEADER, tested
from raysearch.studies.cc18.claims import claims_of
from raysearch.studies.cc18.findings import PAPER_COEFFICIENTS, Findings

_STYLES = {ClaimVerdict.HELD: "good", ClaimVerdict.REFUTED: "bad"}
_SHORT_LABELS = {
    BEST: "Exhaustive best",
    "balance": "Balance rule",
    "balance_tuned": "Rule, rate on labels",
    "exhaustive": "Exhaustive, label-free",
    "optuna": "Optuna",
    "random": "Random pick",
    "stab": "STab",
    "control": "Control",
    DEFAULT: "Fused default",
    EXTRA_TREES: "Extra trees",
}


def claims(findings: Findings) -> list[Listing]:
    """Return the verdicts, and then their statistics behind a fold."""
    found = claims_of(findings)
    caption = (
        "* This verdict changes with how the paper's open settings are read: it differed between the spaces 'paper' "
        "and 'paper-defaults'. The first was fitted to the last four claims on 10 of the 21 tables, where agreement "
        "with them is therefore no evidence."
    )
    rows: list[list[str | Marked]] = [[claim.text, _verdict(claim), claim.evidence] for claim in found]
    statistics = [[claim.text, claim.statistics] for claim in found if claim.statistics]
    return [
        Listing(["The paper's claim", "Here", "Evidence"], rows, n_text=3, caption=caption),
        Listing(["The paper's claim", "Statistics"], statistics, n_text=2, folded_under="The statistics behind each"),
    ]


def _verdict(claim: Claim) -> Marked:
    if claim.changes_with_reading:
        return Marked(f"{claim.verdict} *", "undecided")
    return Marked(claim.verdict, _STYLES.get(claim.verdict, "undecided"))


def regrets(findings: Findings) -> Listing:
    rows = [
        [
            choice.label,
            number(choice.mean("accuracy")),
            *([MISSING] * 3 if name == BEST else tested(choice.estimate("regret"))),
            _n_tables(choice),
            number(round(choice.mean("models"), 1), "g"),
            number(choice.mean("steps"), ",.0f"),
            number(choice.mean("fine_tuning_steps"), ",.0f"),
        ]
        for name, choice in findings.choices.items()
    ]
    header = [
        "Choice",
        "Accuracy",
        "Regret",
        *TEST_HEADER,
        "Tables",
        "Models",
        "Pretraining steps",
        "Fine-tuning steps",
    ]
    caption = (
        "Accuracy is in percent and regret in points. Models and steps are what a searcher asks for in one split, "
        "shared with others or not. The balance rule and STab choose once for a table, from all its splits; the "
        "others choose in each split. Fine-tuning steps are those spent in order to choose. "
        "A split without a usable pick is left out of its row."
    )
    return Listing(header, rows, caption=caption)


def rule_against_others(findings: Findings) -> Listing:
    rule, rows = findings.choices["balance"], []
    for other in findings.choices.values():
        if other is not rule and not other.uses_labels:
            gain = rule.gain_over(other)
            rows.append([other.label, *tested(gain), str(gain.n_positive), str(gain.n_negative)])
    return Listing(["The balance rule against", "Its gain, points", *TEST_HEADER, "Tables won", "Tables lost"], rows)


def probes(findings: Findings) -> Listing:
    rows = [
        [
            choice.label,
            number(choice.mean("probe_accuracy")),
            *tested(choice.estimate("probe_gain")),
            _n_tables(choice),
        ]
        for choice in findings.probed.values()
    ]
    raw = Estimate.of(raw_probe_accuracy(findings.study))
    rows.insert(0, ["Raw features", number(raw.mean), *[MISSING] * 3, str(raw.n_units)])
    return Listing(["Representation", "Probe accuracy", "Gain over raw", *TEST_HEADER, "Tables"], rows)


def coefficients(findings: Findings) -> Listing:
    rows = [
        [score.capitalize(), number(PAPER_COEFFICIENTS[score], "+.4f"), *tested(coefficient)]
        for score, coefficient in findings.coefficients.items()
    ]
    caption = (
        "Least squares on the points above, with intervals clustered by table. "
        "The paper does not say how it scaled its variables, so compare signs and not sizes."
    )
    return Listing(["Coefficient of", "The paper", "Here", *TEST_HEADER], rows, caption=caption)


def pairs(findings: Findings) -> Listing:
    study = findings.study
    chosen, why = chosen_pairs(study), {search.table: search.why for search in study.searches("balance")}
    rows = [[table, chosen.get(table, MISSING), " ".join(why[table])] for table in study.tables]
    return Listing(["Table", "Pair", "Why"], rows, n_text=3, folded_under="The reasons, table by table")


def by_table(findings: Findings, column: str, **more: pd.Series) -> Listing:
    choices = findings.probed if column == "probe_accuracy" else findings.choices
    columns = {_SHORT_LABELS[name]: choice.by_table(column) for name, choice in choices.items()}
    shown = pd.DataFrame(more | columns).reindex(findings.study.tables).round(1)
    rows: list[list[str | Marked]] = [
        [str(table), *(Marked(number(each, ".1f"), "strong" if each == row.max() else "") for each in row)]
        for table, row in shown.iterrows()
    ]
    return Listing(["Table", *shown.columns], rows)


def _n_tables(choice: Choice) -> str:
    return str(choice.by_table("accuracy").count())

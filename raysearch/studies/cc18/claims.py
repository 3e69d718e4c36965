"""The claims of Khoeini, Peng and Ester (2024), each set against a study's own numbers."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from raysearch.reporting.wording import count, number
from raysearch.studies.analysis.ranks import CONTROL, PAIR, Ranks, chosen_pairs
from raysearch.studies.analysis.statistics import LEVEL, MIN_UNITS, Estimate
from raysearch.studies.analysis.verdicts import Claim, ClaimVerdict, deciding_rival, verdict_on
from raysearch.studies.analysis.wording import p_is, support
from raysearch.studies.cc18.findings import PAPER_COEFFICIENTS, Findings

_NO_RIVALS = "This run has no models that could show it."


def claims_of(findings: Findings) -> list[Claim]:
    ranks, accuracy = findings.ranks, findings.ranks["accuracy"]
    both_scores = (ranks["uniformity"].at() + ranks["alignment"].at()) / 2
    return [
        _best(
            "The rule's pair is more accurate than any single augmentation.", accuracy.at().drop(columns=CONTROL), PAIR
        ),
        _best_at_every_rate("The rule's pair beats every single at every corruption rate.", accuracy),
        _best("The rule's pair is more accurate than Control.", accuracy.at().filter([PAIR, CONTROL]), PAIR),
        _best(
            "The rule's pair is more accurate than any other pair (the paper shows this on TCGA only).",
            _other_pairs(findings),
            PAIR,
        ),
        _marked(_best("The rule's pair is the best in uniformity and alignment taken together.", both_scores, PAIR)),
        *(_marked(_predicts_accuracy(score, coefficient)) for score, coefficient in findings.coefficients.items()),
        *label_free_claims(findings.singles),
    ]


def label_free_claims(singles: Mapping[str, Ranks]) -> list[Claim]:
    """Return the claims about the single augmentations' ranks in each score."""
    uniformity, alignment = singles["uniformity"], singles["alignment"]
    chose_the_reading = [
        _best("JM gives the best uniformity.", uniformity.at(), "JM"),
        _best("MM gives the best alignment.", alignment.at(), "MM"),
        _moves_most("DO's rank in uniformity depends most on the rate.", uniformity, "DO"),
        _moves_most("GN's rank in alignment depends most on the rate.", alignment, "GN"),
    ]
    return [
        *(_augmentation_matters(score, among) for score, among in singles.items()),
        *map(_marked, chose_the_reading),
    ]


def _marked(claim: Claim) -> Claim:
    """Mark a claim whose verdict differed between the spaces `paper` and `paper-defaults`."""
    return replace(claim, changes_with_reading=claim.verdict is not ClaimVerdict.UNTESTED)


def _other_pairs(findings: Findings) -> pd.DataFrame:
    """Return the pairs' ranks by table, with each pair blanked on the tables where the rule chose it."""
    if findings.pairs is None:
        return pd.DataFrame()
    ranks, chosen = findings.pairs.at(), chosen_pairs(findings.study)
    return ranks.mask(np.array([ranks.columns == chosen.get(table, "") for table in ranks.index]))


def _leads(by_table: pd.DataFrame, favourite: str) -> dict[str, Estimate]:
    """Estimate how far the favourite's value lies below each rival's, on the tables that have both."""
    rivals = list(by_table.columns.drop(favourite)) if favourite in by_table else []
    leads = {rival: Estimate.of(by_table[rival] - by_table[favourite]) for rival in rivals}
    return {rival: lead for rival, lead in leads.items() if lead.n_units}


def _claim(text: str, leads: dict[str, Estimate], opening: str, measure: str = "mean rank") -> Claim:
    """Build a claim with its verdict.

    The evidence starts with `opening`, and ends with the rival that decides the verdict.
    """
    if not leads:
        return Claim(text, ClaimVerdict.UNTESTED, _NO_RIVALS)
    verdict, rival = verdict_on(leads.values()), deciding_rival(leads)
    lead = leads[rival]
    tables = count(lead.n_units, "table")
    evidence = f"{opening} is ahead of {rival} on {lead.n_positive} of {tables} and behind on {lead.n_negative}."
    if not (lead.n_positive or lead.n_negative):
        evidence = f"{opening} is level with {rival} on {lead.n_units} of {tables}."
    statistics = f"Its lead over {rival} in {measure} is {number(lead.mean, '+.2f')} ({support(lead)})."
    if verdict is ClaimVerdict.DISAGREES and lead.beyond_noise():
        statistics += f" That does not survive correction for {len(leads)} rivals."
    return Claim(text, verdict, evidence, statistics)


def _placed(leads: dict[str, Estimate]) -> str:
    place = 1 + sum(lead.mean < 0 for lead in leads.values())
    verb = "shares" if any(lead.mean == 0 for lead in leads.values()) else "takes"
    return f"{verb} place {place} of {len(leads) + 1}"


def _best(text: str, by_table: pd.DataFrame, favourite: str) -> Claim:
    leads, subject = _leads(by_table, favourite), "The pair" if favourite == PAIR else favourite
    return _claim(text, leads, f"{subject} {_placed(leads)}; it" if len(leads) > 1 else subject)


def _best_at_every_rate(text: str, ranks: Ranks) -> Claim:
    by_rate = {rate: _leads(ranks.at(rate).drop(columns=CONTROL), PAIR) for rate in ranks.rates}
    leads = {f"{rival} at rate {rate}": lead for rate, each in by_rate.items() for rival, lead in each.items()}
    n_first = sum(all(lead.mean > 0 for lead in each.values()) for each in by_rate.values() if each)
    return _claim(text, leads, f"The pair alone is first at {n_first} of {count(len(by_rate), 'rate')}; it")


def _moves_most(text: str, ranks: Ranks, favourite: str) -> Claim:
    if len(ranks.rates) < 2:
        return Claim(text, ClaimVerdict.UNTESTED, "This run has one rate.")
    leads = _leads(-ranks.spans, favourite)
    opening = f"By how far the rate moves its rank, {favourite} {_placed(leads)}; it"
    return _claim(text, leads, opening, "the span of ranks over rates")


def _predicts_accuracy(score: str, coefficient: Estimate) -> Claim:
    text = f"Accuracy rises with {score}."
    if not coefficient.n_units:
        return Claim(text, ClaimVerdict.UNTESTED, _NO_RIVALS)
    (other,) = PAPER_COEFFICIENTS.keys() - {score}
    return Claim(
        text,
        verdict_on([coefficient]),
        f"At equal {other}, models with more {score} are {'more' if coefficient.mean > 0 else 'no more'} accurate on "
        "average.",
        f"Coefficient {number(coefficient.mean, '+.2f')} ({support(coefficient)}). "
        f"The paper has {PAPER_COEFFICIENTS[score]:+}, on its own scale.",
    )


def _augmentation_matters(score: str, ranks: Ranks) -> Claim:
    text, friedman, means = f"The choice of augmentation changes {score}.", ranks.friedman, ranks.at().mean()
    if len(means) < 3:
        return Claim(text, ClaimVerdict.UNTESTED, "Friedman's test needs three augmentations.")
    evidence = f"On average {means.idxmin()} ranks best, and {means.idxmax()} worst."
    spread = f"Mean ranks run from {number(means.min())} to {number(means.max())}"
    if math.isnan(friedman.p):
        needs = f"{spread}. The test needs {MIN_UNITS} tables with every augmentation."
        return Claim(text, ClaimVerdict.TOO_FEW, evidence, needs)
    verdict = ClaimVerdict.HELD if friedman.p < LEVEL else ClaimVerdict.DISAGREES
    test = f"Friedman {p_is(friedman.p)} on {count(friedman.n_units, 'table')}"
    return Claim(text, verdict, evidence, f"{spread}; {test}.")

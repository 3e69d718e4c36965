"""Estimates and tests as a study's report prints them."""

from raysearch.reporting.page import Marked
from raysearch.reporting.wording import MISSING, count, number
from raysearch.studies.analysis.statistics import LEVEL, MIN_UNITS, Estimate

TEST_HEADER = ["95% interval", "Wilcoxon p"]


def interval(estimate: Estimate) -> str:
    return f"{number(estimate.low, '+.2f')} to {number(estimate.high, '+.2f')}" if estimate.n_units > 1 else MISSING


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else number(p, ".3f")


def p_is(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"


def tested(estimate: Estimate) -> list[str | Marked]:
    """Format an estimate as a listing's cells: the mean, bold if it is beyond noise, then those under `TEST_HEADER`."""
    mean = Marked(number(estimate.mean, "+.2f"), "strong" if estimate.beyond_noise() else "")
    return [mean, interval(estimate), p_value(estimate.p)]


def support(estimate: Estimate) -> str:
    """Format a mean's interval and p-value, for the brackets after it."""
    if estimate.n_units < 2:
        return f"one {estimate.unit}, so no interval"
    return f"95% interval {interval(estimate)}, Wilcoxon {p_is(estimate.p)}"


def comparison(subject: str, gain: Estimate, other: str) -> str:
    """Write a sentence on a difference in accuracy, which says so if it may be noise."""
    if not gain.n_units:
        return f"{subject} cannot be compared with {other}: no split has a usable model of both."
    gap = f"{number(abs(gain.mean))} points {'below' if gain.mean < 0 else 'above'}" if gain.mean else "level with"
    if gain.n_units < MIN_UNITS:
        doubt = f"{count(gain.n_units, gain.unit)} cannot tell that from noise"
        return f"{subject} is {gap} {other}; {doubt}."
    doubt = "" if gain.beyond_noise() else ", which is within noise"
    if doubt and (gain.p < LEVEL or gain.excludes_zero):
        doubt = ", which may be noise, as interval and test disagree"
    return f"{subject} is {gap} {other}{doubt} ({support(gain)})."

"""Whether a published claim held, from the differences that it predicts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum

from raysearch.studies.analysis.statistics import MIN_UNITS, Estimate


class ClaimVerdict(StrEnum):
    HELD = "held"
    AGREES = "agrees, but within noise"
    DISAGREES = "disagrees, but within noise"
    REFUTED = "did not hold"
    TOO_FEW = "too few tables to tell"
    UNTESTED = "not tested"


@dataclass(frozen=True)
class Claim:
    text: str
    verdict: ClaimVerdict
    evidence: str  # one plain sentence
    statistics: str = ""
    changes_with_reading: bool = False


def verdict_on(leads: Collection[Estimate]) -> ClaimVerdict:
    """Judge a claim that all of `leads` are positive.

    To hold, it must pass every test, which needs no correction. Any one test can refute it, which does.
    """
    leads = [lead for lead in leads if lead.n_units]
    if not leads:
        return ClaimVerdict.UNTESTED
    if max(lead.n_units for lead in leads) < MIN_UNITS:
        return ClaimVerdict.TOO_FEW
    if all(lead.mean > 0 for lead in leads):
        return ClaimVerdict.HELD if all(lead.beyond_noise() for lead in leads) else ClaimVerdict.AGREES
    return ClaimVerdict.REFUTED if any(_refutes(lead, len(leads)) for lead in leads) else ClaimVerdict.DISAGREES


def deciding_rival(leads: Mapping[str, Estimate]) -> str:
    """Return the rival whose lead explains the verdict.

    That is the least of the leads that refute the claim, or else of those in doubt.
    """

    def order(rival: str) -> tuple[bool, bool, float]:
        lead = leads[rival]
        return not _refutes(lead, len(leads)), lead.mean > 0 and lead.beyond_noise(), lead.mean

    return min(leads, key=order)


def _refutes(lead: Estimate, n_leads: int) -> bool:
    return lead.mean < 0 and lead.beyond_noise(n_leads)

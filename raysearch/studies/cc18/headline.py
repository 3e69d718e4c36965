"""The result of `cc18` in a few sentences."""

from collections import Counter

from raysearch.reporting.wording import number
from raysearch.studies.analysis.overview import scope
from raysearch.studies.analysis.regret import BEST, DEFAULT, EXTRA_TREES
from raysearch.studies.analysis.verdicts import ClaimVerdict
from raysearch.studies.analysis.wording import comparison
from raysearch.studies.cc18.claims import claims_of
from raysearch.studies.cc18.findings import Findings

_ALTERNATIVES = {
    DEFAULT: "Logistic regression on raysearch's fused default",
    EXTRA_TREES: "A forest of extra trees on the raw features",
}
_TALLIES = {
    "held": [ClaimVerdict.HELD],
    "did not hold": [ClaimVerdict.REFUTED],
    "stayed within noise": [ClaimVerdict.AGREES, ClaimVerdict.DISAGREES],
    "had too few tables to tell": [ClaimVerdict.TOO_FEW],
    "could not be tested": [ClaimVerdict.UNTESTED],
}


def headline_of(findings: Findings) -> list[str]:
    choices = findings.choices
    rule = choices["balance"]
    return [
        _scope(findings),
        comparison("The rule's pair", rule.gain_over(choices[BEST]), "the grid's best by validation labels"),
        comparison("It", rule.gain_over(choices["random"]), "a random pick from the grid"),
        comparison("It", rule.gain_over(choices["control"]), "Control, which has no pretraining"),
        comparison("Frozen, under a linear probe, it", rule.estimate("probe_gain"), "the raw features"),
        *(
            comparison(subject, choices[name].gain_over(rule), "the rule's fine-tuned pair")
            for name, subject in _ALTERNATIVES.items()
            if name in choices
        ),
        _tally(findings),
    ]


def _scope(findings: Findings) -> str:
    opening, rule, best = scope(findings.study), findings.choices["balance"], findings.choices[BEST]
    if not rule.estimate("accuracy").n_units:
        return f"{opening}, the balance rule found no usable model."
    return (
        f"{opening}, the balance rule's pair has a mean test accuracy of {number(rule.mean('accuracy'))}%, "
        f"for {number(rule.mean('steps') / best.mean('steps'), '.0%')} of the exhaustive grid's pretraining steps."
    )


def _tally(findings: Findings) -> str:
    claims = claims_of(findings)
    verdicts = Counter(claim.verdict for claim in claims)
    tallies = {words: sum(verdicts[each] for each in counted) for words, counted in _TALLIES.items()}
    listed = ", ".join(f"{n} {words}" for words, n in tallies.items() if n)
    return (
        f"Of {len(claims)} claims in the paper, {listed}. {sum(claim.changes_with_reading for claim in claims)} of the "
        "verdicts are known to change with how its open settings are read."
    )

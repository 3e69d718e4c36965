import math

import pandas as pd
import pytest

from raysearch.reporting.wording import number
from raysearch.studies.analysis.statistics import Estimate, Friedman
from raysearch.studies.analysis.verdicts import ClaimVerdict, deciding_rival, verdict_on
from raysearch.studies.analysis.wording import comparison


def estimate(*values):
    return Estimate.of(pd.Series(values, dtype=float))


CLEAR, NOISY = estimate(*range(11, 21)), estimate(-3, 4, -1, 2, 5, -4.5, 1.5)
AGAINST, SIX_AGAINST = estimate(*range(-20, -10)), estimate(*range(-16, -10))


def test_interval_and_test_match_their_closed_forms():
    found = estimate(1, 2, 3, 4, 5, 6, math.nan)
    margin = 2.5706 * math.sqrt(3.5 / 6)
    assert (found.mean, found.low, found.high) == pytest.approx((3.5, 3.5 - margin, 3.5 + margin), abs=1e-4)
    assert (found.p, found.n_units, found.n_positive) == (2 / 2**6, 6, 6)
    assert found.beyond_noise()


def test_five_tables_are_never_beyond_noise():
    assert not estimate(10, 10.1, 10.2, 10.3, 10.4).beyond_noise()


def test_rounding_is_no_difference():
    found = estimate(*[0.1 + 0.2 - 0.3] * 10)
    assert (found.mean, found.p, found.n_positive, found.beyond_noise()) == (0, 1, 0, False)


def test_one_table_has_no_interval_and_none_has_no_mean():
    one = estimate(2)
    assert one.mean == 2
    assert all(map(math.isnan, (one.low, one.high, one.p, estimate().mean)))


def test_friedman_matches_its_closed_form_on_the_complete_tables():
    found = Friedman.of(pd.DataFrame([[1, 2, 3]] * 6 + [[3, 1, math.nan]]))
    # Six tables that agree give chi-squared 12 on two degrees of freedom.
    assert (found.p, found.n_units) == (pytest.approx(math.exp(-6)), 6)


def test_friedman_without_enough_to_go_on():
    assert Friedman.of(pd.DataFrame([[2, 2, 2]] * 6)).p == 1
    assert math.isnan(Friedman.of(pd.DataFrame([[1, 2, 3]] * 5)).p)
    assert math.isnan(Friedman.of(pd.DataFrame([[1, 2]] * 9)).p)


@pytest.mark.parametrize(
    ("leads", "verdict"),
    [
        ([CLEAR, CLEAR], ClaimVerdict.HELD),
        ([CLEAR, NOISY], ClaimVerdict.AGREES),
        ([CLEAR, AGAINST], ClaimVerdict.REFUTED),
        ([SIX_AGAINST], ClaimVerdict.REFUTED),
        ([CLEAR, SIX_AGAINST], ClaimVerdict.DISAGREES),  # p = 0.031 does not survive a correction for two
        ([estimate(5, 6, 7)], ClaimVerdict.TOO_FEW),
        ([estimate()], ClaimVerdict.UNTESTED),
    ],
)
def test_verdicts(leads, verdict):
    assert verdict_on(leads) is verdict


def test_the_evidence_shown_is_what_decided_the_verdict():
    outlier = estimate(-900, 1, 2, 3, 4, 5)
    assert deciding_rival({"outlier": outlier, "refuting": AGAINST}) == "refuting"
    assert deciding_rival({"clear": CLEAR, "in doubt": estimate(900, -1, -2, 3, 4, 5)}) == "in doubt"


@pytest.mark.parametrize(
    ("gain", "words"),
    [
        (CLEAR, "A is 15.50 points above B (95% interval +13.33 to +17.67, Wilcoxon p = 0.002)."),
        (AGAINST, "A is 15.50 points below B ("),
        (NOISY, "A is 0.57 points above B, which is within noise ("),
        (estimate(1, 2, 3, 4, 5, 900), "may be noise, as interval and test disagree"),
        (estimate(0, 0), "A is level with B; 2 tables cannot tell that from noise."),
        (estimate(), "A cannot be compared with B"),
    ],
)
def test_a_comparison_says_when_it_may_be_noise(gain, words):
    assert words in comparison("A", gain, "B")


def test_numbers_print_without_nan_or_negative_zero():
    assert [number(math.nan), number(-0.001), number(-0.001, "+.2f")] == ["\N{EN DASH}", "0.00", "+0.00"]

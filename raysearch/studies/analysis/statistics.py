"""Intervals and tests.

For a claim about tables at large the unit is the table, whose splits are averaged first. With splits as the unit, a
result holds for the tables at hand alone.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.05
# With fewer, Wilcoxon's two-sided test cannot reach the level even if every unit agrees.
MIN_UNITS = 6
_MAX_EXACT = 50
# Values that differ only by rounding must count as ties.
_DECIMALS = 9


@dataclass(frozen=True)
class Estimate:
    """A mean over units with its 95% t interval, and Wilcoxon's signed-rank test against zero.

    The interval and `p` are NaN for one unit, and the mean too for none.
    """

    mean: float
    low: float
    high: float
    p: float
    n_units: int
    n_positive: int
    n_negative: int
    unit: str = "table"

    @classmethod
    def of(cls, by_unit: pd.Series, unit: str = "table") -> Self:
        """Estimate the mean of one value for each unit. A unit whose value is NaN is left out."""
        values = by_unit.dropna().to_numpy(float).round(_DECIMALS)
        n_units, nonzero = len(values), values[values != 0]
        mean = round(float(values.mean()), _DECIMALS) if n_units else math.nan
        margin = p = math.nan
        if n_units > 1:
            margin = float(stats.t.ppf(1 - LEVEL / 2, n_units - 1) * values.std(ddof=1) / math.sqrt(n_units))
            # Left to itself, scipy meets ties with a permutation test that takes seconds.
            method = "exact" if len(nonzero) <= _MAX_EXACT else "asymptotic"
            p = float(stats.wilcoxon(nonzero, method=method).pvalue) if len(nonzero) else 1.0
        n_positive, n_negative = int(np.sum(values > 0)), int(np.sum(values < 0))
        return cls(mean, mean - margin, mean + margin, p, n_units, n_positive, n_negative, unit)

    def flat(self, quantity: str, name: str) -> dict[str, float]:
        """Return the mean, the interval and the p-value as entries of a summary."""
        parts = {"": self.mean, "_low": self.low, "_high": self.high, "_p": self.p}
        return {f"{quantity}{suffix}/{name}": value for suffix, value in parts.items()}

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def beyond_noise(self, n_comparisons: int = 1) -> bool:
        """Return whether the interval and the test both exclude zero.

        The test is Bonferroni-corrected for `n_comparisons`.
        """
        return self.p * n_comparisons < LEVEL and self.excludes_zero


@dataclass(frozen=True)
class Friedman:
    """Friedman's test that the columns of a (tables, rivals) frame differ, on the tables that have every column."""

    p: float  # NaN with fewer than three columns, or too few tables for the chi-squared approximation
    n_units: int

    @classmethod
    def of(cls, by_table: pd.DataFrame) -> Self:
        values = by_table.dropna().to_numpy(float).round(_DECIMALS)
        n_units, n_rivals = values.shape
        if n_units < MIN_UNITS or n_rivals < 3:
            return cls(math.nan, n_units)
        all_tied = (values == values[:, :1]).all()
        return cls(1.0 if all_tied else float(stats.friedmanchisquare(*values.T).pvalue), n_units)

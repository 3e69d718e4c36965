"""Noticing that a new table's columns are unlike those that the encoder was trained on."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.tables.features import Feature, Scaled
from raysearch.tables.names import listed, quoted
from raysearch.tables.scaling import Z_LIMIT, Cells, quantiles, sorted_cells

# A warning needs a large difference, and one that a fair sample shows in any column at most this often.
_FALSE_ALARMS = 1e-4
_SHARE_CHANGE = 0.2
# A fair sample has at most this share outside the usual range, even if the training table was tiny.
_FAIRLY_OUTSIDE = 0.15
_EXTREME_SPANS, _EXTREME_SHARE = 30, 0.01
_SMALLER_BY = 5
_MOST_WARNINGS = 8


@dataclass(frozen=True)
class Profile:
    """One column's training rows in a few numbers."""

    rows: int
    missing: float | None  # a share of the rows; None where the encoder did not record it
    unknown: float | None = 0.0  # the share of rows to expect with a category that has no input of its own
    quantiles: tuple[float, ...] = ()  # at 0, 1, 99 and 100%
    magnitude: float = 0.0  # the median size of the cells that are not zero

    @classmethod
    def of_quantities(cls, ordered: Cells) -> list["Profile"]:
        """Profile each column of sorted (columns, rows)."""
        n_rows = ordered.shape[1]
        sizes = np.abs(ordered[:, :: n_rows // 1_000 + 1])
        magnitudes = np.nan_to_num(quantiles(sorted_cells(np.where(sizes > 0, sizes, np.nan)), [0.5])[:, 0])
        parts = (np.isnan(ordered).mean(axis=1), quantiles(ordered, [0, 0.01, 0.99, 1]), magnitudes)
        return [
            cls(n_rows, missing, 0.0, tuple(ends) if missing < 1 else (), magnitude)
            for missing, ends, magnitude in zip(*(part.tolist() for part in parts), strict=True)
        ]

    @classmethod
    def of_codes(cls, codes: NDArray[np.int64], n_categories: int) -> "Profile":
        """Profile the result of `OneHot.codes`. Categories seen once estimate the share of new ones (Good, 1953)."""
        missing, *known, other = np.bincount(codes + 1, minlength=n_categories + 2).tolist()
        return cls(len(codes), missing / len(codes), (other + known.count(1)) / len(codes))

    @classmethod
    def estimated(cls, feature: Feature) -> "Profile":
        """Stand in for the profile that an encoder of format 1 lacks."""
        if not isinstance(feature, Scaled):
            return cls(1_000, None, None)
        # Format 1 lowered the limit of a column with outliers, which could lie anywhere.
        reach = feature.scale * (3 if feature.limit == Z_LIMIT else math.inf)
        low, high = feature.mean - 3 * feature.scale, feature.mean + 3 * feature.scale
        return cls(1_000, None, 0.0, (feature.mean - reach, low, high, feature.mean + reach))


class Drift:
    """Counts of a new table's unusual cells, by column, gathered over all its batches."""

    @np.errstate(over="ignore", invalid="ignore")
    def __init__(self, features: Sequence[Feature], profiles: Sequence[Profile]) -> None:
        self._features = features
        self._profiles = profiles or [Profile.estimated(feature) for feature in features]
        self.rows = 0
        self.unknown: Counter[str] = Counter()  # new categories that get no input, and unparseable cells
        self._missing, self._other, self._outside, self._extreme, self._nonzero, self._small = np.zeros(
            (6, len(features)), np.int64
        )
        least, low, high, most = np.array([each.quantiles or [np.nan] * 4 for each in self._profiles]).T
        # New rows are expected to be somewhat later than the training rows.
        margin = np.where([feature.kind == "date" for feature in features], high - low, 0.0)
        reach = np.where(most > least, _EXTREME_SPANS * (most - least), np.inf)
        small = np.array([each.magnitude for each in self._profiles]) / _SMALLER_BY
        # Against rounding, as when a float32 column comes back from text.
        margin += 1e-6 * np.maximum(np.abs(low), np.abs(high))
        self._limits = np.stack([least - reach, low - margin, high + margin, most + reach, small])

    def count_quantities(self, columns: Sequence[int], cells: Cells) -> None:
        least, low, high, most, small = self._limits[:, columns, None]
        finite = np.isfinite(cells)
        nonzero = finite & (cells != 0)
        self._missing[columns] += cells.shape[1] - finite.sum(axis=1)
        self._outside[columns] += (finite & ((cells < low) | (cells > high))).sum(axis=1)
        self._extreme[columns] += (finite & ((cells < least) | (cells > most))).sum(axis=1)
        self._nonzero[columns] += nonzero.sum(axis=1)
        self._small[columns] += (nonzero & (cells < small) & (cells > -small)).sum(axis=1)

    def count_categories(self, column: int, *, missing: int, other: int = 0) -> None:
        self._missing[column] += missing
        self._other[column] += other

    def check(self, table: str) -> list[str]:
        """Return the warnings for all rows so far. Refuse a table without one cell that the encoder can use."""
        if self.rows == 0:
            return []
        if (self._missing + self._other == self.rows).all() and not self._may_all_be_blank():
            raise InputError(
                f"{table} has nothing to embed: every cell of {listed([each.name for each in self._features])} is "
                "missing or holds a category that the encoder does not know. Check that it is the right table."
            )
        found = [(each.name, text) for column, each in enumerate(self._features) if (text := self._finding(column))]
        lines = [f"In {table}, column {quoted(name)} {text}." for name, text in found[:_MOST_WARNINGS]]
        if more := [name for name, _ in found[_MOST_WARNINGS:]]:
            lines.append(f"Also unlike the training rows: {listed(more)}.")
        if self.unknown:
            cells = f"{self.unknown.total():,} cell{'s' * (self.unknown.total() > 1)}"
            lines.append(
                f"In {table}, values that the encoder does not know are read as missing or as no category: "
                f"{cells} in {listed([name for name, _ in self.unknown.most_common()])}."
            )
        return lines

    def _may_all_be_blank(self) -> bool:
        """Return whether this many rows could be blank by chance, given the training table's missing cells.

        One row of a narrow table can be.
        """
        blank_rates = [0.5 if each.missing is None else each.missing + (each.unknown or 0.0) for each in self._profiles]
        return min(1.0, math.prod(blank_rates)) ** self.rows > _FALSE_ALARMS

    def _finding(self, column: int) -> str | None:
        profile, filled = self._profiles[column], self.rows - int(self._missing[column])
        if self._changed(int(self._missing[column]), profile.missing, profile.rows):
            return f"is missing in {self._compared(self.rows - filled, profile.missing)}"
        other = int(self._other[column])
        if other > self.rows * (profile.unknown or 0.0) and self._changed(other, profile.unknown, profile.rows):
            return f"has a new or rare category in {self._compared(other, profile.unknown)}"
        if not filled or not profile.quantiles:
            return None
        outside, extreme = int(self._outside[column]), int(self._extreme[column])
        small, nonzero = int(self._small[column]), int(self._nonzero[column])
        if outside > filled / 2 and self._unlikely(outside / filled, _FAIRLY_OUTSIDE, filled):
            cells = f"{outside / filled:.0%} of its values outside"
        elif extreme >= _EXTREME_SHARE * filled:
            cells = f"{extreme:,} value{'s' * (extreme > 1)} very far outside"
        elif small > 0.9 * nonzero and self._unlikely(small / nonzero, 0.5, nonzero):
            cells = "far smaller values than most in"
        else:
            return None
        if self._features[column].kind == "date":
            first, last = (np.datetime64(math.floor(day), "D") for day in profile.quantiles[1:3])
            return f"has {cells} the usual training range, {first} to {last}"
        low, high = profile.quantiles[1:3]
        return f"has {cells} the usual training range, {low:.6g} to {high:.6g}. Check its units and codes"

    def _changed(self, count: int, trained: float | None, training_rows: int) -> bool:
        share, rows = count / self.rows, self.rows * training_rows / (self.rows + training_rows)
        if trained is None:
            return share > 0.9 and self._unlikely(share, 0.5, rows)
        return abs(share - trained) > _SHARE_CHANGE and self._unlikely(share, min(max(trained, 0.02), 0.98), rows)

    def _unlikely(self, share: float, expected: float, rows: float) -> bool:
        """Apply Chernoff's bound on a binomial share, with a Bonferroni correction for the columns."""
        divergence = sum(p * math.log(p / q) for p, q in ((share, expected), (1 - share, 1 - expected)) if p > 0)
        return rows * divergence > math.log(len(self._features) / _FALSE_ALARMS)

    def _compared(self, count: int, trained: float | None) -> str:
        return f"{count / self.rows:.0%} of the rows" + (
            "" if trained is None else f", against {trained:.0%} in training"
        )

"""One column's fitted preprocessing, which is learnt from the training rows and saved with the encoder."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysearch.tables.cycles import Cycle, cycle_inputs
from raysearch.tables.scaling import Z_LIMIT, compressed_z_scores, rank_scores
from raysearch.tables.text import N_BUCKETS, hashed_trigrams
from raysearch.tables.values.cells import categories
from raysearch.tables.values.spellings import match_categories

MAX_CATEGORIES = 100


@dataclass(frozen=True)
class Scaled:
    """A numeric or date column. Its inputs are a z-score, two for each cycle, and a missing indicator if it has one."""

    name: str
    kind: Literal["numeric", "date"]
    mean: float
    scale: float
    stray_is_missing: bool  # otherwise a cell that cannot be read is refused
    day_first: bool | None
    limit: float = Z_LIMIT  # of its z-scores
    decimal: str | None = None  # the training column's mark
    written_as: str = ""  # its unit, or the form of its durations or dates
    last_year: int = 2068  # that two digits can stand for
    bounds: tuple[float, ...] = ()  # the lowest and highest inlier, if the training rows had outliers
    knots: tuple[float, ...] = ()  # quantiles, if a rank takes the z-score's place
    cycles: tuple[Cycle, ...] = ()
    missing_input: bool = False
    mixed_marks: bool = False  # `decimal` was given against the evidence of its cells, and binds later tables

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles) + self.missing_input

    def amend(self, inputs: NDArray[np.float32], values: NDArray[np.float64]) -> None:
        """Complete this column's (rows, width) inputs, of which the first holds plain z-scores already."""
        if self.knots:
            inputs[:, 0] = rank_scores(values, self.knots)
        elif self.bounds:
            scaling = (np.array([each]) for each in (self.mean, self.scale, self.bounds))
            inputs[:, 0] = compressed_z_scores(values[None], *scaling)[0]
        if self.cycles:
            inputs[:, 1 : 1 + 2 * len(self.cycles)] = cycle_inputs(values, self.cycles)
        if self.missing_input:
            inputs[:, -1] = ~np.isfinite(values)


@dataclass(frozen=True)
class OneHot:
    """A categorical column: an input for each category, one for all others if `pooled`, and one for missing cells."""

    name: str
    kind: Literal["categorical"]
    categories: tuple[str, ...]
    pooled: bool
    mode: int | None  # the commonest category; None if no training row had a value
    verbatim: bool
    keep_case: bool = False
    missing_input: bool = False  # otherwise a missing cell takes the mode

    @classmethod
    def fit(cls, name: str, cells: pa.Array, *, verbatim: bool, keep_case: bool = False) -> "OneHot":
        codes, names = categories(cells, verbatim=verbatim, keep_case=keep_case)
        counts = np.bincount(codes[codes >= 0], minlength=len(names))
        if not names:
            return cls(name, "categorical", (), True, None, verbatim)
        kept = list(range(len(names))) if verbatim else sorted(common_categories(counts))
        labels, mode = tuple(names[index] for index in kept), kept.index(int(counts.argmax()))
        missing_input = not verbatim and is_often_missing(int((codes < 0).sum()), len(codes))
        return cls(name, "categorical", labels, len(kept) < len(names), mode, verbatim, keep_case, missing_input)

    @property
    def width(self) -> int:
        return len(self.categories) + self.pooled + self.missing_input

    def codes(self, cells: pa.Array) -> NDArray[np.int64]:
        """Return each cell's index in `categories`: one past the last for any other category, -1 if it is missing."""
        codes, names = categories(
            cells, verbatim=self.verbatim, keep_case=self.keep_case, na_is_code="na" in self.categories
        )
        lookup = match_categories(names, self.categories, verbatim=self.verbatim, other=len(self.categories))
        return np.array([*lookup, -1], dtype=np.int64)[codes]

    def inputs(self, codes: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the input that each code switches on, or -1 for none."""
        other = len(self.categories) if self.pooled else -1
        missing = self.width - 1 if self.missing_input else -1 if self.mode is None else self.mode
        return np.array([*range(len(self.categories)), other, missing], dtype=np.int64)[codes]


@dataclass(frozen=True)
class HashedText:
    """A column of short text: `width` buckets of character trigrams, all zero for a missing cell."""

    name: str
    kind: Literal["text"]
    width: int = N_BUCKETS

    def inputs(self, cells: pa.Array) -> NDArray[np.float32]:
        codes, texts = categories(cells, na_is_code=False)
        return hashed_trigrams([*texts, ""], self.width)[codes]


Feature = Scaled | OneHot | HashedText


def common_categories(counts: NDArray[np.int64]) -> list[int]:
    """Return the categories that get an input of their own, commonest first."""
    by_count = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
    # In a small table every category is rare, so the bar falls with the row count.
    return by_count[counts[by_count] >= min(5, int(counts.sum()) / 100, int(counts.max(initial=0)))].tolist()


def is_often_missing(n_missing: int, n_rows: int) -> bool:
    """Return whether enough cells are missing, and enough are not, for the column to get a missing indicator."""
    return n_missing >= max(3, n_rows / 100) and n_rows - n_missing >= 3

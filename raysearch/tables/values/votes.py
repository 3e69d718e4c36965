"""Counting the cells that show a column's decimal mark, or its order of day and month."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysearch.tables.names import fold, quoted
from raysearch.tables.values.cells import is_text
from raysearch.tables.values.numbers import readings

# What a cell can show, beside the marks "." and ",".
DAY_FIRST, MONTH_FIRST = "day", "month"
# Cells that can be read in two ways: 1.234 or 01.02.2024, and 1,234 or 01/02/2024.
AMBIGUOUS_POINT, AMBIGUOUS = "?.", "?"
OPPOSITE = {".": ",", ",": ".", DAY_FIRST: MONTH_FIRST, MONTH_FIRST: DAY_FIRST}

_NUMBER_KINDS = ("", ".", ",", AMBIGUOUS_POINT, AMBIGUOUS)
_DATE_KINDS = ("", DAY_FIRST, MONTH_FIRST, AMBIGUOUS_POINT, AMBIGUOUS)
_DATE_START = r"^\s*(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)[-/.]\d\d"
_SAMPLE_CELLS = 200_000
_CACHED_CELLS = 50_000


@dataclass
class Votes:
    """Counts of a column's cells by the notation that they show. The votes of batches add up to those of the whole."""

    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, tuple[int, str]] = field(default_factory=dict)  # the row and text of each kind's first cell
    filled: int = 0
    digits: int = 0  # before the marks of all ambiguous numbers

    def add(self, other: "Votes") -> None:
        self.counts.update(other.counts)
        self.first = other.first | self.first
        self.filled += other.filled
        self.digits += other.digits

    @property
    def ambiguous(self) -> int:
        return self.counts[AMBIGUOUS] + self.counts[AMBIGUOUS_POINT]

    @property
    def size(self) -> float:
        """Roughly how large the ambiguous numbers are, if their mark is for decimals."""
        return float(10 ** (self.digits / max(1, self.ambiguous) - 0.5))

    @property
    def leader(self) -> str | None:
        """The notation that more cells show than its opposite."""
        return next((kind for kind, other in OPPOSITE.items() if self.counts[kind] > self.counts[other]), None)

    def winner(self, ambiguous: int, trained: str | None = None) -> str | None:
        """Return the leading notation if enough cells show it to settle the ambiguous ones.

        One typo must not decide a whole column.
        """
        if (leader := self.leader) is None or self.counts[leader] < 4 * self.counts[OPPOSITE[leader]]:
            return None
        fewest = min(3, ambiguous + 1) if trained == OPPOSITE[leader] else min(3, ambiguous / 10)
        return leader if self.counts[leader] >= max(fewest, min(10, ambiguous / 50)) else None

    def example(self, *kinds: str) -> str:
        """Name the first cell of these kinds, for a message."""
        row, text = min(self.first[kind] for kind in kinds if kind in self.first)
        return f"{quoted(text)} in row {row + 1:,}"


def pooled(columns: Iterable[Votes]) -> Votes:
    """Add up the counts of several columns."""
    total = Votes()
    for votes in columns:
        total.counts.update(votes.counts)
    return total


def number_votes(columns: Sequence[pa.Array], written_as: str = "", first_row: int = 0) -> list[Votes]:
    """Count the decimal marks in text columns of equal length. Short ones go together, so that width costs little."""
    rows = len(columns[0]) if columns else 0
    step, votes = max(1, _CACHED_CELLS // max(1, rows)), []
    for start in range(0, len(columns), step):
        slab = columns[start : start + step]
        shapes = pc.dictionary_encode(_shapes(pa.concat_arrays(slab)))
        shown = np.array([*(_shown(shape, written_as) for shape in shapes.dictionary.to_pylist()), (0, 0)], np.int8)
        codes = shapes.indices.fill_null(-1).to_numpy().reshape(len(slab), rows)
        kinds, digits = shown[:, 0][codes], shown[:, 1][codes].sum(axis=1)
        votes += [_counted(*each, _NUMBER_KINDS, first_row) for each in zip(slab, kinds, digits.tolist(), strict=True)]
    return votes


def date_votes(cells: pa.Array, first_row: int = 0) -> Votes:
    """Count the dates that put the day or the month first."""
    if not is_text(cells):
        return Votes()
    starts = pc.dictionary_encode(pc.utf8_slice_codeunits(cells, 0, 12))  # without the time, dates repeat
    a, mark, b = pc.extract_regex(starts.dictionary, _DATE_START).flatten()
    a, b = (part.cast(pa.int8()).fill_null(0).to_numpy() for part in (a, b))
    dotted = pc.equal(mark, ".").fill_null(False).to_numpy(zero_copy_only=False)
    invalid = (a == b) | (np.minimum(a, b) > 12) | (np.minimum(a, b) == 0) | (np.maximum(a, b) > 31)
    kinds = np.append(np.select([invalid, a > 12, b > 12, dotted], [0, 1, 2, 3], 4), 0)
    return _counted(cells, kinds[starts.indices.fill_null(-1).to_numpy()], 0, _DATE_KINDS, first_row)


def decimal_mark(columns: Iterable[pa.Array]) -> str | None:
    """Return the mark that a sample of a table's columns clearly shows, or None."""
    text = [cells for cells in columns if is_text(cells) and len(cells)]
    if not text:
        return None
    text = text[:: len(text) // 500 + 1]
    rows = np.arange(0, len(text[0]), len(text[0]) * len(text) // _SAMPLE_CELLS + 1)
    sample = pa.concat_arrays([cells.take(rows) for cells in text])
    (votes,) = number_votes([sample.filter(pc.match_substring_regex(sample, r"^[^a-zA-Z]*[.,]\d"))])
    return votes.winner(votes.ambiguous)


def _counted(cells: pa.Array, kinds: NDArray[np.int8], digits: int, names: Sequence[str], first_row: int) -> Votes:
    votes = Votes(filled=len(cells) - cells.null_count, digits=digits)
    for kind, count in enumerate(np.bincount(kinds).tolist()):
        if kind and count:
            row = int((kinds == kind).argmax())
            votes.counts[names[kind]], votes.first[names[kind]] = count, (first_row + row, cells[row].as_py())
    return votes


def _shapes(cells: pa.Array) -> pa.Array:
    """Turn every digit but a leading zero into 3. Few shapes are left, and each shows what its cells show."""
    validity, offsets, text = cells.buffers()
    characters = np.frombuffer(text or b"", np.uint8)
    digit = characters - np.uint8(ord("0")) < 10
    follows = np.concatenate([[False], digit])
    follows[np.frombuffer(offsets, np.int64, len(cells) + cells.offset + 1)] = False
    digit &= follows[:-1] | (characters != ord("0"))
    shapes = characters + digit * (np.uint8(ord("3")) - characters)
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, pa.py_buffer(shapes)], offset=cells.offset)


@lru_cache(maxsize=4096)
def _shown(shape: str, written_as: str) -> tuple[int, int]:
    """Return the index of a shape's kind, and if it is ambiguous, how many whole digits its smaller reading has."""
    key = fold(shape)
    units = (written_as, written_as.replace("2", "3"))  # the shape of m2 is m3
    found = readings(key, units[0]) or readings(key, units[1]) if "." in key or "," in key else {}
    if len(found) < 2 or not all(0 < abs(value) < math.inf for value in found.values()):
        return _NUMBER_KINDS.index(next(iter(found)) if len(found) == 1 else ""), 0
    return _NUMBER_KINDS.index(AMBIGUOUS if "," in key else AMBIGUOUS_POINT), math.ceil(
        math.log10(min(map(abs, found.values())))
    )

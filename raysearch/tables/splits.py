"""Seeded splits of a table's rows. They never look at labels, so they are not stratified."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from raysearch.errors import InputError

RowNumbers = NDArray[np.int64]

MIN_ROWS = 30


@dataclass(frozen=True)
class Split:
    """The row numbers of the training, validation and test parts, each in shuffled order."""

    train: RowNumbers
    validation: RowNumbers
    test: RowNumbers


def split_rows(
    n_rows: int, seed: int, *, test_share: float = 0.0, max_rows: int | None = None, max_validation: int | None = None
) -> Split:
    """Hold out a tenth for validation and `test_share` for testing, from at most `max_rows` rows."""
    if n_rows < MIN_ROWS:
        raise InputError(f"the table has {n_rows} rows, too few to learn from; at least {MIN_ROWS} are needed.")
    rows = np.random.default_rng(seed).permutation(n_rows)[:max_rows]
    n_test = round(len(rows) * test_share)
    n_validation = min(round(len(rows) / 10), max_validation or n_rows)
    test, validation, train = np.split(rows, [n_test, n_test + n_validation])
    return Split(train, validation, test)

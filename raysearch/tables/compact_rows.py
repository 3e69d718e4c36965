"""Preprocessed rows that hold one code in place of each one-hot block."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class CompactRows:
    """A (rows, inputs) array stored with one code for each one-hot block.

    Indexing it by row gives those rows with all their inputs.
    """

    stored: NDArray[np.float32]  # (rows, stored): an input, or a code, which is the place of a block's 1 or else -1
    starts: NDArray[np.int64]  # (stored,) the input, or the block's first
    is_code: NDArray[np.bool_]  # (stored,)
    n_inputs: int

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, rows: slice | NDArray[np.integer[Any]]) -> NDArray[np.float32]:
        stored = self.stored[rows]
        positions = self.starts + np.where(self.is_code, stored.clip(min=0), 0).astype(np.int64)
        inputs = np.zeros((len(stored), self.n_inputs), np.float32)
        np.put_along_axis(inputs, positions, np.where(self.is_code, stored >= 0, stored), axis=1)
        return inputs

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_inputs

    @property
    def nbytes(self) -> int:
        return self.stored.nbytes


def stored_values(rows: NDArray[np.float32] | CompactRows) -> NDArray[np.float32]:
    """Return the array that holds the rows. Two rows are equal in it if their inputs are."""
    return rows.stored if isinstance(rows, CompactRows) else rows

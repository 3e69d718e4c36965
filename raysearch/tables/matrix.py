"""A table as the trainer sees it: numbers only, without labels or test rows."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.tables.compact_rows import CompactRows, stored_values

_HASHED_AT_ONCE = 2**20


@dataclass(frozen=True)
class Matrix:
    """The preprocessed training and validation rows. A categorical source column takes several adjacent inputs."""

    train: NDArray[np.float32] | CompactRows  # (rows, inputs)
    validation: NDArray[np.float32] | CompactRows  # (rows, inputs)
    source: NDArray[np.int64]  # (inputs,) the source column of each input, counted from 0 without gaps
    numeric: NDArray[np.bool_]  # (inputs,) false for one-hot inputs

    def scorable(self) -> "Matrix":
        """Return a matrix whose validation rows differ, adding a training row if they do not.

        Validation rows that are all alike would make any model look collapsed.
        """
        held = stored_values(self.validation)
        if (held != held[0]).any():
            return self
        other = next((row for row in stored_values(self.train) if (row != held[0]).any()), None)
        if other is None:
            raise InputError("all rows are alike in the columns that are used, so there is nothing to learn.")
        held = np.vstack([held, other])
        rows = self.validation
        return replace(self, validation=replace(rows, stored=held) if isinstance(rows, CompactRows) else held)

    def fingerprint(self) -> str:
        """Return a hash of the inputs, however they are held."""
        digest, step = hashlib.sha256(), max(1, _HASHED_AT_ONCE // len(self.source))
        for rows in (self.train, self.validation):
            for first in range(0, len(rows), step):
                digest.update(np.ascontiguousarray(rows[first : first + step]).data)
        for part in (self.source, self.numeric):
            digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()[:16]

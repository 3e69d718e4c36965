"""Preprocessed rows as tensors on the training device."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from raysearch.tables.compact_rows import CompactRows
from raysearch.tables.matrix import Matrix


@dataclass(frozen=True)
class CompactTensor:
    """`CompactRows` on a device. Rows are expanded when asked for, by operations that a CUDA graph can replay."""

    stored: Tensor
    starts: Tensor
    is_code: Tensor
    n_inputs: int

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, rows: slice | Tensor) -> Tensor:
        return self.expanded(self.stored[rows])

    @property
    def device(self) -> torch.device:
        return self.stored.device

    def new_tensor(self, values: object) -> Tensor:
        return self.stored.new_tensor(values)

    def split(self, size: int) -> Iterator[Tensor]:
        return map(self.expanded, self.stored.split(size))

    def entries(self, stored: Tensor) -> tuple[Tensor, Tensor]:
        """Return the position among the inputs, and the value there, for each of (rows, stored)."""
        positions = self.starts + (stored.clamp_min(0) * self.is_code).long()
        return positions, torch.where(self.is_code, stored >= 0, stored)

    def expanded(self, stored: Tensor) -> Tensor:
        return stored.new_zeros(len(stored), self.n_inputs).scatter_(1, *self.entries(stored))


@dataclass(frozen=True)
class DeviceMatrix:
    train: Tensor | CompactTensor  # (rows, inputs)
    validation: Tensor | CompactTensor  # (rows, inputs)
    source: Tensor  # (inputs,) the source column of each input
    numeric: Tensor  # (inputs,)
    n_columns: int

    @classmethod
    def from_matrix(cls, matrix: Matrix, device: torch.device) -> "DeviceMatrix":
        train, validation = (_rows_to_device(part, device) for part in (matrix.train, matrix.validation))
        source, numeric = (to_device(part, device) for part in (matrix.source, matrix.numeric))
        return cls(train, validation, source, numeric, n_columns=int(matrix.source.max()) + 1)

    @property
    def n_inputs(self) -> int:
        return len(self.source)

    def per_input(self, per_column: Tensor) -> Tensor:
        """Map (rows, columns) to (rows, inputs): all inputs of a column get its value."""
        return per_column if self.n_columns == self.n_inputs else per_column.index_select(1, self.source)

    def training_cells(self, donors: Tensor) -> Tensor:
        """Return (rows, inputs), where each column comes from the training row that (rows, columns) `donors` names."""
        if isinstance(train := self.train, CompactTensor):
            return train.expanded(train.stored.gather(0, donors.index_select(1, self.source[train.starts])))
        # Column by column, which misses the cache less often.
        return train.T.gather(1, self.per_input(donors).T).T


def _rows_to_device(rows: np.ndarray | CompactRows, device: torch.device) -> Tensor | CompactTensor:
    if not isinstance(rows, CompactRows):
        return to_device(rows, device)
    stored, starts, is_code = (to_device(part, device) for part in (rows.stored, rows.starts, rows.is_code))
    return CompactTensor(stored, starts, is_code, rows.n_inputs)


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Convert an array to a tensor on `device`.

    A CPU makes no copy, so that all trials of a node read one table in Ray's shared memory.
    """
    array = np.ascontiguousarray(array)
    if array.flags.writeable:  # as in a user's process, whose warning filters threads must not swap
        return torch.from_numpy(array).to(device)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array).to(device)


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy a small array to the device, from pinned memory so that the host does not wait for the GPU's queue."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)

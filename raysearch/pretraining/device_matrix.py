"""A matrix on the device that trains on it."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from raysearch.tables.matrix import Matrix


@dataclass(frozen=True)
class DeviceMatrix:
    train: Tensor  # (rows, inputs)
    validation: Tensor  # (rows, inputs)
    source: Tensor  # (inputs,) the source column of each input
    numeric: Tensor  # (inputs,)
    n_columns: int

    @classmethod
    def from_matrix(cls, matrix: Matrix, device: torch.device) -> "DeviceMatrix":
        train, validation, source, numeric = (
            to_device(part, device) for part in (matrix.train, matrix.validation, matrix.source, matrix.numeric)
        )
        return cls(train, validation, source, numeric, n_columns=int(matrix.source.max()) + 1)

    @property
    def n_inputs(self) -> int:
        return self.train.shape[1]


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Without a copy on a CPU, so that all trials of a node read one table in Ray's shared memory."""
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

"""The six augmentations of Khoeini, Peng and Ester (2024) and the user's own, for all models of a pack at once."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import torch
from torch import Tensor

from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.random_streams import DeviceStream
from raysearch.pretraining.registry import registered

# Joint and marginal replacement, joint and marginal mixup, Gaussian noise, feature dropout.
Augmentation = Literal["JR", "MR", "JM", "MM", "GN", "DO"]
AUGMENTATIONS: tuple[Augmentation, ...] = get_args(Augmentation)
NOISE_STD = 0.5
# With more columns, a draw for every cell takes longer than the network. Each row then takes the draws of the row
# before it, moved on by one column: its own distribution is the same, and its donors' cells are still in the cache.
MAX_DRAWN_COLUMNS = 4096


def usable_augmentations(has_numeric: bool) -> tuple[Augmentation, ...]:
    """Return the augmentations that can change this table.

    Gaussian noise changes numeric cells only, so without any it would be the identity.
    """
    return tuple(name for name in AUGMENTATIONS if has_numeric or name != "GN")


def augmentation_order(name: str) -> tuple[int, str]:
    """Sort the paper's augmentations as it does, and then the user's by name."""
    return (AUGMENTATIONS.index(name) if name in AUGMENTATIONS else len(AUGMENTATIONS)), name


def masked_count(rate: float, n_columns: int) -> int:
    # 0.29 * 100 is 28.999999999999996.
    return max(1, math.floor(rate * n_columns + 1e-9))


class Corruption:
    """One batch's random mask order, donors and noise. Each is drawn when a model first needs it.

    `own_rows` are the batch's positions among the training rows, which keeps a row from being its own donor.
    """

    def __init__(
        self,
        batch: Tensor,
        rows: DeviceMatrix,
        random_stream: DeviceStream,
        own_rows: Tensor | None = None,
        max_mixup_weight: float = 1.0,
        noise_std: float = NOISE_STD,
    ) -> None:
        self._batch, self._rows, self._random_stream = batch, rows, random_stream
        self._own_rows, self._max_mixup_weight, self._noise_std = own_rows, max_mixup_weight, noise_std

    def apply(self, augmentation: str, rate: float) -> Tensor:
        """Return the batch with a share `rate` of each row's columns corrupted."""
        masked = self._mask_order < masked_count(rate, self._rows.n_columns)
        return torch.where(masked, self.of_every_cell(augmentation), self._batch)

    def masks(self, counts: Tensor) -> Tensor:
        """Return (counts, rows, inputs), which is 1 in that many columns of each row and 0 in the others."""
        return (self._mask_order < counts[:, None, None]).to(self._batch.dtype, memory_format=torch.contiguous_format)

    def of_every_cell(self, name: str) -> Tensor:
        """Return the batch with all its cells corrupted."""
        match name:
            case "JR":
                return self._joint_donors
            case "MR":
                return self._marginal_donors
            case "JM":
                return self._batch.lerp(self._joint_donors, self._mixup_weight)
            case "MM":
                return self._batch.lerp(self._marginal_donors, self._mixup_weight)
            case "GN":
                noise = self._random_stream.of("noise").normal(*self._batch.shape)
                return self._batch.addcmul(noise, self._rows.numeric, value=self._noise_std)
            case "DO":
                return torch.zeros_like(self._batch)
        return self._by_the_user(name)

    def _by_the_user(self, name: str) -> Tensor:
        # A copy, since the other models of the pack read the same rows.
        batch = CleanBatch(
            self._batch.clone(), self._random_stream.of("own", name), self._rows.numeric, self._rows.source, self
        )
        corrupted = registered("augmentation", name)(batch)
        if not isinstance(corrupted, Tensor) or corrupted.shape != self._batch.shape:
            got = tuple(corrupted.shape) if isinstance(corrupted, Tensor) else type(corrupted).__name__
            raise ValueError(
                f"the augmentation {name!r} must return a tensor like batch.rows, {tuple(self._batch.shape)}, not {got}"
            )
        return corrupted.detach().to(self._batch.dtype)

    @cached_property
    def _mask_order(self) -> Tensor:
        """A permutation of the source columns for each row, so any rate masks an exact count."""
        random_stream, n_rows, n_columns = self._random_stream.of("mask"), len(self._batch), self._rows.n_columns
        if n_columns > MAX_DRAWN_COLUMNS:
            order = random_stream.permutations(1, n_columns)[0].repeat(2 + n_rows // n_columns)
            return self._rows.per_input(order.unfold(0, n_columns, 1)[:n_rows])
        return self._rows.per_input(random_stream.permutations(n_rows, n_columns))

    @cached_property
    def _joint_donors(self) -> Tensor:
        return self._rows.train[self._donor_rows("joint donor", 1)[:, 0]]

    @cached_property
    def _marginal_donors(self) -> Tensor:
        return self._rows.training_cells(self._donor_rows("marginal donor", self._rows.n_columns))

    @cached_property
    def _mixup_weight(self) -> Tensor:
        return (
            self._random_stream.of("mixup").uniform(len(self._batch), 1).to(self._batch.dtype) * self._max_mixup_weight
        )

    def _donor_rows(self, purpose: str, per_row: int) -> Tensor:
        random_stream, n_others = self._random_stream.of(purpose), len(self._rows.train) - (self._own_rows is not None)
        if per_row > MAX_DRAWN_COLUMNS:
            donors = random_stream.integers(n_others, per_row + len(self._batch) - 1).unfold(0, per_row, 1)
        else:
            donors = random_stream.integers(n_others, len(self._batch), per_row)
        return donors if self._own_rows is None else donors + (donors >= self._own_rows[:, None])


@dataclass(frozen=True)
class CleanBatch:
    """A batch of uncorrupted rows, as a user's augmentation receives it. All tensors are on the training device.

    Attributes
    ----------
    rows : (rows, inputs), preprocessed. A categorical column has one input for each category.
    random : the step's random numbers, as in `batch.random.of("noise").normal(*batch.rows.shape)`.
    numeric : (inputs,), true where an input is a number.
    source : (inputs,), the position of each input's column.
    """

    rows: Tensor
    random: DeviceStream
    numeric: Tensor
    source: Tensor
    _corruption: Corruption

    def corrupted(self, name: str) -> Tensor:
        """Return the rows with every cell corrupted by another augmentation. "JR" gives other training rows."""
        return self._corruption.of_every_cell(name).clone()

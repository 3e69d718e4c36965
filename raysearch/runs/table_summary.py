"""table.json: what the report shows of the table itself, which is not kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.files import write_atomically
from raysearch.tables.column_types import Column, Kind

MAP_ROWS = 2_000
_FILE = "table.json"


@dataclass(frozen=True)
class ColumnReading:
    name: str
    kind: Kind
    missing: int
    summary: str
    remark: str  # for a column that is left out, why

    @classmethod
    def of(cls, column: Column) -> Self:
        if column.kind in ("id", "left out"):
            # Its summary could quote identifiers or free text.
            return cls(column.name, column.kind, 0, "", column.reason)
        return cls(column.name, column.kind, column.missing, column.summary, column.remark)


@dataclass(frozen=True)
class Component:
    """One principal component of the embedding."""

    coordinates: list[float]
    variance_share: float
    closest_column: str
    correlation: float  # absolute, with that column


class TableSummary(BaseModel):
    n_training_rows: int
    n_validation_rows: int
    columns: list[ColumnReading]
    width: int
    components: list[Component]  # two, or none if the embedding has no two directions

    def save(self, run: Path) -> None:
        write_atomically(run / _FILE, self.model_dump_json().encode())

    @classmethod
    def load(cls, run: Path) -> Self | None:
        try:
            return cls.model_validate_json((run / _FILE).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError as error:
            raise InputError(f"{run / _FILE} is damaged. The command that made the folder writes it again.") from error


def summarise_table(
    columns: Sequence[Column], encoder: SavedEncoder, sample: NDArray[np.float32], n_training: int, n_validation: int
) -> TableSummary:
    """Summarise the table and its embedding for the report.

    `sample` holds preprocessed training rows, in shuffled order.
    """
    return TableSummary(
        n_training_rows=n_training,
        n_validation_rows=n_validation,
        columns=[ColumnReading.of(column) for column in columns],
        width=encoder.width,
        components=_components(encoder, sample[:MAP_ROWS]),
    )


def _components(encoder: SavedEncoder, inputs: NDArray[np.float32]) -> list[Component]:
    embedding = encoder.embed(inputs).astype(np.float64)
    if encoder.width < 2 or not np.isfinite(embedding).all() or not np.ptp(embedding, axis=0).any():
        return []
    rows = torch.from_numpy(embedding - embedding.mean(axis=0))
    variances, axes = (each.flip(-1) for each in torch.linalg.eigh(rows.T @ rows))
    # A component's sign is arbitrary, so its largest weight is made positive.
    axes = axes[:, :2] * axes[:, :2].gather(0, axes[:, :2].abs().argmax(0, keepdim=True)).sign()
    coordinates, variance_shares = (rows @ axes).numpy(), (variances[:2].clamp_min(0) / variances.sum()).tolist()
    # In units of the first component's spread, so that a few decimals do for an embedding of any scale.
    coordinates /= coordinates[:, 0].std()
    centred = inputs - inputs.mean(axis=0)
    lengths = np.outer(np.linalg.norm(coordinates, axis=0), np.linalg.norm(centred, axis=0))
    correlations = np.abs(coordinates.T.astype(np.float32) @ centred) / np.maximum(lengths, 1e-6)
    names, source = encoder.preprocessor.columns, encoder.preprocessor.source
    return [
        Component(along.round(4).tolist(), float(share), names[source[by_input.argmax()]], float(by_input.max()))
        for along, share, by_input in zip(coordinates.T, variance_shares, correlations, strict=True)
    ]

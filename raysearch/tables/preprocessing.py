"""From a table to the encoder's inputs, in the same way at training and ever after."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.tables.cells import to_cells
from raysearch.tables.columns import ColumnPlan
from raysearch.tables.features import WILD_Z_LIMIT, OneHot, Scaled, moments, without_wild_cells, z_scores
from raysearch.tables.names import are_positions, distinct_names, listed, locate
from raysearch.tables.notation import Notation, decide_notation, read_quantities

FORMAT = 1
MAX_INPUTS = 200_000
_SLAB_CELLS = 2_000_000
_CACHED_CELLS = 50_000  # several passes over this many stay in the processor's cache
# One-hot inputs and embeddings can each be far wider than the table, so they bound a step too.
STEP_VALUES = 16_000_000


@dataclass(frozen=True)
class Preprocessor:
    """Z-scores and one-hot codes, with the mean or the mode in missing cells."""

    features: tuple[Scaled | OneHot, ...]
    ids: tuple[str, ...] = ()
    decimal: str | None = None
    unnamed_columns: int | None = None  # how many the training table had, if they were called 0, 1, 2, ...
    notation: Notation | None = None  # of the one table that this copy is `adapted` to; never saved

    @classmethod
    def fit(cls, frame: pd.DataFrame, plan: ColumnPlan) -> "Preprocessor":
        """Learn statistics and categories from these rows alone."""
        used = plan.used
        if not used:
            raise InputError(" ".join(["the table has no column to learn from.", *plan.notes()]))
        positions = _positions([column.name for column in used], frame, "the table")
        features: list[Scaled | OneHot] = [
            OneHot.fit(
                column.name, to_cells(frame.iloc[:, position]), verbatim=plan.verbatim, keep_case=column.keep_case
            )
            if column.kind == "categorical"
            else Scaled(
                column.name,
                "date" if column.kind == "date" else "numeric",
                mean=0.0,
                scale=1.0,
                stray_is_missing=column.stray_is_missing,
                day_first=column.day_first,
            )
            for column, position in zip(used, positions, strict=True)
        ]
        if (inputs := sum(feature.width for feature in features)) > MAX_INPUTS:
            raise InputError(
                f"the table needs {inputs:,} inputs once its categories are one-hot, and the limit is "
                f"{MAX_INPUTS:,}. Leave out some categorical columns."
            )
        unnamed = frame.shape[1] if are_positions(frame.columns) else None
        unscaled = cls(tuple(features), plan.ids, plan.decimal, unnamed, Notation.of_plan(used))
        for slab, values in unscaled._quantities(frame, positions, "the table", Counter()):
            usual = values if plan.verbatim else without_wild_cells(values)
            has_wild = [lost.any() for lost in np.isfinite(values) & np.isnan(usual)]
            for (index, feature), mean, scale, wild in zip(slab, *moments(usual), has_wild, strict=True):
                limit = WILD_Z_LIMIT if wild else feature.limit
                features[index] = replace(feature, mean=float(mean), scale=float(scale), limit=limit)
        return replace(unscaled, features=tuple(features), notation=None)

    @property
    def columns(self) -> list[str]:
        """The names of the source columns, in the order that `source` counts them."""
        return [feature.name for feature in self.features]

    @cached_property
    def source(self) -> NDArray[np.int64]:
        """(inputs,) the source column of each input."""
        return np.repeat(np.arange(len(self.features), dtype=np.int64), [feature.width for feature in self.features])

    @cached_property
    def numeric(self) -> NDArray[np.bool_]:
        """(inputs,) false for one-hot inputs."""
        return np.array([isinstance(feature, Scaled) for feature in self.features], dtype=bool)[self.source]

    def transform(
        self, frame: pd.DataFrame, *, name: str = "the table", unknown: Counter[str] | None = None
    ) -> NDArray[np.float32]:
        """(rows, inputs), all finite. `unknown` counts, by column, new categories and stray cells read as missing."""
        unknown = Counter() if unknown is None else unknown
        positions = _positions(self.columns, frame, name)
        starts = np.searchsorted(self.source, np.arange(len(self.features)))
        matrix = np.zeros((len(frame), len(self.source)), dtype=np.float32)
        for slab, values in self.adapted(frame, name=name)._quantities(frame, positions, name, unknown):
            scaling = np.array([(feature.mean, feature.scale, feature.limit) for _, feature in slab]).T
            inputs, step = starts[[index for index, _ in slab]], max(1, _CACHED_CELLS // len(slab))
            for first in range(0, len(frame), step):
                matrix[first : first + step, inputs] = z_scores(values[:, first : first + step], *scaling).T
        for feature, position, start in zip(self.features, positions, starts, strict=True):
            if isinstance(feature, OneHot):
                inputs, unseen = feature.inputs(to_cells(frame.iloc[:, position]))
                rows = np.flatnonzero(inputs >= 0)
                matrix[rows, start + inputs[rows]] = 1.0
                if unseen:
                    unknown[feature.name] += unseen
        return matrix

    def in_steps(
        self, frame: pd.DataFrame, *, width: int, name: str, unknown: Counter[str]
    ) -> Iterator[NDArray[np.float32]]:
        """`transform`, in pieces small enough to be mapped to `width` outputs. A table without rows gives one."""
        step = max(1, STEP_VALUES // max(len(self.source), width))
        whole = self.adapted(frame, name=name)
        for start in range(0, max(1, len(frame)), step):
            yield whole.transform(frame.iloc[start : start + step], name=name, unknown=unknown)

    def adapted(self, frame: pd.DataFrame, *, name: str = "the table", decimal: str | None = None) -> "Preprocessor":
        """Return a copy that reads any rows of this table in the notation of the whole. `decimal` is the option."""
        if self.notation is not None:
            return self
        scaled = [feature for feature in self.features if isinstance(feature, Scaled)]
        columns = frame.iloc[:, _positions([feature.name for feature in scaled], frame, name)]
        notation = decide_notation(columns, scaled, trained=self.decimal, decimal=decimal, table=name)
        return replace(self, notation=notation)

    def to_json(self) -> dict[str, Any]:
        columns = [
            {key: list(value) if isinstance(value, tuple) else value for key, value in vars(feature).items()}
            for feature in self.features
        ]
        unnamed = {"unnamed_columns": self.unnamed_columns} if self.unnamed_columns else {}
        return {"format": FORMAT, "ids": list(self.ids), "decimal": self.decimal, "columns": columns} | unnamed

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Preprocessor":
        try:
            if saved["format"] != FORMAT:
                raise InputError(
                    f"the saved preprocessing has format {saved['format']!r}, and this version of raysearch reads "
                    f"format {FORMAT}. Use the version that saved it."
                )
            features = tuple(
                OneHot(**{**column, "categories": tuple(column["categories"])})
                if column["kind"] == "categorical"
                else Scaled(**column)
                for column in saved["columns"]
            )
            return cls(features, tuple(saved["ids"]), saved["decimal"], saved.get("unnamed_columns"))
        except (KeyError, TypeError) as error:
            raise InputError(f"the saved preprocessing is damaged ({error}). Run `raysearch select` again.") from error

    def _quantities(
        self, frame: pd.DataFrame, positions: list[int], table: str, unknown: Counter[str]
    ) -> Iterator[tuple[list[tuple[int, Scaled]], NDArray[np.float64]]]:
        """Numeric and date columns as (columns, rows), in slabs: few steps if wide, little memory if long."""
        scaled = [(index, feature) for index, feature in enumerate(self.features) if isinstance(feature, Scaled)]
        assert self.notation is not None
        step = max(1, _SLAB_CELLS // max(1, len(frame)))
        for start in range(0, len(scaled), step):
            slab = scaled[start : start + step]
            columns, features = frame.iloc[:, [positions[index] for index, _ in slab]], [each for _, each in slab]
            yield slab, read_quantities(columns, features, self.notation, table=table, unknown=unknown)


def describe_unknown(unknown: Counter[str], table: str) -> str:
    cells = f"{unknown.total():,} cell{'s' * (unknown.total() > 1)}"
    return (
        f"{table} holds values that the encoder does not know, read as missing or as no category: "
        f"{cells} in {listed([name for name, _ in unknown.most_common()])}."
    )


def _positions(wanted: Sequence[str], frame: pd.DataFrame, table: str) -> list[int]:
    names = distinct_names(frame.columns.tolist(), table)
    return locate(wanted, names, table=table, why="which the encoder was trained on")

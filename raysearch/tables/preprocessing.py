"""The preprocessor, which turns a table into the encoder's inputs in the same way at training and afterwards."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.tables.column_types import Column
from raysearch.tables.columns import ColumnPlan
from raysearch.tables.compact_rows import CompactRows
from raysearch.tables.cycles import cycles_in
from raysearch.tables.drift import Drift, Profile
from raysearch.tables.features import Feature, HashedText, OneHot, Scaled, is_often_missing
from raysearch.tables.names import are_positions, distinct_names, locate
from raysearch.tables.scaling import (
    Cells,
    inlier_bounds,
    lost_to_rounding,
    moments,
    rank_knots,
    sorted_cells,
    z_scores,
)
from raysearch.tables.values.cells import categories, to_cells
from raysearch.tables.values.notation import Notation, decide_notation, read_quantities

FORMAT = 2
MAX_INPUTS = 200_000
_SLAB_CELLS = 2_000_000
_CACHED_CELLS = 50_000  # several passes over this many stay in the processor's cache
# One-hot inputs and embeddings can each be far wider than the table, so they bound a step too.
STEP_VALUES = 16_000_000
_DECIDED_FIELDS = ("name", "kind", "stray_is_missing", "day_first", "decimal", "written_as", "last_year", "mixed_marks")
_FEATURE_TYPES: dict[str, type[Feature]] = {
    "numeric": Scaled,
    "date": Scaled,
    "categorical": OneHot,
    "text": HashedText,
}


@dataclass(frozen=True)
class Preprocessor:
    """Turns each column into inputs: z-scores, one-hot codes or hashed text."""

    features: tuple[Feature, ...]
    ids: tuple[str, ...] = ()
    decimal: str | None = None
    unnamed_columns: int | None = None  # how many the training table had, if they were called 0, 1, 2, ...
    notation: Notation | None = None  # of the one table that this copy is `adapted` to; never saved
    profiles: tuple[Profile, ...] = ()  # one for each feature; format 1 has none

    @classmethod
    def fit(cls, frame: pd.DataFrame, plan: ColumnPlan) -> "Preprocessor":
        """Learn statistics and categories from these rows alone."""
        used = plan.used
        if not used:
            raise InputError(" ".join(["the table has no column to learn from.", *plan.notes()]))
        positions = _positions([column.name for column in used], frame, "the table")
        fitted = [_fit_column(*pair, frame, verbatim=plan.verbatim) for pair in zip(used, positions, strict=True)]
        unnamed = frame.shape[1] if are_positions(frame.columns) else None
        unscaled = cls(tuple(feature for feature, _ in fitted), plan.ids, plan.decimal, unnamed, Notation.of_plan(used))
        for indices, slab, values in unscaled._quantities(frame, positions, "the table", Counter()):
            for index, pair in zip(indices, _fit_scaling(slab, values, verbatim=plan.verbatim), strict=True):
                fitted[index] = pair
        features, profiles = zip(*fitted, strict=True)
        if (inputs := sum(feature.width for feature in features)) > MAX_INPUTS:
            raise InputError(
                f"the table needs {inputs:,} inputs once its categories are one-hot, and the limit is "
                f"{MAX_INPUTS:,}. Leave out some categorical columns."
            )
        return replace(unscaled, features=features, profiles=profiles, notation=None)

    @property
    def columns(self) -> list[str]:
        """The names of the source columns, in the order that `source` counts them."""
        return [feature.name for feature in self.features]

    @cached_property
    def source(self) -> NDArray[np.int64]:
        """The source column of each input, as (inputs,)."""
        return np.repeat(np.arange(len(self.features), dtype=np.int64), [feature.width for feature in self.features])

    @cached_property
    def numeric(self) -> NDArray[np.bool_]:
        """Which inputs are numbers, as (inputs,).

        False for one-hot and text inputs, which within a column compete like the classes of a softmax.
        """
        return np.array([isinstance(feature, Scaled) for feature in self.features], dtype=bool)[self.source]

    def new_drift(self) -> Drift:
        """Return empty counts, to pass to `transform` with each batch of one table."""
        return Drift(self.features, self.profiles)

    def transform(
        self, frame: pd.DataFrame, *, name: str = "the table", drift: Drift | None = None
    ) -> NDArray[np.float32]:
        """Return (rows, inputs), all finite. `drift` counts the cells that are unlike the training rows."""
        return self._values(frame, name, drift, as_codes=False)

    def compact(self, frame: pd.DataFrame, *, name: str = "the table") -> CompactRows:
        """Preprocess rows as `transform` does, but with a code in place of each one-hot block."""
        starts, stored = self.compact_starts, self._values(frame, name, None, as_codes=True)
        return CompactRows(stored, starts, self._is_one_hot[starts], len(self.source))

    @cached_property
    def compact_starts(self) -> NDArray[np.int64]:
        """The input at which each value of a compact row starts."""
        return np.flatnonzero(~self._is_one_hot | (np.diff(self.source, prepend=-1) > 0))

    @cached_property
    def _is_one_hot(self) -> NDArray[np.bool_]:
        return np.array([isinstance(feature, OneHot) for feature in self.features], dtype=bool)[self.source]

    def _values(self, frame: pd.DataFrame, name: str, drift: Drift | None, *, as_codes: bool) -> NDArray[np.float32]:
        unknown = drift.unknown if drift else Counter()
        positions = _positions(self.columns, frame, name)
        source = self.source[self.compact_starts] if as_codes else self.source
        starts = np.searchsorted(source, np.arange(len(self.features)))
        matrix = np.zeros((len(frame), len(source)), dtype=np.float32)
        for indices, slab, values in self.adapted(frame, name=name)._quantities(frame, positions, name, unknown):
            _write_quantities(matrix, starts[indices], slab, values)
            if drift:
                drift.count_quantities(indices, values)
        for index, (feature, position, start) in enumerate(zip(self.features, positions, starts, strict=True)):
            if isinstance(feature, OneHot):
                codes = feature.codes(to_cells(frame.iloc[:, position]))
                inputs = feature.inputs(codes)
                if as_codes:
                    matrix[:, start] = inputs
                else:
                    rows = np.flatnonzero(inputs >= 0)
                    matrix[rows, start + inputs[rows]] = 1.0
                other = int((codes == len(feature.categories)).sum())
                if other and not feature.pooled:
                    unknown[feature.name] += other
                if drift:
                    drift.count_categories(index, missing=int((codes < 0).sum()), other=other)
            elif isinstance(feature, HashedText):
                trigrams = matrix[:, start : start + feature.width] = feature.inputs(to_cells(frame.iloc[:, position]))
                if drift:
                    drift.count_categories(index, missing=int((~trigrams.any(axis=1)).sum()))
        if drift:
            drift.rows += len(frame)
        return matrix

    def in_steps(
        self, frame: pd.DataFrame, *, width: int, name: str, drift: Drift | None = None
    ) -> Iterator[NDArray[np.float32]]:
        """Yield preprocessed rows in batches small enough to be mapped to `width` outputs.

        A table without rows gives one batch.
        """
        step = max(1, STEP_VALUES // max(len(self.source), width))
        whole = self.adapted(frame, name=name)
        for start in range(0, max(1, len(frame)), step):
            yield whole.transform(frame.iloc[start : start + step], name=name, drift=drift)

    def adapted(self, frame: pd.DataFrame, *, name: str = "the table", decimal: str | None = None) -> "Preprocessor":
        """Return a copy that reads any rows of this table in the notation of the whole. `decimal` is the option."""
        if self.notation is not None:
            return self
        scaled = [feature for feature in self.features if isinstance(feature, Scaled)]
        columns = frame.iloc[:, _positions([feature.name for feature in scaled], frame, name)]
        notation = decide_notation(columns, scaled, trained=self.decimal, decimal=decimal, table=name)
        return replace(self, notation=notation)

    def with_remarks(self, plan: ColumnPlan) -> ColumnPlan:
        """Return the plan with a remark on each column that is not scaled in the usual way."""
        remarks = {each.name: _scaling_remark(each) for each in self.features if isinstance(each, Scaled)}
        columns = (
            replace(column, remark=f"{column.remark}, and {remark}" if column.remark else remark)
            if (remark := remarks.get(column.name))
            else column
            for column in plan.columns
        )
        return replace(plan, columns=tuple(columns))

    def fingerprint(self) -> str:
        """Return a hash of what the inputs stand for: the columns' names, scales and categories."""
        meanings = [
            [getattr(each, key, None) for key in ("name", "mean", "scale", "categories")] for each in self.features
        ]
        return hashlib.sha256(json.dumps(meanings).encode()).hexdigest()[:16]

    def to_json(self) -> dict[str, Any]:
        saved = {"format": FORMAT, "ids": list(self.ids), "decimal": self.decimal}
        saved |= {"columns": list(map(_as_json, self.features)), "profiles": list(map(_as_json, self.profiles))}
        return saved | ({"unnamed_columns": self.unnamed_columns} if self.unnamed_columns else {})

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Preprocessor":
        try:
            # The fields that format 2 added have defaults that mean what format 1 meant.
            if saved["format"] not in (1, FORMAT):
                raise InputError(
                    f"the saved preprocessing has format {saved['format']!r}, and this version of raysearch reads "
                    f"formats up to {FORMAT}. Use the version that saved it."
                )
            features = tuple(_FEATURE_TYPES[column["kind"]](**_as_fields(column)) for column in saved["columns"])
            profiles = tuple(Profile(**_as_fields(profile)) for profile in saved.get("profiles", ()))
            return cls(features, tuple(saved["ids"]), saved["decimal"], saved.get("unnamed_columns"), None, profiles)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"the saved preprocessing is damaged ({error}). Run `raysearch select` again.") from error

    def _quantities(
        self, frame: pd.DataFrame, positions: list[int], table: str, unknown: Counter[str]
    ) -> Iterator[tuple[list[int], list[Scaled], Cells]]:
        """Yield the numeric and date columns' indices, features and (columns, rows) values, a slab at a time."""
        scaled = [(index, feature) for index, feature in enumerate(self.features) if isinstance(feature, Scaled)]
        assert self.notation is not None
        step = max(1, _SLAB_CELLS // max(1, len(frame)))
        for start in range(0, len(scaled), step):
            indices, features = map(list, zip(*scaled[start : start + step], strict=True))
            columns = frame.iloc[:, [positions[index] for index in indices]]
            yield indices, features, read_quantities(columns, features, self.notation, table=table, unknown=unknown)


def _fit_column(column: Column, position: int, frame: pd.DataFrame, *, verbatim: bool) -> tuple[Feature, Profile]:
    """Fit a column of categories or text. One of numbers or dates gets placeholders, which `_fit_scaling` replaces."""
    if column.kind in ("numeric", "date"):
        decided = {name: getattr(column, name) for name in _DECIDED_FIELDS}
        return Scaled(mean=0.0, scale=1.0, **decided), Profile(0, None)
    cells = to_cells(frame.iloc[:, position])
    if column.kind == "text":
        return HashedText(column.name, "text"), Profile(len(cells), float((categories(cells)[0] < 0).mean()))
    feature = OneHot.fit(column.name, cells, verbatim=verbatim, keep_case=column.keep_case)
    return feature, Profile.of_codes(feature.codes(cells), len(feature.categories))


def _fit_scaling(slab: Sequence[Scaled], values: Cells, *, verbatim: bool) -> Iterator[tuple[Scaled, Profile]]:
    """Fit each column of (columns, rows). A study's columns get a plain z-score and nothing else."""
    ordered = sorted_cells(values)
    profiles = Profile.of_quantities(ordered)
    if verbatim:
        for feature, mean, scale, profile in zip(slab, *moments(values), profiles, strict=True):
            yield replace(feature, mean=float(mean), scale=float(scale)), profile
        return
    bounds = inlier_bounds(ordered)
    outliers = (values < bounds[:, :1]) | (values > bounds[:, 1:])
    means, scales = moments(np.where(outliers, np.nan, values))
    has_outliers = np.count_nonzero(outliers & np.isfinite(values), axis=1) > 0
    ranked = lost_to_rounding(ordered, means, scales)
    n_missing = np.isnan(ordered).sum(axis=1).tolist()
    for index, (feature, profile) in enumerate(zip(slab, profiles, strict=True)):
        fitted = replace(
            feature,
            mean=float(means[index]),
            scale=float(scales[index]),
            bounds=tuple(bounds[index].tolist()) if has_outliers[index] else (),
            knots=rank_knots(ordered[index]) if ranked[index] else (),
            cycles=cycles_in(values[index, ~outliers[index]]) if feature.kind == "date" else (),
            missing_input=is_often_missing(n_missing[index], values.shape[1]),
        )
        yield fitted, profile


def _write_quantities(matrix: NDArray[np.float32], starts: NDArray[np.intp], slab: list[Scaled], values: Cells) -> None:
    scaling = np.array([(feature.mean, feature.scale, feature.limit) for feature in slab]).T
    step = max(1, _CACHED_CELLS // len(slab))
    for first in range(0, len(matrix), step):
        matrix[first : first + step, starts] = z_scores(values[:, first : first + step], *scaling).T
    for feature, start, column in zip(slab, starts.tolist(), values, strict=True):
        feature.amend(matrix[:, start : start + feature.width], column)


def _scaling_remark(feature: Scaled) -> str:
    if feature.knots:
        return "spans too many orders of magnitude for a z-score, so its ranks are used"
    if not feature.bounds:
        return ""
    ends = (
        str(np.datetime64(int(end // 1), "D")) if feature.kind == "date" else f"{end:.7g}" for end in feature.bounds
    )
    return f"has codes or outliers far outside {' to '.join(ends)}, which do not count towards its scale"


def _as_json(part: Feature | Profile) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in vars(part).items()}


def _as_fields(saved: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in saved.items()}


def _positions(wanted: Sequence[str], frame: pd.DataFrame, table: str) -> list[int]:
    names = distinct_names(frame.columns.tolist(), table)
    return locate(wanted, names, table=table, why="which the encoder was trained on")

"""The notation of one table: decided once from all its rows, and then used to read any of them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.tables.column_types import Column
from raysearch.tables.features import Scaled
from raysearch.tables.names import listed, quoted
from raysearch.tables.values.ambiguity import AmbiguousError, date_order, mark_for_new_table
from raysearch.tables.values.cells import is_text, to_cells
from raysearch.tables.values.dates import read_dates
from raysearch.tables.values.durations import DURATION_FORMS
from raysearch.tables.values.numbers import checked_mark, read_numbers
from raysearch.tables.values.votes import Votes, date_votes, number_votes, pooled

_DAY = 86_400.0
_MOST_WARNINGS = 8


@dataclass(frozen=True)
class Notation:
    """How the ambiguous cells of one table, such as 1,234 and 01/02/2024, are read. Each field is by column."""

    decimal: Mapping[str, str | None]
    day_first: Mapping[str, bool | None]
    in_days: frozenset[str] = frozenset()  # durations whose bare numbers are days, not seconds
    warnings: tuple[str, ...] = ()  # for the caller to show, once for the table

    @classmethod
    def of_plan(cls, columns: Sequence[Column]) -> "Notation":
        """Return the notation that was decided with the types of the training table's columns."""
        return cls({each.name: each.decimal for each in columns}, {each.name: each.day_first for each in columns})


@dataclass
class Survey:
    """Collects the evidence for a table's notation, batch by batch.

    The result does not depend on the batches' borders.
    """

    features: Sequence[Scaled]
    trained: str | None  # the decimal mark of the training table
    option: str | None  # the one that the user gave for this table
    table: str
    _rows: int = 0
    _votes: dict[str, Votes] = field(default_factory=lambda: defaultdict(Votes))
    _largest_bare: dict[str, float] = field(default_factory=dict)

    def add(self, frame: pd.DataFrame) -> None:
        """Count the next rows. `frame` has one column for each feature."""
        durations = np.array([feature.written_as in DURATION_FORMS for feature in self.features], dtype=bool)
        wanted = durations | ~_stored_as_numbers(frame)
        numbers: dict[str, dict[str, pa.Array]] = defaultdict(dict)
        for index, (_, column) in zip(np.flatnonzero(wanted).tolist(), frame.iloc[:, wanted].items(), strict=True):
            feature, cells = self.features[index], to_cells(column)
            if feature.kind == "date":
                self._votes[feature.name].add(date_votes(cells, self._rows))
            elif is_text(cells):
                numbers[feature.written_as][feature.name] = cells
            if durations[index] and not pa.types.is_duration(cells.type):
                self._largest_bare[feature.name] = max(_largest_bare(cells), self._largest_bare.get(feature.name, 0.0))
        for form, columns in numbers.items():
            for name, votes in zip(columns, number_votes(list(columns.values()), form, self._rows), strict=True):
                self._votes[name].add(votes)
        self._rows += len(frame)

    def decide(self, *, final: bool = True) -> Notation:
        """Decide the notation from the rows so far.

        An ambiguous column is refused if the rows are `final`; until then, the training table's notation settles it.
        """
        option = checked_mark(self.option)
        decimal = {feature.name: feature.decimal or self.trained for feature in self.features}
        day_first = {feature.name: feature.day_first for feature in self.features}
        # Columns that were written alike in the training table speak for each other.
        groups: dict[tuple[str, object], list[Scaled]] = defaultdict(list)
        for feature in self.features:
            if feature.name in self._votes:
                groups[feature.kind, (day_first if feature.kind == "date" else decimal)[feature.name]].append(feature)
        remarks = []
        for group in groups.values():
            table = pooled(self._votes[feature.name] for feature in group)
            for feature in group:
                name, own, remark = feature.name, self._votes[feature.name], ""
                try:
                    if feature.kind == "date":
                        day_first[name], remark = date_order(own, table, feature.day_first)
                    else:
                        given = option or (feature.decimal if feature.mixed_marks else None)
                        decimal[name], remark = mark_for_new_table(
                            own, table, option=given, trained=decimal[name], typical=_typical(feature)
                        )
                except AmbiguousError as doubt:
                    if final:
                        raise InputError(f"in {self.table}, column {quoted(name)} {doubt}") from None
                remarks += [(name, remark)] if remark else []
        in_days = [feature.name for feature in self.features if self._is_in_days(feature)]
        remarks += [(name, "holds durations as bare numbers, which by their size are read as days") for name in in_days]
        warnings = [f"In {self.table}, column {quoted(name)} {remark}." for name, remark in remarks[:_MOST_WARNINGS]]
        if more := remarks[_MOST_WARNINGS:]:
            warnings.append(f"The notation of {listed([name for name, _ in more])} needs a look too.")
        return Notation(decimal, day_first, frozenset(in_days), tuple(warnings))

    def reads_alike(self, one: Notation, other: Notation) -> bool:
        """Return whether two notations give the same values for the rows so far."""
        return one.in_days == other.in_days and all(
            (one.decimal[name] == ",") == (other.decimal[name] == ",") and one.day_first[name] == other.day_first[name]
            for name, votes in self._votes.items()
            if votes.ambiguous
        )

    def _is_in_days(self, feature: Scaled) -> bool:
        """Return whether a duration column's bare numbers count days.

        Spreadsheets store a duration as a number of days, and pandas saves it there without its format.
        """
        largest = self._largest_bare.get(feature.name, 0.0)
        return largest > 0 and largest * _DAY < 30 * _typical(feature)


def decide_notation(
    frame: pd.DataFrame, features: Sequence[Scaled], *, trained: str | None, decimal: str | None, table: str
) -> Notation:
    """Decide the notation of a table in memory. `frame` has one column for each feature."""
    survey = Survey(features, trained, decimal, table)
    survey.add(frame)
    return survey.decide()


def read_quantities(
    frame: pd.DataFrame, features: Sequence[Scaled], notation: Notation, *, table: str, unknown: Counter[str]
) -> NDArray[np.float64]:
    """Return numbers, and dates as days since 1970, as (features, rows), with NaN in missing cells.

    `frame` has one column for each feature. `unknown` counts the unparseable cells that are read as missing.
    """
    as_stored = [feature.kind == "numeric" and feature.name not in notation.in_days for feature in features]
    ready = _stored_as_numbers(frame) & np.array(as_stored, dtype=bool)
    values = np.empty((len(features), len(frame)))
    values[ready] = frame.iloc[:, ready].to_numpy(np.float64).T
    for index, (_, column) in zip(np.flatnonzero(~ready).tolist(), frame.iloc[:, ~ready].items(), strict=True):
        values[index] = _read(features[index], column, notation, table, unknown)
    return values


def _read(
    feature: Scaled, column: pd.Series, notation: Notation, table: str, unknown: Counter[str]
) -> NDArray[np.float64]:
    cells, name = to_cells(column), feature.name
    if feature.kind == "date":
        read = read_dates(cells, notation.day_first[name], feature.written_as, feature.last_year)
    else:
        bare_unit = _DAY if name in notation.in_days else 1.0
        read = read_numbers(cells, notation.decimal[name], feature.written_as, bare_unit=bare_unit)
    if read.unparseable.any():
        if not feature.stray_is_missing:
            row = int(read.unparseable.argmax())
            number = (column.index.start if isinstance(column.index, pd.RangeIndex) else 0) + row + 1
            cell, dated = str(cells[row]), feature.kind == "date"
            serial = dated and re.fullmatch(r"\d{5}([.,]\d+)?", cell)
            remedy = "Format the spreadsheet's column as dates" if serial else "Correct the cell or leave it empty"
            raise InputError(
                f"in {table}, row {number:,} of column {quoted(name)} holds {quoted(cell)}, "
                f"but the encoder was trained on {'dates' if dated else 'numbers'} there. {remedy}."
            )
        unknown[name] += int(read.unparseable.sum())
    return read.values


def _largest_bare(durations: pa.Array) -> float:
    """Return the size of the largest cell that is a number without a clock or a unit."""
    if is_text(durations):
        durations = durations.filter(pc.invert(pc.match_substring(durations, ":")))
    sizes = np.abs(read_numbers(durations, ".").values)
    return float(sizes[np.isfinite(sizes)].max(initial=0.0))


def _typical(feature: Scaled) -> float:
    """Return the size of the column's training values."""
    return math.hypot(feature.mean, feature.scale)


def _stored_as_numbers(frame: pd.DataFrame) -> NDArray[np.bool_]:
    return np.array([isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in frame.dtypes], dtype=bool)

"""The notation of one table: its decimal mark and its order of day and month."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.tables.cells import to_cells
from raysearch.tables.column_types import Column
from raysearch.tables.dates import read_dates, shows_day_first, unsure_date
from raysearch.tables.features import Scaled
from raysearch.tables.names import quoted
from raysearch.tables.numbers import checked_mark, decimal_mark, read_numbers, unsure_number


@dataclass(frozen=True)
class Notation:
    """How the ambiguous cells of one table, such as 1,234 and 01/02/2024, are read."""

    decimal: Mapping[str, str | None]  # by column
    day_first: Mapping[str, bool | None]  # by column
    warnings: tuple[str, ...] = ()  # for the caller to show, once for the table

    @classmethod
    def of_plan(cls, columns: Sequence[Column]) -> "Notation":
        """Return the notation that was decided with the types of the training table's columns."""
        return cls({each.name: each.decimal for each in columns}, {each.name: each.day_first for each in columns})


def decide_notation(
    frame: pd.DataFrame, features: Sequence[Scaled], *, trained: str | None, decimal: str | None, table: str
) -> Notation:
    """Decide the notation of a whole table. `trained` is the training table's mark, and `decimal` the user's option."""
    text = np.flatnonzero(~_stored_as_numbers(frame))
    pairs = [(features[index], to_cells(frame.iloc[:, index])) for index in text]
    mark = (
        checked_mark(decimal) or decimal_mark(cells for feature, cells in pairs if feature.kind == "numeric") or trained
    )
    shown = {feature.name: shows_day_first(cells) for feature, cells in pairs if feature.kind == "date"}
    orders = {each.name: each.day_first if shown.get(each.name) is None else shown[each.name] for each in features}
    return Notation({feature.name: mark for feature in features}, orders)


def read_quantities(
    frame: pd.DataFrame, features: Sequence[Scaled], notation: Notation, *, table: str, unknown: Counter[str]
) -> NDArray[np.float64]:
    """Return numbers, and dates as days since 1970, as (features, rows), with NaN in missing cells.

    `frame` has one column for each feature. `unknown` counts the unparseable cells that are read as missing.
    """
    ready = _stored_as_numbers(frame) & np.array([feature.kind == "numeric" for feature in features], dtype=bool)
    values = np.empty((len(features), len(frame)))
    values[ready] = frame.iloc[:, ready].to_numpy(np.float64).T
    for index, (_, column) in zip(np.flatnonzero(~ready), frame.iloc[:, ~ready].items(), strict=True):
        values[index] = _read(features[index], column, notation, table, unknown)
    return values


def _read(
    feature: Scaled, column: pd.Series, notation: Notation, table: str, unknown: Counter[str]
) -> NDArray[np.float64]:
    cells, dated, name = to_cells(column), feature.kind == "date", feature.name
    read = read_dates(cells, notation.day_first[name]) if dated else read_numbers(cells, notation.decimal[name])
    if read.unsure:
        raise (unsure_date if dated else unsure_number)(read.unsure, feature.name, table)
    if read.stray.any():
        if not feature.stray_is_missing:
            row = int(read.stray.argmax())
            number = (column.index.start if isinstance(column.index, pd.RangeIndex) else 0) + row + 1
            raise InputError(
                f"in {table}, row {number:,} of column {quoted(feature.name)} holds {quoted(str(cells[row]))}, "
                f"but the encoder was trained on {'dates' if dated else 'numbers'} there. "
                "Correct the cell or leave it empty."
            )
        unknown[feature.name] += int(read.stray.sum())
    return read.values


def _stored_as_numbers(frame: pd.DataFrame) -> NDArray[np.bool_]:
    return np.array([isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in frame.dtypes], dtype=bool)

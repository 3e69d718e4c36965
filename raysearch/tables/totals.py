"""Find a row of totals by its arithmetic: it holds the sums of the other rows."""

import logging
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.tables.names import fold
from raysearch.tables.values.cells import is_number, is_text, to_cells
from raysearch.tables.values.numbers import read_numbers
from raysearch.tables.values.votes import decimal_mark

logger = logging.getLogger(__name__)

_TOLERANCE = 0.005  # cells are often rounded after they were summed
_FEWEST_TERMS = 10  # with fewer, a count such as 3 is often 1 + 1 + 1 by chance
_FOOTER_ROWS = 6
_ROWS_AT_EACH_END, _MOST_COLUMNS = 1_000, 200


def without_totals(frame: pd.DataFrame, *, name: str, skip: Iterable[str] = ()) -> pd.DataFrame:
    """Return the table without its rows of totals, with a warning. Columns in `skip` are not looked at."""
    rows = totals_rows(frame, name=name, skip=skip)
    return frame.iloc[np.delete(np.arange(len(frame)), rows)] if rows else frame


def totals_rows(frame: pd.DataFrame, *, name: str, skip: Iterable[str] = ()) -> list[int]:
    """Return the positions of a row of totals, of its subtotals and of a footer under it, with a warning."""
    columns = _numeric_columns(frame, {fold(str(column)) for column in skip})
    found = [rows for values in columns if (rows := _sums_in(values))]
    if not found:
        return []
    ((sums, votes),) = Counter(found).most_common(1)
    total = sums[-1]
    at_foot = total >= len(frame) - 1 - _FOOTER_ROWS
    filled = sum(values[total] != 0 for values in columns)
    # Any one of these signs can be chance.
    if sum([votes > 1, 2 * votes >= filled, at_foot or total == 0]) < 2:
        return []
    footer = [row for row in range(total + 1, len(frame)) if at_foot and _is_left_out_of(total, row, columns)]
    extras = [(len(sums) - 1, "row{} of subtotals"), (len(footer), "row{} under it")]
    also = "".join(f", and {count:,} {words.format('s' * (count > 1))}" for count, words in extras if count)
    logger.warning("Left out row %s of %s, which holds the totals of the other rows%s.", f"{total + 1:,}", name, also)
    return [*sums, *footer]


def _numeric_columns(frame: pd.DataFrame, skip: set[str]) -> list[NDArray[np.float64]]:
    """Return the columns that could hold a total, with 0 for a cell that is no number."""
    positions = [position for position, label in enumerate(frame.columns) if fold(str(label)) not in skip]
    frame = frame.iloc[:, positions[:: len(positions) // _MOST_COLUMNS + 1]]
    is_long = len(frame) > 2 * _ROWS_AT_EACH_END
    ends = frame.take(np.r_[:_ROWS_AT_EACH_END, -_ROWS_AT_EACH_END:0]) if is_long else frame
    cells = [to_cells(column) for _, column in ends.items()]
    decimal, columns = decimal_mark(cells), []
    for position, each in enumerate(cells):
        if not (is_number(each) or is_text(each)):
            continue
        values = _finite(read_numbers(each, decimal).values)
        sizes = np.abs(values[values != 0])
        if len(sizes) <= _FEWEST_TERMS:
            continue
        if not is_long:
            columns.append(values)
        elif sizes.max() > _FEWEST_TERMS * np.median(sizes) and _is_at_an_end(values):
            # Only now is a long column worth parsing whole.
            columns.append(_finite(read_numbers(to_cells(frame.iloc[:, position]), decimal).values))
    return columns


def _finite(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(np.abs(values) < 1e290, values, 0.0)  # larger ones could overflow a sum


def _is_at_an_end(values: NDArray[np.float64]) -> bool:
    return not 0 < np.abs(values).argmax() < len(values) - 1 - _FOOTER_ROWS


def _sums_in(values: NDArray[np.float64]) -> tuple[int, ...]:
    """Return the positions of one column's subtotals and then of its total, or none if it has no total."""
    total = int(np.abs(values).argmax())
    above, others = values[:total], np.delete(values, total)
    # Among numbers of both signs, a sum is small enough for an ordinary cell to equal it.
    stands_out = abs(values[total]) > 1.5 * np.abs(others).max()
    at_foot = len(values) - 1 - total <= _FOOTER_ROWS
    if stands_out and (_close(others.sum(), values[total]) or (at_foot and _close(above.sum(), values[total]))):
        return (total,)
    if not (at_foot and _close(above.sum() / 2, values[total])):
        return ()
    subtotals, running = [], 0.0
    for row, value in enumerate(above.tolist()):
        if running and _close(running, value):
            subtotals.append(row)
            running = 0.0
        else:
            running += value
    complete = not running and 3 * len(subtotals) <= total and _close(values[subtotals].sum(), values[total])
    return (*subtotals, total) if complete else ()


def _close(found: float, stated: float) -> bool:
    return bool(abs(found - stated) <= _TOLERANCE * abs(stated))


def _is_left_out_of(total: int, row: int, columns: list[NDArray[np.float64]]) -> bool:
    """Whether a row under the totals is a note or another summary, rather than one of the rows that were summed."""
    return all(
        abs(values[:total].sum() - values[total]) <= abs(values.sum() - 2 * values[total]) or not values[row]
        for values in columns
        if _sums_in(values)[-1:] == (total,)
    )

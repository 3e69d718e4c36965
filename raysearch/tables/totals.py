"""Find rows of totals by their arithmetic: they hold the sums of other rows, or are named so and far exceed them."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysearch.tables.names import fold
from raysearch.tables.values.cells import is_number, is_text, to_cells
from raysearch.tables.values.numbers import read_numbers
from raysearch.tables.values.votes import decimal_mark

logger = logging.getLogger(__name__)

_TOLERANCE = 0.005  # cells are often rounded after they were summed
_ROUGH_TOLERANCE = 0.15  # a few of the rows that were summed may have been removed since
_TOTAL_WORD = r"((sub-?)?total[es]?|totaal|suma?|(zwischen)?summe|(ins)?gesamt|(gesamt)?ergebnis|итого|合計|合计)"
_TOTAL_LABEL = rf"^\s*(.+ )?{_TOTAL_WORD}\s*:?\s*$|^\s*{_TOTAL_WORD}( for | of | all | ?[(:])"
_FEWEST_TERMS = 10  # with fewer, a count such as 3 is often 1 + 1 + 1 by chance
_FOOTER_ROWS = 6
_ROWS_AT_EACH_END, _MOST_COLUMNS = 1_000, 200


def without_totals(frame: pd.DataFrame, *, name: str, skip: Iterable[str] = ()) -> pd.DataFrame:
    """Return the table without its rows of totals, with a warning. Columns in `skip` are not looked at."""
    rows = totals_rows(frame, name=name, skip=skip)
    return frame.iloc[np.delete(np.arange(len(frame)), rows)] if rows else frame


def totals_rows(frame: pd.DataFrame, *, name: str, skip: Iterable[str] = ()) -> list[int]:
    """Return the positions of the rows of totals and subtotals, and of a footer under them, with a warning."""
    skipped = {fold(str(column)) for column in skip}
    positions = [position for position, label in enumerate(frame.columns) if fold(str(label)) not in skipped]
    looked_at = frame.iloc[:, positions[:: len(positions) // _MOST_COLUMNS + 1]]
    summed, footer = _by_arithmetic(_numeric_columns(looked_at))
    # The first column labels the rows, even where it is an id.
    labelled = _by_label(pd.concat([frame.iloc[:, :1], looked_at], axis="columns"), looked_at)
    if not (sums := sorted({*summed, *labelled} - set(footer))):
        return []
    extras = [(len(sums) - 1, "more row{} of totals"), (len(footer), "row{} under it")]
    also = "".join(f", and {count:,} {words.format('s' * (count > 1))}" for count, words in extras if count)
    logger.warning("Left out row %s of %s, which holds the totals of other rows%s.", f"{sums[-1] + 1:,}", name, also)
    return [*sums, *footer]


def _by_arithmetic(columns: list[NDArray[np.float64]]) -> tuple[tuple[int, ...], list[int]]:
    """Return the rows that hold sums of other rows, and the footer under the last of them."""
    for tolerance, signs_needed in ((_TOLERANCE, 2), (_ROUGH_TOLERANCE, 3)):
        found = [_sums_in(values, tolerance) for values in columns]
        for sums, votes in Counter(filter(None, found)).most_common(1):
            total, n_rows = sums[-1], len(columns[0])
            at_foot = total >= n_rows - 1 - _FOOTER_ROWS
            filled = sum(values[total] != 0 for values in columns)
            # Any one of these signs can be chance.
            if sum([votes > 1, 2 * votes >= filled, at_foot or total == 0]) >= signs_needed:
                summed = [values for values, rows in zip(columns, found, strict=True) if rows == sums]
                under = range(total + 1, n_rows) if at_foot else ()
                return sums, [row for row in under if _is_left_out_of(total, row, summed)]
    return (), []


def _by_label(labels: pd.DataFrame, frame: pd.DataFrame) -> list[int]:
    """Return the rows that are called a total and far exceed the others, as sums over rows since removed would."""
    ends, labels = _end_rows(len(frame)), labels.iloc[:, [dtype.kind == "O" for dtype in labels.dtypes]]
    worded, _ = _cells_called_total(labels.take(ends))
    labelled = np.unique(_cells_called_total(labels.iloc[:, np.unique(worded)])[1]).tolist()
    if not 0 < len(labelled) <= len(frame) / 4:
        return []
    far_above = []
    for _, values in _numbers(frame.take(np.r_[labelled, np.setdiff1d(ends, labelled)])):
        own, others = (np.abs(part[part != 0]) for part in np.split(values, [len(labelled)]))
        if len(own) and len(others):
            far_above.append(np.median(own) > 2 * np.quantile(others, max(0.9, 1 - len(own) / len(others))))
    return labelled if far_above and 3 * sum(far_above) >= len(far_above) else []


def _cells_called_total(frame: pd.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the columns and the rows of the cells that call their row a total."""
    blank = pa.nulls(len(frame), pa.large_string())
    cells = [each if is_text(each := to_cells(column)) else blank for _, column in frame.items()]
    called = pc.match_substring_regex(pa.concat_arrays([blank[:0], *cells]), _TOTAL_LABEL, ignore_case=True)
    return np.divmod(pc.indices_nonzero(called).to_numpy().astype(np.int64), max(1, len(frame)))


def _numeric_columns(frame: pd.DataFrame) -> list[NDArray[np.float64]]:
    """Return the columns that could hold a total."""
    ends = frame.take(_end_rows(len(frame)))
    columns = {position: values for position, values in _numbers(ends) if np.count_nonzero(values) > _FEWEST_TERMS}
    if len(ends) == len(frame):
        return list(columns.values())
    # Few of a long table's columns are worth parsing whole.
    suspects = [position for position, values in columns.items() if _may_end_in_a_sum(values)]
    return [values for _, values in _numbers(frame.iloc[:, suspects])]


def _end_rows(n_rows: int) -> NDArray[np.int64]:
    return np.union1d(np.arange(min(n_rows, _ROWS_AT_EACH_END)), np.arange(max(0, n_rows - _ROWS_AT_EACH_END), n_rows))


def _numbers(frame: pd.DataFrame) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Yield the position and values of each column of numbers or text, with 0 for a cell that is no number."""
    cells = [to_cells(column) for _, column in frame.items()]
    decimal = decimal_mark(cells)
    for position, each in enumerate(cells):
        if is_number(each) or is_text(each):
            values = read_numbers(each, decimal).values
            yield position, np.where(np.abs(values) < 1e290, values, 0.0)  # larger ones could overflow a sum


def _may_end_in_a_sum(values: NDArray[np.float64]) -> bool:
    sizes = np.abs(values)
    usual, is_at_an_end = np.median(sizes[sizes > 0]), not 0 < sizes.argmax() < len(values) - 1 - _FOOTER_ROWS
    if sizes[-1] > _FEWEST_TERMS * usual or (is_at_an_end and sizes.max() > _FEWEST_TERMS * usual):
        return True
    return len(list(islice(_subtotals_upwards(values), 4))) == 4 and sizes[-1] > 2 * usual


def _sums_in(values: NDArray[np.float64], tolerance: float) -> tuple[int, ...]:
    """Return the positions of one column's subtotals and of its total, in order."""
    total = int(np.abs(values).argmax())
    above, others = values[:total], np.delete(values, total)
    # Among numbers of both signs, a sum is small enough for an ordinary cell to equal it.
    stands_out = abs(values[total]) > 1.5 * np.abs(others).max()
    at_foot = len(values) - 1 - total <= _FOOTER_ROWS
    if stands_out and any(_close(terms.sum(), values[total], tolerance) for terms in [others, above][: 1 + at_foot]):
        return (total,)
    if tolerance > _TOLERANCE:
        return ()
    if at_foot and _close(above.sum() / 2, values[total]) and (subtotals := _subtotals(above, 3)):
        return (*subtotals, total)
    return subtotals if len(subtotals := _subtotals(values, 4)) > 1 else ()


def _subtotals(values: NDArray[np.float64], rows_each: int) -> tuple[int, ...]:
    """Return the rows that each sum the group above, if no row is left over and there are `rows_each` to one."""
    rows = list(_subtotals_upwards(values))[::-1]
    complete = bool(rows) and _close(values[rows].sum(), values.sum() / 2)
    return tuple(rows) if complete and rows_each * len(rows) <= np.count_nonzero(values) else ()


def _subtotals_upwards(values: NDArray[np.float64]) -> Iterator[int]:
    """Yield the rows whose number is the sum of those just above it, from the last upwards."""
    rows = np.flatnonzero(values)[::-1]
    if not len(rows):
        return
    stated_in, running = int(rows[0]), 0.0
    for row in rows[1:]:
        stated, value = values[stated_in], values[row]
        if _close(running, stated) and abs(running + value - stated) >= abs(running - stated):
            yield stated_in
            stated_in, running = int(row), 0.0
        elif abs(running) > 2 * abs(stated):
            return
        else:
            running += value
    if _close(running, values[stated_in]):
        yield stated_in


def _close(found: float, stated: float, tolerance: float = _TOLERANCE) -> bool:
    return bool(abs(found - stated) <= tolerance * abs(stated))


def _is_left_out_of(total: int, row: int, summed: list[NDArray[np.float64]]) -> bool:
    """Return whether a row under the totals is a note or another summary, rather than one of the summed rows."""
    return all(
        abs(values[:total].sum() - values[total]) <= abs(values.sum() - 2 * values[total]) or not values[row]
        for values in summed
    )

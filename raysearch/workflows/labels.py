"""Gather a table's labels: those in its own target column, and those in filled-in files from `suggest`."""

import difflib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.prediction.targets import Needs, Target, Task, is_labelled, read_target
from raysearch.tables.files.reading_options import INFERRED
from raysearch.tables.names import fold, locate, quoted
from raysearch.tables.splits import RowNumbers
from raysearch.tables.values.cells import categories, to_cells
from raysearch.tables.values.numbers import read_numbers
from raysearch.tables.values.votes import decimal_mark
from raysearch.workflows.label_spellings import Source, in_one_notation, in_one_spelling
from raysearch.workflows.user_table import POSITION_COLUMNS, UserTable, read_sheet

logger = logging.getLogger(__name__)

_MARK_ROWS = 2_000


@dataclass(frozen=True)
class Labels:
    """The target's cell for each row of a table."""

    name: str
    cells: pd.Series
    filled: NDArray[np.bool_]
    decimal: str | None
    files: str  # those that hold the labels, for messages
    origins: NDArray[np.object_]  # each cell's file

    def read(self, task: Task | None, needs: Needs) -> Target:
        return read_target(
            self.cells, self.name, task=task, decimal=self.decimal, table=self.files, needs=needs, origins=self.origins
        )


def position_column(table: UserTable) -> str:
    """Return the name under which `suggest` writes each row's position: `row`, unless the table has its own."""
    taken = {fold(name) for name in table.frame.columns}
    if free := [name for name in POSITION_COLUMNS if name not in taken]:
        return free[0]
    raise InputError(f"{table.name} has columns named both {' and '.join(map(quoted, POSITION_COLUMNS))}. Rename one.")


def labels_of(table: UserTable, target: str, files: Sequence[Path], decimal: str | None, *, may_be_new: bool) -> Labels:
    """Join the files' labels to the table's own. A later file's label replaces an earlier one.

    If it `may_be_new`, the table need not have the column. A near miss is still refused, as its labels would be lost.
    """
    if may_be_new and fold(target) == position_column(table):
        raise InputError(f"{quoted(target)} is the column in which `suggest` numbers the rows. Name another --target.")
    unread = set(map(fold, table.frame.columns)) - set(map(fold, table.preprocessor.columns))
    present = fold(target) in map(fold, table.frame.columns)
    if present or not may_be_new or difflib.get_close_matches(fold(target), unread, cutoff=0.8):
        column = table.frame[table.target_column(target)]
    else:
        column = pd.Series(None, table.frame.index, "str", target)
    name, sheets = str(column.name), [read_sheet(file, INFERRED) for file in files]
    usual = decimal or table.preprocessor.decimal
    sources = [Source(table.name, column, decimal or _mark_of(table.frame) or usual)] + [
        Source(str(file), _column(sheet, file, name, "--target names"), _mark_of(sheet) or usual)
        for file, sheet in zip(files, sheets, strict=True)
    ]
    own, *written = sources = in_one_spelling(in_one_notation(sources))
    column, origins = own.cells, np.full(len(column), table.name, object)
    for file, sheet, source in zip(files, sheets, written, strict=True):
        # Whether NA is a class can show in another file, which has EU.
        pooled = pd.concat([each.cells.astype(object) for each in (source, *sources)])
        filled = np.flatnonzero(is_labelled(pooled)[: len(sheet)])
        cells, rows = source.cells.iloc[filled], _positions(sheet, filled, file, table)
        if not len(rows):
            logger.warning("%s has no labels in column %s yet.", file, quoted(name))
        column = column.astype(object)
        codes, _ = categories(to_cells(pd.concat([column.iloc[rows], cells.astype(object)])))
        before, after = np.split(codes, 2)
        if (n_labels := pd.Series(after).groupby(rows).nunique()).max() > 1:
            raise InputError(f"{file} has row {n_labels.idxmax()} more than once, with different labels. Keep one.")
        if changed := int(((before >= 0) & (before != after)).sum()):
            logger.warning("%s changes %s of the earlier labels.", file, f"{changed:,}")
        column.iloc[rows], origins[rows] = cells.to_numpy(object), source.file
    if len(table.rows) < len(column):
        column = column.mask(~np.isin(np.arange(len(column)), table.rows))
    has_label = is_labelled(column)
    holders = set(origins[has_label]) or {each.file for each in written or sources}
    named = " and ".join(dict.fromkeys(each.file for each in sources if each.file in holders))
    return Labels(name, column, has_label, own.decimal, named, origins)


def _mark_of(frame: pd.DataFrame) -> str | None:
    text: pd.DataFrame = frame.head(_MARK_ROWS).select_dtypes("str")
    return decimal_mark(to_cells(column) for _, column in text.items())


def _column(sheet: pd.DataFrame, file: Path, name: str, why: str) -> pd.Series:
    (at,) = locate([name], list(sheet.columns), table=str(file), why=f"which {why}")
    return sheet.iloc[:, at]


def _positions(sheet: pd.DataFrame, filled: RowNumbers, file: Path, table: UserTable) -> RowNumbers:
    """Return the positions in `table` of a file's `filled` rows."""
    position = position_column(table)
    cells = _column(sheet, file, position, "`suggest` wrote and --labels needs").iloc[filled]
    numbers = read_numbers(to_cells(cells), _mark_of(sheet)).values
    if not (valid := np.isin(numbers, np.arange(len(table.frame)))).all():
        cell, place = cells.iloc[int(valid.argmin())], f"in {file}, row {filled[valid.argmin()] + 1:,}"
        if pd.isna(cell) or cell == "":
            raise InputError(f"{place} has a label, but its column {quoted(position)} is empty. Fill that in too.")
        raise InputError(
            f"{place} of column {quoted(position)} holds {quoted(str(cell))}, and the rows of "
            f"{table.name} are 0 to {len(table.frame) - 1:,}. Name the table that `suggest` read."
        )
    rows = numbers.astype(np.int64)
    if len(rows) and set(map(fold, table.preprocessor.columns)) <= set(map(fold, sheet.columns)):
        copy = UserTable.of_frame(sheet, str(file), replace(table.preprocessor, notation=None), None)
        _check_same_rows(copy, filled, table, rows)
    return rows


def _check_same_rows(sheet: UserTable, filled: RowNumbers, table: UserTable, rows: RowNumbers) -> None:
    """Refuse labels whose positions point at other rows, as after sorting the table or deleting from it.

    A spreadsheet may round or reformat a few cells, so a row may be off by a quarter of the mean squared
    distance between rows.
    """
    own, copied, others = (
        each.clip(-4, 4) for each in (table.inputs(rows), sheet.inputs(filled), table.sample(500, 0))
    )
    moved = np.square(own - copied).sum(axis=1) > 0.5 * others.var(axis=0).sum() + 1e-6
    if moved.any():
        raise InputError(
            f"{int(moved.sum()):,} of the labelled rows of {sheet.name} differ from those of {table.name} at their "
            f"positions, such as row {rows[moved.argmax()]}. Name the table that `suggest` read, in its order then. "
            f"Or train on {sheet.name} itself."
        )

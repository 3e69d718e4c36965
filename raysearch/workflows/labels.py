"""Gather a table's labels: those in its own target column, and those in filled-in files from `suggest`."""

import difflib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from raysearch.errors import InputError
from raysearch.prediction.targets import is_labelled
from raysearch.tables.files.reading_options import INFERRED
from raysearch.tables.names import fold, locate, quoted
from raysearch.tables.splits import RowNumbers
from raysearch.tables.values.cells import categories, to_cells
from raysearch.workflows.user_table import POSITION_COLUMNS, UserTable, read_sheet

logger = logging.getLogger(__name__)


def position_column(table: UserTable) -> str:
    """Return the name under which `suggest` writes each row's position: `row`, unless the table has its own."""
    taken = {fold(name) for name in table.frame.columns}
    if free := [name for name in POSITION_COLUMNS if name not in taken]:
        return free[0]
    raise InputError(f"{table.name} has columns named both {' and '.join(map(quoted, POSITION_COLUMNS))}. Rename one.")


def labels_of(table: UserTable, target: str, files: Sequence[Path], *, may_be_new: bool) -> pd.Series:
    """Return the target's cell for each row. A later file's label replaces an earlier one.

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
    sheets = [read_sheet(file, INFERRED) for file in files]
    written = [
        _column(sheet, file, str(column.name), "--target names") for file, sheet in zip(files, sheets, strict=True)
    ]
    for index, file in enumerate(files):
        # Whether NA is a class can show in another file, which has EU.
        pooled = pd.concat([each.astype(object) for each in (written[index], column, *written)])
        has_label = is_labelled(pooled)[: len(written[index])]
        cells = written[index][has_label]
        rows = _positions(sheets[index][has_label], file, table)
        if not len(rows):
            logger.warning("%s has no labels in column %s yet.", file, quoted(str(column.name)))
        column = column.astype(object)
        codes, _ = categories(to_cells(pd.concat([column.iloc[rows], cells.astype(object)])))
        before, after = np.split(codes, 2)
        if (n_labels := pd.Series(after).groupby(rows).nunique()).max() > 1:
            raise InputError(f"{file} has row {n_labels.idxmax()} more than once, with different labels. Keep one.")
        if changed := int(((before >= 0) & (before != after)).sum()):
            logger.warning("%s changes %s of the earlier labels.", file, f"{changed:,}")
        column.iloc[rows] = cells.to_numpy(object)
    return column.mask(~np.isin(np.arange(len(column)), table.rows)) if len(table.rows) < len(column) else column


def _column(sheet: pd.DataFrame, file: Path, name: str, why: str) -> pd.Series:
    (at,) = locate([name], list(sheet.columns), table=str(file), why=f"which {why}")
    return sheet.iloc[:, at]


def _positions(sheet: pd.DataFrame, file: Path, table: UserTable) -> RowNumbers:
    """Return the positions in `table` of a file's rows."""
    position = position_column(table)
    cells = _column(sheet, file, position, "`suggest` wrote and --labels needs")
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    if not (valid := np.isin(numbers, np.arange(len(table.frame)))).all():
        wrong = quoted(str(cells.iloc[int(valid.argmin())]))
        raise InputError(
            f"column {quoted(position)} of {file} holds {wrong}, and the rows of "
            f"{table.name} are 0 to {len(table.frame) - 1:,}. Name the table that `suggest` read."
        )
    rows = numbers.astype(np.int64)
    if len(rows) and set(map(fold, table.preprocessor.columns)) <= set(map(fold, sheet.columns)):
        _check_same_rows(
            UserTable.of_frame(sheet, str(file), replace(table.preprocessor, notation=None), None), table, rows
        )
    return rows


def _check_same_rows(sheet: UserTable, table: UserTable, rows: RowNumbers) -> None:
    """Refuse labels whose positions point at other rows, as after sorting the table or deleting from it.

    A spreadsheet may round or reformat a few cells, so a row may be off by a quarter of the mean squared
    distance between rows.
    """
    own, copied, others = (
        each.clip(-4, 4) for each in (table.inputs(rows), sheet.inputs(np.arange(len(rows))), table.sample(500, 0))
    )
    moved = np.square(own - copied).sum(axis=1) > 0.5 * others.var(axis=0).sum() + 1e-6
    if moved.any():
        raise InputError(
            f"{int(moved.sum()):,} of the labelled rows of {sheet.name} differ from those of {table.name} at their "
            f"positions, such as row {rows[moved.argmax()]}. Name the table that `suggest` read, in its order then. "
            f"Or train on {sheet.name} itself."
        )

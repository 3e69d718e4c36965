"""Reading the column that is to be predicted, as classes or as quantities."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.prediction.folds import N_FOLDS
from raysearch.tables.cells import categories, to_cells
from raysearch.tables.column_types import Column, decide
from raysearch.tables.names import listed, quoted
from raysearch.tables.numbers import read_numbers

Task = Literal["classification", "regression"]

MIN_LABELS = 20
MAX_CLASSES = 200
# Whole numbers with more values than this are quantities, unless they count up from 0 or 1 as class codes do.
_FEW_VALUES = 20


@dataclass(frozen=True)
class Target:
    task: Task
    rows: NDArray[np.int64]  # of the table, those that can be scored
    values: NDArray[Any]  # for each of them, a class code from 0 or a quantity
    n_classes: int  # 0 in a regression
    n_empty: int
    notes: tuple[str, ...]


def read_target(column: pd.Series, name: str, *, task: Task | None, decimal: str | None, table: str) -> Target:
    cells = to_cells(column)
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    read = decide(name, cells, declared_categorical=declared, decimal=decimal, table=table)
    subject = f"column {quoted(name)} of {table}"
    _refuse_unlearnable(read, subject, task)
    if task == "classification" or (task is None and read.kind == "categorical"):
        return _classes(*categories(cells, keep_case=read.keep_case), subject, [])

    numbers = read.numbers(cells) if read.kind == "numeric" else read_numbers(cells, decimal)
    filled, n_stray = np.isfinite(numbers.values), int(numbers.stray.sum())
    notes = []
    if n_stray:
        example = quoted(str(cells[int(numbers.stray.argmax())]))
        if read.kind != "numeric":
            raise InputError(f"{subject} holds {example}, which is not a number. Leave out --task regression.")
        notes.append(f"Labels that are not numbers, such as {example}, count as empty: {n_stray:,}.")
    values, codes, counts = np.unique(numbers.values[filled], return_inverse=True, return_counts=True)
    if task is None and _look_like_classes(values, counts):
        by_row = np.full(len(cells), -1)
        by_row[filled] = codes
        if len(values) > 2:
            notes.append("Its few whole numbers are read as classes; --task regression reads them as quantities.")
        return _classes(by_row, [f"{value:.15g}" for value in values], subject, notes)
    _refuse_few(int(filled.sum()), subject)
    return Target("regression", np.flatnonzero(filled), numbers.values[filled], 0, int((~filled).sum()), tuple(notes))


def _refuse_unlearnable(read: Column, subject: str, task: Task | None) -> None:
    causes = {
        "empty": "is empty",
        "constant": "has only one value, so there is nothing to predict",
        "lists or records": "holds lists or records",
    }
    if read.reason in causes:
        raise InputError(f"{subject} {causes[read.reason]}. Name another --target.")
    if task is None and read.kind == "date":
        raise InputError(f"{subject} holds dates. Turn them into numbers, or pass --task classification.")
    if task is None and read.kind == "numeric" and read.reason:
        raise InputError(
            f"{subject} looks like an identifier: no two of its whole numbers are equal. "
            "Name another --target, or pass --task regression."
        )


def _look_like_classes(values: NDArray[np.float64], counts: NDArray[np.intp]) -> bool:
    if len(values) == 2:
        return True
    if (values % 1).any():
        return False
    if len(values) <= _FEW_VALUES:
        return bool(np.median(counts) >= N_FOLDS)
    coded = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(coded and len(values) <= MAX_CLASSES // 2 and counts.min() >= max(N_FOLDS, counts.max() / 10))


def _classes(codes: NDArray[np.int64], names: list[str], subject: str, notes: list[str]) -> Target:
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    _refuse_few(int(counts.sum()), subject)
    # Every fold must be able to score every class.
    common = counts >= N_FOLDS
    rare, n_rare_rows = [name for name, kept in zip(names, common, strict=True) if not kept], counts[~common].sum()
    if n_rare_rows > counts.sum() / 2:
        raise InputError(
            f"{subject} looks like an identifier, a measurement or free text: it has {len(names):,} values in "
            f"{counts.sum():,} rows, too few rows for each to be a class. Name another --target."
        )
    if common.sum() < 2:
        raise InputError(
            f"{subject} has only one class with at least {N_FOLDS} rows. Label more rows of {listed(rare)}."
        )
    if common.sum() > MAX_CLASSES:
        raise InputError(f"{subject} has {common.sum():,} classes, and the limit is {MAX_CLASSES}. Merge some.")
    if rare:
        notes.append(f"Classes with under {N_FOLDS} rows are left out: {listed(rare)} ({n_rare_rows:,} in all).")
    rows = np.flatnonzero((codes >= 0) & common[codes])
    _refuse_few(len(rows), subject)
    values = (np.cumsum(common) - 1)[codes[rows]]
    return Target("classification", rows, values, int(common.sum()), int((codes < 0).sum()), tuple(notes))


def _refuse_few(n_labels: int, subject: str) -> None:
    if n_labels < MIN_LABELS:
        raise InputError(f"{subject} has {n_labels} usable labels, and at least {MIN_LABELS} are needed. Label more.")

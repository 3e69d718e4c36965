"""Read the column that is to be predicted, as classes or as quantities."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.prediction.folds import N_FOLDS
from raysearch.tables.column_types import Column, decide
from raysearch.tables.names import listed, quoted
from raysearch.tables.values.cells import categories, to_cells
from raysearch.tables.values.numbers import ZERO_OR_ONE, read_numbers

Task = Literal["classification", "regression"]

Label = str | int | float | bool

MAX_CLASSES = 200
# Whole numbers with more values than this are quantities, unless they count up from 0 or 1 as class codes do.
_FEW_VALUES = 20


@dataclass(frozen=True)
class Needs:
    """The fewest labels that a command can work with."""

    in_all: int
    per_class: int


# Every fold of an evaluation must be able to score every class.
TO_EVALUATE, TO_TRAIN = Needs(20, N_FOLDS), Needs(5, 1)


class TooFewLabelsError(InputError):
    """Raised when a target has too few labels, and more of the same kind would do."""


@dataclass(frozen=True)
class Target:
    rows: NDArray[np.int64]  # of the table, those with a usable label
    values: NDArray[Any]  # for each of them, a class code from 0 or a quantity
    classes: tuple[Label, ...]  # as the table spells them; empty in a regression
    n_empty: int
    notes: tuple[str, ...]

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"


def is_labelled(column: pd.Series) -> NDArray[np.bool_]:
    """Return which cells hold anything but a blank or a mark such as N/A."""
    return categories(to_cells(column))[0] >= 0


def read_target(
    column: pd.Series,
    name: str,
    *,
    task: Task | None,
    decimal: str | None,
    table: str,
    needs: Needs = TO_EVALUATE,
    origins: NDArray[np.object_] | None = None,
) -> Target:
    """Read a column of labels. If `table` names several files, `origins` has the one that holds each cell."""

    def file_of(row: int) -> str:
        return table if origins is None else str(origins[row])

    cells = to_cells(column)
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    read = decide(name, cells, declared_categorical=declared, decimal=decimal, table=table)
    subject = f"column {quoted(name)} of {table}"
    _refuse_unlearnable(read, subject, task)
    if task == "classification" or (task is None and read.kind == "categorical"):
        if task is None and not declared and (row := _word_among_quantities(cells, decimal)) is not None:
            raise InputError(
                f"column {quoted(name)} of {file_of(row)} holds {quoted(str(cells[row]))} among quantities. "
                "Empty the cells that are not numbers, or pass --task classification."
            )
        codes, _ = categories(cells, keep_case=read.keep_case)
        return _classes(codes, _spellings(column, codes), subject, [], needs)

    numbers = read.numbers(cells) if read.kind == "numeric" else read_numbers(cells, decimal)
    filled, n_unparseable = np.isfinite(numbers.values), int(numbers.unparseable.sum())
    notes = []
    if n_unparseable:
        row = int(numbers.unparseable.argmax())
        example, file = quoted(str(cells[row])), file_of(row)
        if read.kind != "numeric":
            raise InputError(
                f"column {quoted(name)} of {file} holds {example}, which is not a number. "
                "Correct it, or leave out --task regression."
            )
        notes.append(f"Labels that are not numbers, such as {example} in {file}, count as empty: {n_unparseable:,}.")
    values, codes, counts = np.unique(numbers.values[filled], return_inverse=True, return_counts=True)
    if task is None and (_look_like_classes(values, counts) or (needs.per_class == 1 and _may_be_codes(values))):
        by_row = np.full(len(cells), -1)
        by_row[filled] = codes
        if len(values) > 2:
            notes.append("Its few whole numbers are read as classes; --task regression reads them as quantities.")
        labels = _spellings(column, by_row) if read.written_as not in ("", ZERO_OR_ONE) else as_labels(values.tolist())
        return _classes(by_row, labels, subject, notes, needs)
    _refuse_few(int(filled.sum()), subject, needs)
    if task is None and not (values % 1).any() and np.ptp(values) < MAX_CLASSES / 2:
        notes.append("Its whole numbers are read as quantities; --task classification reads them as classes.")
    return Target(np.flatnonzero(filled), numbers.values[filled], (), int((~filled).sum()), tuple(notes))


def _refuse_unlearnable(read: Column, subject: str, task: Task | None) -> None:
    causes = {"empty": "is empty", "constant": "has only one value, so there is nothing to predict"}
    if read.reason in causes:
        raise TooFewLabelsError(f"{subject} {causes[read.reason]}. Label more rows, or name another --target.")
    if read.reason == "lists or records":
        raise InputError(f"{subject} holds lists or records. Name another --target.")
    if task is None and read.kind == "date":
        raise InputError(f"{subject} holds dates. Turn them into numbers, or pass --task classification.")
    if task is None and read.kind == "numeric" and read.reason:
        raise InputError(
            f"{subject} looks like an identifier: no two of its whole numbers are equal. "
            "Name another --target, or pass --task regression."
        )


def _word_among_quantities(cells: pa.Array, decimal: str | None) -> int | None:
    """Return the first word's row, if most cells are numbers that hardly repeat. Each would become a class."""
    numbers = read_numbers(cells, decimal)
    finite, n_words = numbers.values[np.isfinite(numbers.values)], numbers.unparseable.sum()
    values = np.unique(finite)
    if 0 < n_words < len(finite) and len(values) > max(N_FOLDS, len(finite) / 2) and not _may_be_codes(values):
        return int(numbers.unparseable.argmax())
    return None


def _look_like_classes(values: NDArray[np.float64], counts: NDArray[np.intp]) -> bool:
    if len(values) == 2:
        return True
    if (values % 1).any():
        return False
    if len(values) <= _FEW_VALUES:
        return bool(np.median(counts) >= N_FOLDS)
    coded = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(coded and len(values) <= MAX_CLASSES // 2 and counts.min() >= max(N_FOLDS, counts.max() / 10))


def _may_be_codes(values: NDArray[np.float64]) -> bool:
    """Return whether these are small whole numbers with few gaps, as class codes are.

    In a handful of labels, classes hardly repeat.
    """
    if (values % 1).any() or values[0] not in (0, 1, 2):
        return False
    return bool(values[-1] <= _FEW_VALUES and len(values) >= values[-1] / 2)


def _spellings(column: pd.Series, codes: NDArray[np.int64]) -> list[Label]:
    """Return the commonest spelling of each class."""
    cells = pd.DataFrame({"code": codes, "cell": column.to_numpy(object)})[codes >= 0]
    commonest = cells.value_counts(sort=False).sort_values(ascending=False, kind="stable").index.to_frame(index=False)
    labels = as_labels(commonest.drop_duplicates("code").sort_values("code")["cell"].tolist())
    return [label.strip() if isinstance(label, str) else label for label in labels]


def as_labels(cells: list[Any]) -> list[Label]:
    """Return values of one type that JSON can hold."""
    if all(isinstance(cell, bool | np.bool_) for cell in cells):
        return [bool(cell) for cell in cells]
    if all(isinstance(cell, Real) and math.isfinite(cell) for cell in cells):
        whole = all(cell % 1 == 0 and abs(cell) < 2**63 for cell in cells)
        return [int(cell) if whole else float(cell) for cell in cells]
    return [str(cell) for cell in cells]


def _classes(codes: NDArray[np.int64], labels: list[Label], subject: str, notes: list[str], needs: Needs) -> Target:
    counts, names = np.bincount(codes[codes >= 0], minlength=len(labels)), np.array([str(each) for each in labels])
    _refuse_few(int(counts.sum()), subject, needs)
    common = counts >= needs.per_class
    rare, n_rare_rows = names[~common].tolist(), counts[~common].sum()
    if n_rare_rows > counts.sum() / 2 or len(names) > max(30, 0.8 * counts.sum()):
        raise TooFewLabelsError(
            f"{subject} looks like an identifier, a measurement or free text: it has {len(names):,} values in "
            f"{counts.sum():,} rows, too few rows for each to be a class. Label more rows, or name another --target."
        )
    if common.sum() < 2:
        raise TooFewLabelsError(
            f"{subject} has only one class with at least {needs.per_class} rows. Label more rows of {listed(rare)}."
        )
    if common.sum() > MAX_CLASSES:
        raise InputError(f"{subject} has {common.sum():,} classes, and the limit is {MAX_CLASSES}. Merge some.")
    if rare:
        notes.append(
            f"Classes with under {needs.per_class} rows are left out: {listed(rare)} ({n_rare_rows:,} in all)."
        )
    elif single := names[counts == 1].tolist():
        notes.append(f"Classes with only one label: {listed(single)}.")
    rows = np.flatnonzero((codes >= 0) & common[codes])
    _refuse_few(len(rows), subject, needs)
    classes = tuple(label for label, kept in zip(labels, common, strict=True) if kept)
    return Target(rows, (np.cumsum(common) - 1)[codes[rows]], classes, int((codes < 0).sum()), tuple(notes))


def _refuse_few(n_labels: int, subject: str, needs: Needs) -> None:
    if n_labels < needs.in_all:
        raise TooFewLabelsError(
            f"{subject} has {n_labels} usable labels, and at least {needs.in_all} are needed. Label more."
        )

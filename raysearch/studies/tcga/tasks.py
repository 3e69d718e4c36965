"""Small binary tasks drawn from one table, as in the genomics experiment of Khoeini, Peng and Ester (2024)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.tables.names import distinct_names, fold, listed, locate, quoted
from raysearch.tables.splits import RowNumbers
from raysearch.tables.values.cells import categories, to_cells

N_TASKS = 5
# The rows and genes of the paper's table.
PAPER_SHAPE = (2721, 18312)
# By whether a task is balanced: one row in this many is positive.
_ONE_IN = {True: 2, False: 4}


class TaskRows(NamedTuple):
    train: int = 100
    validation: int = 50
    test: int = 100

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = [part.strip() for part in text.split(",")]
        if len(parts) != 3 or not all(part.isdecimal() and int(part) >= _ONE_IN[False] for part in parts):
            raise InputError(
                f"--task-rows is {quoted(text)}. Give the training, validation and test rows of a task, "
                f"such as 100,50,100; each needs at least {_ONE_IN[False]}, so that a quarter can be positive."
            )
        return cls(*map(int, parts))

    def __str__(self) -> str:
        return ",".join(map(str, self))

    def counts(self, balanced: bool) -> tuple[list[int], list[int]]:
        """Return the number of negative rows in each part, and of positive ones."""
        positives = [size // _ONE_IN[balanced] for size in self]
        return [size - n for size, n in zip(self, positives, strict=True)], positives

    @property
    def needed(self) -> tuple[int, int]:
        """The negative and positive rows that serve both forms of a task."""
        return sum(self.counts(balanced=False)[0]), sum(self.counts(balanced=True)[1])


@dataclass(frozen=True, eq=False)
class Question:
    """A binary target for a task. `answers` has 1 or 0 for each row of the table, or -1 where it has neither."""

    name: str
    answers: NDArray[np.int64]


class TaskPart(NamedTuple):
    rows: RowNumbers
    labels: NDArray[np.int64]


@dataclass(frozen=True)
class BinaryTask:
    number: int  # of its question, from 1
    balanced: bool  # or else 25:75
    train: TaskPart
    validation: TaskPart
    test: TaskPart

    @property
    def parts(self) -> tuple[TaskPart, TaskPart, TaskPart]:
        return self.train, self.validation, self.test


def column_name(measure: str, balanced: bool = True, number: int | None = None) -> str:
    """Return the results column of a task's metric, or without a `number` that of the mean over tasks."""
    return f"{'' if balanced else 'imbalanced_'}{measure}{f'_task{number}' if number else ''}"


def read_questions(
    frame: pd.DataFrame, target: str, asked: Sequence[str], table: str
) -> tuple[list[Question], list[str]]:
    """Parse the tasks that were asked for. Return their targets, and the columns that those come from.

    TYPE asks for one type in `target` against the rest, and TYPE:COL for a binary column within that type.
    With nothing asked, the five largest types each stand against the rest.
    """
    target, types, names = _categories(frame, target, table, "--target")
    if len(names) > len(frame) / 2:
        raise InputError(
            f"column {quoted(target)} of {table} has {len(names):,} different values in {len(frame):,} rows, and "
            "looks like a measurement or an id. Name the column of cancer types with --target."
        )
    if not names:
        raise InputError(f"column {quoted(target)} of {table} is empty. Name another --target.")
    codes = {fold(name): code for code, name in enumerate(names)} | {name: code for code, name in enumerate(names)}
    largest = np.argsort(-np.bincount(types[types >= 0]), kind="stable")[:N_TASKS]
    questions, columns = {}, [target]
    for text in asked or [names[code] for code in largest]:
        kind, _, within = (text, "", "") if fold(text) in codes else text.partition(":")
        if (code := codes.get(kind, codes.get(fold(kind)))) is None:
            raise InputError(
                f"--task names {quoted(kind)}, which is not in column {quoted(target)}. It holds {listed(names, 10)}."
            )
        if within:
            column, question = _within_type(frame, types == code, names[code], within, table)
            columns.append(column)
        else:
            question = Question(f"{names[code]} against the rest", np.where(types < 0, -1, types == code))
        questions[question.name] = question
    return list(questions.values()), columns


def draw_tasks(questions: Sequence[Question], sizes: TaskRows, seed: int) -> tuple[RowNumbers, list[BinaryTask]]:
    """Sample the tasks' rows.

    Return all rows used, and each question's two tasks, whose row numbers are positions among those rows.

    All draw from the head of one shuffle. So tasks share rows, which leaves as many as possible for pretraining.
    """
    _require_rows(questions, sizes)
    order = np.random.default_rng([seed, 1]).permutation(len(questions[0].answers))
    by_answer = [
        [order[question.answers[order] == answer][:n] for answer, n in enumerate(sizes.needed)]
        for question in questions
    ]
    used, tasks = np.unique(np.concatenate([rows for pair in by_answer for rows in pair])), []
    for number, pair in enumerate(by_answer, 1):
        for balanced in _ONE_IN:
            negatives, positives = (
                np.split(np.searchsorted(used, rows), np.cumsum(counts))[:-1]
                for rows, counts in zip(pair, sizes.counts(balanced), strict=True)
            )
            parts = (
                TaskPart(np.concatenate(rows), np.repeat([0, 1], [len(each) for each in rows]))
                for rows in zip(negatives, positives, strict=True)
            )
            tasks.append(BinaryTask(number, balanced, *parts))
    return used, tasks


def _categories(frame: pd.DataFrame, column: str, table: str, flag: str) -> tuple[str, NDArray[np.int64], list[str]]:
    names = distinct_names(frame.columns, table)
    (position,) = locate([column], names, table=table, why=f"which {flag} names")
    return names[position], *categories(to_cells(frame.iloc[:, position]), keep_case=True)


def _within_type(
    frame: pd.DataFrame, of_type: NDArray[np.bool_], kind: str, column: str, table: str
) -> tuple[str, Question]:
    """Build the target of a binary column within one type. The rarer of the two values is the positive one."""
    column, codes, names = _categories(frame, column, table, "--task")
    answered = of_type & (codes >= 0)
    values, counts = np.unique(codes[answered], return_counts=True)
    if len(values) != 2:
        raise InputError(
            f"a task needs two values, and column {quoted(column)} has {len(values):,} in the rows of {quoted(kind)}. "
            "Recode it, leaving empty the cells that belong to neither."
        )
    positive = values[1] if counts[1] <= counts[0] else values[0]
    return column, Question(f"{column} is {names[positive]} in {kind}", np.where(answered, codes == positive, -1))


def _require_rows(questions: Sequence[Question], sizes: TaskRows) -> None:
    held = np.array([[(question.answers == answer).sum() for answer in (0, 1)] for question in questions])
    if (held >= sizes.needed).all():
        return
    worst, answer = np.unravel_index((held / sizes.needed).argmin(), held.shape)
    # In the same proportions, and in multiples of four, which halve and quarter exactly.
    step = _ONE_IN[False]
    scaled = (
        TaskRows(*(step * max(1, size * largest // max(sizes) // step) for size in sizes))
        for largest in range(min(max(sizes), len(questions[0].answers)), 0, -1)
    )
    smaller = next((each for each in scaled if (held >= each.needed).all()), None)
    raise InputError(
        f"with --task-rows {sizes}, the task {quoted(questions[worst].name)} needs {sizes.needed[answer]:,} "
        f"{'positive' if answer else 'negative'} rows, and the table has {held[worst, answer]:,}. "
        f"{f'Pass --task-rows {smaller}, or choose' if smaller else 'Choose'} other tasks with --task."
    )

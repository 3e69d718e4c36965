"""The plan for a table: which columns are used, and as what."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from raysearch.errors import InputError
from raysearch.tables.column_types import Column, as_categorical, as_numeric, decide
from raysearch.tables.features import common_categories, is_often_missing
from raysearch.tables.names import distinct_names, fold, listed, locate, quoted
from raysearch.tables.text import is_short_text
from raysearch.tables.values.cells import categories, is_text, to_cells
from raysearch.tables.values.numbers import checked_mark
from raysearch.tables.values.votes import decimal_mark

MAX_COLUMNS = 100_000
_LABEL_NAMES = {"target", "targets", "label", "labels", "class"}
IGNORED = "named in --ignore"
_MOST_REMARKS = 8
# One-hot codes suit a column until this share of its cells would have to share one input.
_MOST_POOLED = 0.25
_PERSON = (
    "first|last|full|given|family|middle|nick|user|customer|client|patient|member|employee|student|passenger|"
    "contact|owner|host|person|participant|applicant|player|author|doctor"
)
_PERSONAL = re.compile(rf"(({_PERSON})[\W_]*)+(name)?|surname|.*(address|street)[\W_]*(line)?[\W_]*\d?")
_ROW_NAME = re.compile(r"(row.?)?names?|unnamed: 0|__index_level_0__|nom|nombre|nome|naam|(.*[\W_])?id")


@dataclass(frozen=True)
class ColumnChoices:
    """The user's column options, by column name. They override what the cells suggest."""

    ids: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    use: tuple[str, ...] = ()
    decimal: str | None = None  # "." or ",", for a table whose numbers do not show it
    only: tuple[str, ...] = ()  # if any, these are used and all others but the ids are ignored


@dataclass(frozen=True)
class ColumnPlan:
    """How each column of a table is read, in the table's order."""

    columns: tuple[Column, ...]
    decimal: str | None = None
    verbatim: bool = False  # categories are taken as stored: none is merged, pooled or read as missing

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.kind not in ("id", "left out")]

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.kind == "id")

    def notes(self) -> list[str]:
        """Return a few lines for the user on the columns that were read in a way that they might not expect."""
        left_out: dict[str, list[str]] = {}
        for column in self.columns:
            if column.kind == "left out" and column.reason != IGNORED:
                left_out.setdefault(column.reason, []).append(column.name)
        lines = [f"Left out {listed(names)}: {reason}{_remedy(reason)}." for reason, names in left_out.items()]
        remarked = [column for column in self.used if column.remark]
        lines += [f"Column {quoted(column.name)} {column.remark}." for column in remarked[:_MOST_REMARKS]]
        if more := remarked[_MOST_REMARKS:]:
            lines.append(f"`raysearch inspect` has remarks on {listed([column.name for column in more])} too.")
        return lines


def plan_columns(frame: pd.DataFrame, choices: ColumnChoices, *, name: str = "the table") -> ColumnPlan:
    """Decide how to read each column of a user's table."""
    names = _checked_names(frame, name)
    if len(frame) == 0:
        raise InputError(f"{name} has column names but no rows. Check that it was saved whole.")
    flags = _flags(choices, names, name)
    cells = {
        column: to_cells(series)
        for column, (_, series) in zip(names, frame.items(), strict=True)
        if flags.get(column) not in ("--id", "--ignore")
    }
    decimal = checked_mark(choices.decimal) or decimal_mark(
        cells[column] for column in cells if flags.get(column) != "--categorical"
    )
    label_names = _LABEL_NAMES if "x" in map(fold, cells) else _LABEL_NAMES | {"y"}

    columns = []
    for column, dtype in zip(names, frame.dtypes, strict=True):
        flag = flags.get(column)
        if flag == "--id":
            decided = Column(column, "id")
        elif flag == "--ignore":
            decided = Column(column, "left out", IGNORED)
        elif flag is None and fold(column) in label_names:
            decided = Column(column, "left out", "named like a label")
        elif flag == "--categorical":
            decided = as_categorical(column, cells[column], asked_for=True)
        elif flag == "--numeric":
            decided = as_numeric(
                column, cells[column], decimal=decimal, decimal_is_option=bool(choices.decimal), table=name
            )
            if decided.reason == "empty" and decided.unparseable_rows:
                raise InputError(f"--numeric names {quoted(column)}, which holds no numbers. Remove the flag.")
        else:
            declared = isinstance(dtype, pd.CategoricalDtype)
            decided = decide(
                column,
                cells[column],
                declared_categorical=declared,
                decimal=decimal,
                decimal_is_option=bool(choices.decimal),
                others=cells.values(),
                table=name,
            )
        if column in cells and decided.kind != "left out":
            decided = _with_blanks_or_as_text(decided, cells[column], may_be_text=flag != "--categorical")
        if decided.reason and decided.kind != "left out":
            decided = replace(decided, reason="") if flag else replace(decided, kind="left out")
        columns.append(decided)
    plan = ColumnPlan(tuple(columns), decimal)
    _refuse_rows_of_words(plan, name)
    return plan


def with_numbers_parsed(frame: pd.DataFrame, plan: ColumnPlan) -> pd.DataFrame:
    """Return the table with its numeric text columns parsed, which gives a preprocessor the same inputs.

    A preprocessor reads the table several times, and numbers take half the memory of their text.
    """
    as_text = [
        column.kind == "numeric" and dtype == "str" for column, dtype in zip(plan.columns, frame.dtypes, strict=True)
    ]
    if not any(as_text):
        return frame
    columns = (
        column.numbers(to_cells(series)).values if parse else series.array
        for column, parse, (_, series) in zip(plan.columns, as_text, frame.items(), strict=True)
    )
    return pd.DataFrame(dict(enumerate(columns))).set_axis(frame.columns, axis="columns")


def plan_as_stored(frame: pd.DataFrame) -> ColumnPlan:
    """Use every column of a study's table: numeric dtypes as numbers, all others as categories."""
    names = _checked_names(frame, "the table")
    numeric = [pd.api.types.is_numeric_dtype(dtype) and not pd.api.types.is_bool_dtype(dtype) for dtype in frame.dtypes]
    columns = (Column(name, "numeric" if yes else "categorical") for name, yes in zip(names, numeric, strict=True))
    return ColumnPlan(tuple(columns), verbatim=True)


def _checked_names(frame: pd.DataFrame, table: str) -> list[str]:
    if frame.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"{table} has {frame.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Drop some, or pass --transpose if its samples are the columns."
        )
    return distinct_names(frame.columns, table)


def _flags(choices: ColumnChoices, names: list[str], table: str) -> dict[str, str]:
    given = {
        "--use": choices.use,
        "--numeric": choices.numeric,
        "--categorical": choices.categorical,
        "--ignore": choices.ignore,
        "--id": choices.ids,
    }
    compatible = [("--use", "--numeric"), ("--use", "--categorical"), ("--ignore", "--id")]
    flags: dict[str, str] = {}
    for flag, wanted in given.items():
        for position in locate([str(name) for name in wanted], names, table=table, why=f"which {flag} names"):
            column = names[position]
            earlier = flags.get(column, flag)
            if earlier != flag and (earlier, flag) not in compatible:
                raise InputError(f"column {quoted(column)} is named in both {earlier} and {flag}. Choose one.")
            flags[column] = flag
    if not choices.only:
        return flags
    only = {names[position] for position in locate(choices.only, names, table=table, why="which `only` names")}
    return {
        column: flags.get(column, "--use") if column in only or flags.get(column) == "--id" else "--ignore"
        for column in names
    }


def _with_blanks_or_as_text(column: Column, cells: pa.Array, *, may_be_text: bool) -> Column:
    """Keep a column of one value and blanks, and read one of many different short texts by its spelling."""
    if column.reason == "constant" and is_often_missing(column.missing, len(cells)):
        return replace(column, reason="")
    if column.kind != "categorical" or not may_be_text or not is_text(cells):
        return column
    codes, texts = categories(cells)
    counts = np.bincount(codes[codes >= 0])
    too_varied = column.reason in ("identifier-like", "free text")
    if not too_varied and counts[common_categories(counts)].sum() >= (1 - _MOST_POOLED) * counts.sum():
        return column
    if not is_short_text(texts):
        return column
    # People's names and addresses share words as job titles do, but they only say who a row is.
    heading = fold(column.name)
    identifies = _PERSONAL.fullmatch(heading) or (_ROW_NAME.fullmatch(heading) and len(texts) > 0.9 * counts.sum())
    reason = "identifier-like" if identifies else ""
    remark = "is short text, read by its spelling (--ignore leaves it out)"
    return replace(column, kind="text", reason=reason, remark=remark, summary=f"{len(texts):,} different texts")


def _refuse_rows_of_words(plan: ColumnPlan, table: str) -> None:
    quantities = [column for column in plan.used if column.kind in ("numeric", "date")]
    for row, count in Counter(row for column in quantities for row in column.unparseable_rows).most_common(1):
        if row == 0 and count >= max(2, len(quantities) / 2):
            names = [column.name for column in quantities if row in column.unparseable_rows]
            raise InputError(
                f"in {table}, the first row under the header holds words where other rows hold numbers "
                f"({listed(names)}). If it gives units or more names, leave only one header row, "
                "or name the row of names with --header."
            )


def _remedy(reason: str) -> str:
    if reason in ("identifier-like", "row numbers"):
        return " (--id copies a column to the embeddings, --use trains on it)"
    return "" if reason in ("empty", "constant") else " (--use trains on it)"

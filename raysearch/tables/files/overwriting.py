"""Decide whether a command may write to a path: it replaces only an earlier output, unless forced."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from raysearch.errors import InputError
from raysearch.tables.files.reading import read_table
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions
from raysearch.tables.files.writing import WRITER_KEY, check_name, escape_formulas, signature_of

Recogniser = Callable[[Path], bool]

_QUOTED_HEADER = re.compile(rb'"([^"]|"")*"(,"([^"]|"")*")*\n')
_LONGEST_HEADER = 2**24


def check_output(path: Path, *, table: Path, folder: Path, is_earlier: Recogniser, force: bool = False) -> None:
    """Refuse to write `path` if that would lose anything.

    The input `table` and the files of `folder` (a run or a model) are never replaced. Another file is replaced if it
    is empty, if `is_earlier` recognises it as an output of the same command, or with `force`.
    """
    check_name(path)
    target = path.resolve()
    if target.is_relative_to(table.resolve()) or (path.exists() and table.exists() and path.samefile(table)):
        raise InputError(f"writing {path} would change the input, {table}. Choose another name for -o.")
    if not path.exists() or path.stat().st_size == 0 or is_earlier(path):
        return
    if target.is_relative_to(folder.resolve()):
        raise InputError(f"{path} belongs to the run {folder}. Choose another name for -o.")
    if not force:
        raise InputError(
            f"{path} exists, and is not an unchanged output of this command. "
            "Choose another name for -o, or pass --force to replace it."
        )


def ends_in_columns(first: str, others: str) -> Recogniser:
    """Recognise a file of ours whose last columns are `first` and then any that match the pattern `others`."""

    def recognise(path: Path) -> bool:
        names = _columns_if_ours(path)
        return first in names and all(re.fullmatch(others, name) for name in names[names.index(first) + 1 :])

    return recognise


def copies_rows_of(frame: pd.DataFrame, position_column: str) -> Recogniser:
    """Recognise a file of ours that holds only rows of `frame`, after their positions: no cell was filled in."""

    def recognise(path: Path) -> bool:
        if _columns_if_ours(path)[:1] != [position_column]:
            return False
        try:
            as_csv = path.suffix.lower() == ".csv"
            held = read_table(path, ReadingOptions(sep=",", encoding="utf-8", header=1) if as_csv else INFERRED)
            positions, held = held.iloc[:, 0].astype(int), held.iloc[:, 1:].dropna(axis="columns", how="all")
            rows = frame.iloc[positions]
            return all(_as_text(held[name]).equals(_as_text(rows[name])) for name in held)
        except (ValueError, LookupError, TypeError, pa.ArrowException):
            return False

    return recognise


def _as_text(column: pd.Series) -> pa.ChunkedArray:
    return escape_formulas(pa.table({"cells": column})["cells"].cast(pa.large_string()))


def _columns_if_ours(path: Path) -> list[str]:
    """Return a file's column names if it is as `write_batches` left it, and none if another program saved it."""
    try:
        if path.suffix.lower() == ".csv":
            # CSV has no place for a mark. But we quote every name, which spreadsheets, pandas and Polars do not.
            with path.open("rb") as file:
                header = file.readline(_LONGEST_HEADER)
            return next(csv.reader([header.decode()])) if _QUOTED_HEADER.fullmatch(header) else []
        schema = pq.read_schema(path)
    except (OSError, UnicodeError, csv.Error, pa.ArrowException):
        return []
    signed = (schema.metadata or {}).get(WRITER_KEY) == signature_of(schema)
    # Version 0.1.0 left no mark, but other programs add metadata or make columns nullable.
    unsigned = not schema.metadata and len(schema) > 0 and not schema[-1].nullable
    return list(schema.names) if signed or unsigned else []

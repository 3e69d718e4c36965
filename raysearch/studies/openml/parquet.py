"""Reading OpenML's Parquet files into the same frame as their ARFF files give."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa


class UnreadableParquet(Exception):
    """The file is damaged, or is not the table that OpenML describes."""


def read_parquet(path: Path, columns: Mapping[str, list[str] | None], optional: Collection[str]) -> pd.DataFrame:
    """Return numeric columns as float64 and the others as categories of text.

    `columns` holds each column's levels, or None for a numeric one. The file's own types cannot be trusted, since it
    may store levels as numbers or booleans. It may lack the `optional` columns.
    """
    try:
        with path.open("rb") as file:
            frame = pd.read_parquet(file).reset_index(drop=True)
        # OpenML publishes no checksum for Parquet.
        if differing := (set(frame.columns) ^ set(columns)) - set(optional):
            raise UnreadableParquet(f"it differs from OpenML's list of columns in {min(differing)!r}")
        return pd.DataFrame({name: _typed(frame[name], columns[name]) for name in columns if name in frame})
    except (pa.ArrowException, OSError, ValueError, TypeError) as error:
        raise UnreadableParquet(f"the parser raised {type(error).__name__}") from error


def _typed(column: pd.Series, levels: list[str] | None) -> pd.Series:
    if levels is None:
        return column.astype("float64")
    spelling = {_value_of(level): level for level in levels}
    stored = column.astype("category")
    texts = {each: each if isinstance(each, str) else spelling.get(each, str(each)) for each in stored.cat.categories}
    return stored.map(texts).astype("str").astype("category")


def _value_of(level: str) -> object:
    """Return the number or boolean that a Parquet file may hold in place of this level."""
    try:
        return float(level)
    except ValueError:
        return {"true": True, "false": False}.get(level.lower(), level)

"""Tables and column options as Python callers give them."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from raysearch.errors import InputError
from raysearch.tables.columns import ColumnChoices
from raysearch.tables.files.reading import as_frame

Columns = str | int | Iterable[str | int] | None

# Two gigabytes of float64.
MAX_SPARSE_CELLS = 250_000_000


def frame_of(table: Any, *, min_rows: int, estimator: Any = None) -> pd.DataFrame:
    """Convert a pandas or Polars frame, an Arrow table, a dense or sparse 2-D array or a list of rows."""
    if hasattr(table, "columns") and (isinstance(table, pd.DataFrame) or hasattr(type(table), "__arrow_c_stream__")):
        return as_frame(table)
    if isinstance(table, str | os.PathLike):
        raise InputError(f"{table} is a path. Pass the table itself, such as pandas.read_csv gives.")
    if sparse.issparse(table):
        table = _dense(table)
    # As objects, or NumPy would turn a row of numbers and words into words.
    rows = np.array(table, dtype=object) if isinstance(table, list | tuple) else table
    array = check_array(rows, dtype=None, ensure_all_finite=False, ensure_min_samples=min_rows, estimator=estimator)
    return pd.DataFrame(array, copy=False)


def column_choices(decimal: str | None, **columns: Columns) -> ColumnChoices:
    """Build the choices from options that each name no column, one or several."""
    return ColumnChoices(decimal=decimal, **{option: _names(names) for option, names in columns.items()})


def _names(columns: Columns) -> tuple[str, ...]:
    if columns is None:
        return ()
    return (
        tuple(map(str, columns)) if isinstance(columns, Iterable) and not isinstance(columns, str) else (str(columns),)
    )


def _dense(matrix: Any) -> NDArray[Any]:
    if (cells := math.prod(matrix.shape)) > MAX_SPARSE_CELLS:
        raise InputError(
            f"the sparse matrix has {cells:,} cells with its zeros, and the limit is {MAX_SPARSE_CELLS:,}. "
            "Fit on a sample of its rows or on fewer columns, and transform it in batches."
        )
    return matrix.toarray()

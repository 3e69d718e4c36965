"""Preprocessing the parts of a split table, for `select` and for the studies."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.tables.columns import ColumnPlan
from raysearch.tables.matrix import Matrix
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.splits import Split

# Rows are held compactly if their inputs are more than this many values, and this many times the compact ones.
COMPACT_VALUES, _COMPACT_GAIN = 2**23, 3
# Hashed text takes 128 values a cell. Past all three of these, training gets a sample of the rows.
MAX_VALUES, MAX_VALUES_A_CELL, ENOUGH_ROWS = 2**26, 5, 100_000


class SplitInputs(NamedTuple):
    preprocessor: Preprocessor
    matrix: Matrix  # what pretraining sees
    test: NDArray[np.float32]


def preprocess_split(
    frame: pd.DataFrame, split: Split, name: str, columns: ColumnPlan | Preprocessor, *, bound_memory: bool = False
) -> SplitInputs:
    """Fit a preprocessor on the training rows alone, unless one is given, and apply it to each part.

    With `bound_memory`, a large matrix is held compactly, and may get only the first of the training rows.
    """
    fitted = Preprocessor.fit(frame.iloc[split.train], columns) if isinstance(columns, ColumnPlan) else columns
    reader = fitted.adapted(frame, name=name)
    n_inputs, n_compact = len(fitted.source), len(fitted.compact_starts)
    is_compact = bound_memory and len(frame) * n_inputs > COMPACT_VALUES and n_inputs >= _COMPACT_GAIN * n_compact
    width = n_compact if is_compact else n_inputs
    # A preprocessor that is given belongs to a finished run, which was trained on all rows.
    is_capped = bound_memory and fitted is not columns and width > MAX_VALUES_A_CELL * len(fitted.features)
    training = split.train[: max(ENOUGH_ROWS, MAX_VALUES // width)] if is_capped else split.train
    read = reader.compact if is_compact else reader.transform
    train, validation = (read(frame.iloc[rows], name=name) for rows in (training, split.validation))
    test = reader.transform(frame.iloc[split.test], name=name)
    return SplitInputs(fitted, Matrix(train, validation, fitted.source, fitted.numeric), test)

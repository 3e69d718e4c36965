"""Preprocessing the parts of a split table, for `select` and for the studies."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.tables.columns import ColumnPlan
from raysearch.tables.matrix import Matrix
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.splits import Split


class SplitInputs(NamedTuple):
    preprocessor: Preprocessor
    matrix: Matrix  # what pretraining sees
    test: NDArray[np.float32]


def preprocess_split(
    frame: pd.DataFrame, split: Split, name: str, columns: ColumnPlan | Preprocessor, *, max_values: int | None = None
) -> SplitInputs:
    """Fit a preprocessor on the training rows alone, unless one is given, and apply it to each part.

    Past `max_values` inputs in all, the matrix gets only the first training and validation rows, in proportion.
    """
    fitted = Preprocessor.fit(frame.iloc[split.train], columns) if isinstance(columns, ColumnPlan) else columns
    parts = [split.train, split.validation]
    if max_values and (excess := sum(map(len, parts)) * len(fitted.source) / max_values) > 1:
        parts = [rows[: max(2, int(len(rows) / excess))] for rows in parts]
    reader = fitted.adapted(frame, name=name)
    train, validation, test = (reader.transform(frame.iloc[rows], name=name) for rows in (*parts, split.test))
    return SplitInputs(fitted, Matrix(train, validation, fitted.source, fitted.numeric), test)

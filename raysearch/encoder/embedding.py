"""A saved encoder applied to a table in memory, as the estimator and the MLflow model do."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.encoder.saved import SavedEncoder
from raysearch.tables.names import check_unnamed_width
from raysearch.tables.preprocessing import Preprocessor

_TABLE = "the table"


def output_names(encoder: SavedEncoder) -> list[str]:
    return [f"z{index}" for index in range(encoder.width)]


def embed_frame(encoder: SavedEncoder, frame: pd.DataFrame) -> NDArray[np.float32]:
    """Return the (rows, width) embedding of a table."""
    embedding, done = np.empty((len(frame), encoder.width), np.float32), 0
    for matrix in preprocessed_steps(encoder.preprocessor, frame, encoder.width):
        embedding[done : done + len(matrix)] = encoder.embed(matrix)
        done += len(matrix)
    return embedding


def preprocessed_steps(preprocessor: Preprocessor, frame: pd.DataFrame, width: int) -> Iterator[NDArray[np.float32]]:
    """Yield a table's inputs in pieces, then give one warning for all that is unlike the training table."""
    check_unnamed_width(list(frame.columns), preprocessor.unnamed_columns, _TABLE)
    preprocessor, drift = preprocessor.adapted(frame, name=_TABLE), preprocessor.new_drift()
    yield from preprocessor.in_steps(frame, width=width, name=_TABLE, drift=drift)
    assert preprocessor.notation is not None
    if messages := [*preprocessor.notation.warnings, *drift.check(_TABLE)]:
        warnings.warn(" ".join(messages), stacklevel=5)  # past the library's wrapper

"""A saved encoder applied to a table in memory, as the estimator and the MLflow model do."""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.runs.encoder import SavedEncoder
from raysearch.tables.names import check_unnamed_width


def output_names(encoder: SavedEncoder) -> list[str]:
    return [f"z{index}" for index in range(encoder.width)]


def embed_frame(encoder: SavedEncoder, frame: pd.DataFrame) -> NDArray[np.float32]:
    """Return (rows, width), with one warning for all that is unlike the training table."""
    check_unnamed_width(list(frame.columns), encoder.preprocessor.unnamed_columns, "the table")
    preprocessor = encoder.preprocessor.adapted(frame)
    drift = preprocessor.new_drift()
    embedding, done = np.empty((len(frame), encoder.width), np.float32), 0
    for matrix in preprocessor.in_steps(frame, width=encoder.width, name="the table", drift=drift):
        embedding[done : done + len(matrix)] = encoder.embed(matrix)
        done += len(matrix)
    assert preprocessor.notation is not None
    if messages := [*preprocessor.notation.warnings, *drift.check("the table")]:
        warnings.warn(" ".join(messages), stacklevel=4)  # past the library's wrapper
    return embedding

"""Stream a file through a preprocessor, with the same result as if it were read whole."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from raysearch.tables.features import Scaled
from raysearch.tables.files.reading import read_batches, to_frame
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions
from raysearch.tables.names import check_unnamed_width, locate
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.values.notation import Notation, Survey

logger = logging.getLogger(__name__)

Steps = Iterator[tuple[pa.Table, NDArray[np.float32]]]  # the id columns and the inputs of some rows


class _NotationChangedError(Exception):
    """Later rows showed that the first ones were read in the wrong notation."""

    def __init__(self, notation: Notation) -> None:
        self.notation = notation


def stream_table[Result](
    preprocessor: Preprocessor,
    table: Path,
    consume: Callable[[Steps], Result],
    *,
    width: int,
    reading: ReadingOptions = INFERRED,
    decimal: str | None = None,
) -> Result:
    """Pass a file's rows to `consume`, in steps small enough to be mapped to `width` outputs, and log any warnings.

    The first batch nearly always shows the notation of the whole file, so the file is read once. If later rows
    overturn it, or the table is refused, the steps end in an exception, and `consume` must keep nothing. In the first
    case it is then called again.
    """
    try:
        return consume(_steps(preprocessor, table, width, reading, decimal, None))
    except _NotationChangedError as changed:
        notation = changed.notation
    return consume(_steps(preprocessor, table, width, reading, decimal, notation))


def _steps(
    preprocessor: Preprocessor,
    table: Path,
    width: int,
    reading: ReadingOptions,
    decimal: str | None,
    decided: Notation | None,
) -> Steps:
    name, done = str(table), 0
    is_scaled = [isinstance(feature, Scaled) for feature in preprocessor.features]
    scaled = [feature for feature in preprocessor.features if isinstance(feature, Scaled)]
    survey = Survey(scaled, preprocessor.decimal, decimal, name)
    drift = preprocessor.new_drift()
    reader = replace(preprocessor, notation=decided)
    for batch in read_batches(table, reading):
        check_unnamed_width(batch.column_names, preprocessor.unnamed_columns, name)
        columns = locate(preprocessor.columns, batch.column_names, table=name, why="which the encoder was trained on")
        ids = batch.select(locate(preprocessor.ids, batch.column_names, table=name, why="which was named in --id"))
        frame = to_frame(batch.select(columns)).set_axis(pd.RangeIndex(done, done + len(batch)))
        if decided is None:
            survey.add(frame.iloc[:, is_scaled])
        if reader.notation is None:
            reader = replace(reader, notation=survey.decide(final=False))
        for matrix in reader.in_steps(frame, width=width, name=name, drift=drift):
            yield ids[: len(matrix)], matrix
            ids = ids[len(matrix) :]
        done += len(batch)
    if decided is None:
        decided = survey.decide()
        if reader.notation and not survey.reads_alike(reader.notation, decided):
            raise _NotationChangedError(decided)
    for warning in [*decided.warnings, *drift.check(name)]:
        logger.warning("%s", warning)

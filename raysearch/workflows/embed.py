"""Embed every row of a table with a run's saved encoder."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.runs.embedding import output_names
from raysearch.runs.encoder import SavedEncoder
from raysearch.tables.names import check_unnamed_width, listed, locate
from raysearch.tables.overwriting import check_output, ends_in_columns
from raysearch.tables.preprocessing import describe_unknown
from raysearch.tables.reading import is_untyped, read_batches, to_frame
from raysearch.tables.reading_options import INFERRED, ReadingOptions
from raysearch.tables.writing import write_batches

logger = logging.getLogger(__name__)

_CACHED_ROWS = 512


def embed(
    run: Path,
    table: Path,
    output: Path,
    *,
    decimal: str | None = None,
    reading: ReadingOptions = INFERRED,
    force: bool = False,
) -> int:
    """Write the id columns and z0, z1, ... for each row, and return how many rows there were."""
    check_output(output, table=table, folder=run, is_earlier=ends_in_columns("z0", r"z\d+"), force=force)
    encoder = SavedEncoder.load(run)
    unknown: Counter[str] = Counter()
    untyped = encoder.preprocessor.ids if is_untyped(table) else ()
    rows = write_batches(_embedded(encoder, table, reading, decimal, unknown), output, untyped=untyped)
    if unknown:
        logger.warning("%s", describe_unknown(unknown, str(table)))
    return rows


def _embedded(
    encoder: SavedEncoder, table: Path, reading: ReadingOptions, decimal: str | None, unknown: Counter[str]
) -> Iterator[pa.Table]:
    preprocessor, name = encoder.preprocessor, str(table)
    ids, outputs = list(preprocessor.ids), output_names(encoder)
    if clashing := sorted(set(ids) & set(outputs)):
        raise InputError(
            f"id column {listed(clashing)} has the name of an embedding column. Rename it and select again."
        )
    # Parquet writes a column that cannot hold nulls in half the time.
    fields = [pa.field(output, pa.float32(), nullable=False) for output in outputs]
    done = 0
    for batch in read_batches(table, reading):
        check_unnamed_width(batch.column_names, preprocessor.unnamed_columns, name)
        columns = locate(preprocessor.columns, batch.column_names, table=name, why="which the encoder was trained on")
        carried = batch.select(locate(ids, batch.column_names, table=name, why="which was named in --id"))
        frame = to_frame(batch.select(columns)).set_axis(pd.RangeIndex(done, done + len(batch)))
        preprocessor = preprocessor.adapted(frame, name=name, decimal=decimal)
        schema = pa.schema([*zip(ids, carried.schema.types, strict=True), *fields])
        for matrix in preprocessor.in_steps(frame, width=encoder.width, name=name, unknown=unknown):
            yield pa.table([*carried[: len(matrix)].columns, *_by_column(encoder, matrix)], schema=schema)
            carried = carried[len(matrix) :]
        done += len(batch)


def _by_column(encoder: SavedEncoder, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """The embedding as (width, rows). Each few rows are transposed while the processor's cache still has them."""
    columns = np.empty((encoder.width, len(matrix)), np.float32)
    for first in range(0, len(matrix), _CACHED_ROWS):
        columns[:, first : first + _CACHED_ROWS] = encoder.embed(matrix[first : first + _CACHED_ROWS]).T
    return columns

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
from raysearch.tables.names import listed, locate
from raysearch.tables.preprocessing import describe_unknown
from raysearch.tables.reading import read_batches, to_frame
from raysearch.tables.writing import check_output, write_batches

logger = logging.getLogger(__name__)

_CACHED_ROWS = 512


def embed(run: Path, table: Path, output: Path, *, decimal: str | None = None) -> int:
    """Write the id columns and z0, z1, ... for each row, and return how many rows there were."""
    check_output(output)
    _refuse_overwriting(run, table, output)
    encoder = SavedEncoder.load(run)
    unknown: Counter[str] = Counter()
    rows = write_batches(_embedded(encoder, table, decimal, unknown), output)
    if unknown:
        logger.warning("%s", describe_unknown(unknown, str(table)))
    return rows


def _embedded(encoder: SavedEncoder, table: Path, decimal: str | None, unknown: Counter[str]) -> Iterator[pa.Table]:
    preprocessor, name = encoder.preprocessor, str(table)
    ids, outputs = list(preprocessor.ids), output_names(encoder)
    if clashing := sorted(set(ids) & set(outputs)):
        raise InputError(
            f"id column {listed(clashing)} has the name of an embedding column. Rename it and select again."
        )
    # Parquet writes a column that cannot hold nulls in half the time.
    fields = [pa.field(output, pa.float32(), nullable=False) for output in outputs]
    done = 0
    for batch in read_batches(table):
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


def _refuse_overwriting(run: Path, table: Path, output: Path) -> None:
    target = output.resolve()
    if target.is_relative_to(table.resolve()) or (output.exists() and table.exists() and output.samefile(table)):
        raise InputError(f"writing {output} would change the input, {table}. Choose another name for -o.")
    if target.is_relative_to(run.resolve()) and target.exists() and not _holds_embeddings(target):
        raise InputError(f"{output} belongs to the run {run}. Choose another name for -o.")


def _holds_embeddings(path: Path) -> bool:
    """An earlier result of this command, which may be replaced wherever it lies."""
    try:
        return "z0" in next(read_batches(path, cells=1)).column_names
    except InputError:
        return False

"""Embed every row of a table with a run's saved encoder."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from raysearch.encoder.embedding import output_names
from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.pretraining.acceleration import use_one_core
from raysearch.tables.files.overwriting import check_output, ends_in_columns
from raysearch.tables.files.reading import is_untyped
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions
from raysearch.tables.files.writing import write_batches
from raysearch.tables.names import listed
from raysearch.tables.streaming import Steps, stream_table
from raysearch.workflows.candidates import load_encoder

# Not a power of two, or the columns of a piece would compete for the same lines of the cache.
_PIECE_ROWS = 15 * 512
# Each holds a piece of the table in memory, and one thread cannot read and write for more.
_MAX_THREADS = 8


def embed(
    run: Path,
    table: Path,
    output: Path,
    *,
    candidate: str | None = None,
    decimal: str | None = None,
    reading: ReadingOptions = INFERRED,
    force: bool = False,
) -> int:
    """Write the id columns and z0, z1, ... for each row, and return how many rows there were."""
    check_output(output, table=table, folder=run, is_earlier=ends_in_columns("z0", r"z\d+"), force=force)
    encoder = load_encoder(run, candidate)
    untyped = encoder.preprocessor.ids if is_untyped(table) else ()

    def write(steps: Steps) -> int:
        return write_batches(_embedded(encoder, steps), output, untyped=untyped)

    return stream_table(encoder.preprocessor, table, write, width=encoder.width, reading=reading, decimal=decimal)


def _embedded(encoder: SavedEncoder, steps: Steps) -> Iterator[pa.Table]:
    ids, outputs = list(encoder.preprocessor.ids), output_names(encoder)
    if clashing := sorted(set(ids) & set(outputs)):
        raise InputError(
            f"id column {listed(clashing)} has the name of an embedding column. Rename it and select again."
        )
    # Parquet writes a column that cannot hold nulls in half the time.
    fields = [pa.field(output, pa.float32(), nullable=False) for output in outputs]

    def table_of(carried: pa.Table, matrix: NDArray[np.float32]) -> pa.Table:
        schema = pa.schema([*zip(ids, carried.schema.types, strict=True), *fields])
        return pa.table([*carried.columns, *encoder.embed(matrix, "F").T], schema=schema)

    # Each thread embeds a piece on one core, while this one reads the next pieces and writes the finished ones.
    n_threads = min(torch.get_num_threads(), _MAX_THREADS)
    pending: deque[Future[pa.Table]] = deque()
    with ThreadPoolExecutor(n_threads, "embed", use_one_core) as threads:
        for carried, matrix in steps:
            # A table without rows still has a schema to write.
            for first in range(0, max(1, len(matrix)), _PIECE_ROWS):
                some = slice(first, first + _PIECE_ROWS)
                pending.append(threads.submit(table_of, carried[some], matrix[some]))
                while len(pending) > n_threads + 1:
                    yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

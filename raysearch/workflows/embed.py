"""Embed every row of a table with a run's saved encoder."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from raysearch.encoder.embedding import output_names
from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.tables.files.overwriting import check_output, ends_in_columns
from raysearch.tables.files.reading import is_untyped
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions
from raysearch.tables.files.writing import write_batches
from raysearch.tables.names import listed
from raysearch.tables.streaming import Steps, stream_table
from raysearch.workflows.candidates import load_encoder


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
    for carried, matrix in steps:
        schema = pa.schema([*zip(ids, carried.schema.types, strict=True), *fields])
        yield pa.table([*carried.columns, *encoder.embed(matrix, "F").T], schema=schema)

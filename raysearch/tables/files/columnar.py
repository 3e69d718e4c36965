"""Read Parquet and Feather files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from raysearch.errors import InputError
from raysearch.tables.files.grid import batch_rows
from raysearch.tables.files.pandas_types import reading_pandas_types, with_intervals
from raysearch.tables.names import distinct_names, quoted


def declared_categorical(schema: pa.Schema) -> set[str]:
    """Return the columns that pandas stored as categorical. Parquet itself keeps that only for text."""
    described = (schema.pandas_metadata or {}).get("columns", [])
    return {column["name"] for column in described if column["pandas_type"] == "categorical"}


def columnar_batches(path: Path, form: str, cells: int) -> Iterator[pa.Table]:
    with reading_pandas_types():
        yield from _batches(path, form, cells)


def _batches(path: Path, form: str, cells: int) -> Iterator[pa.Table]:
    try:
        if form == "parquet" and not path.is_dir():
            # Unbuffered, a row group is read whole, and one may hold the whole table.
            with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**12) as file:
                schema = file.schema_arrow
                yield from _named(file.iter_batches(batch_rows(len(schema), cells)), schema, path)
            return
        import pyarrow.dataset as ds

        dataset = ds.dataset(path.resolve(), format=form, partitioning="hive")
        if not dataset.files:
            raise InputError(f"{path} is a folder without Parquet files. Name the table's file.")
        # By default the first file's columns would hide those that only later files have.
        schemas = [dataset.schema, *(part.physical_schema for part in dataset.get_fragments())]
        distinct_names(dataset.schema.names, str(path))
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        rows = batch_rows(len(schema), cells)
        batches = dataset.replace_schema(schema).to_batches(batch_size=rows, batch_readahead=1, fragment_readahead=1)
        yield from _named(batches, schema, path)
    except pa.ArrowException as error:
        remedy = "A folder must hold only the parts of one table." if path.is_dir() else "Save it again."
        raise InputError(f"{path} cannot be read as {form.title()} ({error}). {remedy}") from error


def _named(batches: Iterator[pa.RecordBatch], schema: pa.Schema, path: Path) -> Iterator[pa.Table]:
    names = distinct_names(schema.names, str(path))
    # A column without any value has Arrow's null type, of which pandas cannot make categories.
    untyped = {field.name for field in schema if pa.types.is_null(field.type)}
    empty, categorical = True, declared_categorical(schema) - untyped
    for batch in batches:
        empty = False
        columns = zip(schema.names, map(with_intervals, batch.columns, schema), strict=True)
        arrays = [each.dictionary_encode() if name in categorical else each for name, each in columns]
        yield pa.table(arrays, names, metadata=schema.metadata)
    if empty:
        yield schema.empty_table().rename_columns(names)


def transposed(table: pa.Table, path: Path) -> pa.Table:
    """Make a column of each row, named by the stored pandas index or else by the first column."""
    index = [name for name in (table.schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]
    key = (index or table.column_names)[0]
    labels, values = table[key], table.drop_columns([key])
    if pa.types.is_floating(labels.type) or not values.num_columns:
        raise InputError(f"--transpose needs names in column {quoted(key)} of {path}, and values beside it.")
    types = set(values.schema.types)
    numbers = all(pa.types.is_integer(each) or pa.types.is_floating(each) for each in types)
    common = types.pop() if len(types) == 1 else pa.float64() if numbers else pa.large_string()
    try:
        cells = pa.concat_arrays([column.cast(common, safe=False).combine_chunks() for column in values.columns])
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be transposed ({error}). Drop its columns of lists or records.") from error
    rows = values.num_columns
    cells = cells.take(np.arange(len(cells)).reshape(rows, len(table)).T.ravel())
    columns = [pa.array(values.column_names, pa.large_string())]
    columns += [cells.slice(position * rows, rows) for position in range(len(table))]
    corner = "Unnamed: 0" if key.startswith("__index_level_") else key
    return pa.table(columns, names=distinct_names([corner, *labels.to_pylist()], str(path)))

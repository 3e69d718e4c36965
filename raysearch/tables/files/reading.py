"""Read tables from files. Text formats give text columns: what a column holds is decided in `columns.py`."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from raysearch.errors import InputError
from raysearch.tables.files.columnar import columnar_batches, transposed
from raysearch.tables.files.formats import Format, format_of
from raysearch.tables.files.grid import grid_batches, in_batches
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions

BATCH_CELLS = 2_000_000
_OPTIONS_OF: dict[Format, set[str]] = {
    "text": {"sep", "encoding", "header", "transpose"},
    "spreadsheet": {"sheet", "header", "transpose"},
    "parquet": {"transpose"},
    "feather": {"transpose"},
}


def read_table(path: Path, options: ReadingOptions = INFERRED) -> pd.DataFrame:
    """Read a whole table: CSV or TSV (also compressed), Parquet (a file or a folder), Feather or a spreadsheet."""
    # A batch has a cost for each column. Only the rows of a grid take more memory than what is kept of them.
    cells = BATCH_CELLS if is_untyped(path) and not options.transpose else 50 * BATCH_CELLS
    frame = to_frame(pa.concat_tables(read_batches(path, options, cells=cells)))
    pa.default_memory_pool().release_unused()
    return frame


def read_batches(path: Path, options: ReadingOptions = INFERRED, *, cells: int = BATCH_CELLS) -> Iterator[pa.Table]:
    """Yield the table in order, about `cells` at a time. A table without rows gives one empty batch."""
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        form = format_of(path)
        if idle := sorted(options.given().keys() - _OPTIONS_OF[form]):
            raise InputError(f"--{idle[0]} does not apply to {path}, which is a {form} file. Leave it out.")
        if form == "text":
            from raysearch.tables.files.delimited import delimited_grid

            with delimited_grid(path, options) as grid:
                yield from grid_batches(grid, options, cells=cells)
        elif form == "spreadsheet":
            from raysearch.tables.files.sheets import sheet_grid

            yield from grid_batches(sheet_grid(path, options.sheet), options, cells=cells)
        elif options.transpose:
            yield from in_batches(transposed(pa.concat_tables(columnar_batches(path, form, cells)), path), cells)
        else:
            yield from columnar_batches(path, form, cells)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror or error}). Check the file.") from error


def is_untyped(path: Path) -> bool:
    """Return whether every column of this file is read as text, because the format stores no column types."""
    return format_of(path) in ("text", "spreadsheet")


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert to pandas. A stored pandas index becomes a column like any other."""
    try:
        return table.to_pandas(
            ignore_metadata=True, integer_object_nulls=True, date_as_object=False, types_mapper=_nested_stays_arrow
        )
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise InputError(f"the table holds a column that cannot be read ({error}). Drop or convert it.") from error


def as_frame(table: object) -> pd.DataFrame:
    """Return a pandas frame as it is, and convert any other that has the Arrow stream interface, such as Polars'."""
    return table if isinstance(table, pd.DataFrame) else to_frame(pa.table(table))


def _nested_stays_arrow(kind: pa.DataType) -> pd.ArrowDtype | None:
    # Making Python objects of lists and records is slow, and fails on values such as the year 52951.
    return pd.ArrowDtype(kind) if pa.types.is_nested(kind) else None

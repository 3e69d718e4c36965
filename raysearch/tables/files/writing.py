"""Write tables to files, a batch at a time."""

import hashlib
import itertools
import logging
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from raysearch.errors import InputError
from raysearch.tables.names import listed

logger = logging.getLogger(__name__)

SUFFIXES = (".parquet", ".csv")
_SIGNED_NUMBER_OR_DASH = r"^([-+][$€£]?[\d.,]*\d([eE][-+]?\d+)?( ?[%€])?|-inf|--?)$"
WRITER_KEY = b"raysearch"


def check_name(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it, such as {path / 'output.parquet'}.")
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} does not say which format to write. End its name in {' or '.join(SUFFIXES)}.")


def write_batches(batches: Iterator[pa.Table], path: Path, *, untyped: Collection[str] = ()) -> int:
    """Write one or more batches and count their rows. The file appears whole, or is left as it was.

    Parquet gets each text column in `untyped` as int64 if all its cells are whole numbers that it spells alike.
    """
    check_name(path)
    batches = itertools.chain([next(batches)], batches)  # an unreadable input fails before any folder is made
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", suffix=".partial", dir=path.parent) as scratch:
            partial = Path(scratch, "table")
            if path.suffix.lower() == ".csv":
                rows = _write_csv(batches, partial, path)
            else:
                rows = _write_parquet(batches, partial, set(untyped))
            partial.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror or error}). Choose another place.") from error
    return rows


def signature_of(schema: pa.Schema) -> bytes:
    """Return the mark of a Parquet file of ours. It covers the names, since a mark outlives an added column."""
    return hashlib.sha256("\0".join(schema.names).encode()).hexdigest()[:16].encode()


def _write_parquet(batches: Iterator[pa.Table], path: Path, untyped: set[str]) -> int:
    first, rows = next(batches), 0
    whole = {name for name in untyped if len(first) and _are_whole_numbers(first[name])}
    fields = [field.with_type(pa.int64()) if field.name in whole else field for field in first.schema]
    schema = pa.schema(fields, {**(first.schema.metadata or {}), WRITER_KEY: signature_of(first.schema)})
    # Compressing embeddings takes about as long as computing them, and saves a third at best.
    plain = {"use_dictionary": False, "compression": "none", "write_statistics": False}
    with path.open("wb") as file, pq.ParquetWriter(file, schema, **plain) as writer:
        for batch in itertools.chain([first], batches):
            if text := {name for name in whole if not _are_whole_numbers(batch[name])}:
                break
            writer.write_table(_with_types(batch, schema, whole))
            rows += len(batch)
        else:
            return rows
    # A later batch showed that a column is text after all. The numbers written so far give back their exact text.
    with pq.ParquetFile(path.replace(path.with_suffix(f".{len(whole)}")), pre_buffer=False) as written:
        groups = map(written.read_row_group, range(written.num_row_groups))
        earlier = (_with_types(group, first.schema, whole) for group in groups)
        return _write_parquet(itertools.chain(earlier, [batch], batches), path, whole - text)


def _with_types(table: pa.Table, schema: pa.Schema, names: set[str]) -> pa.Table:
    for name in names:
        field = schema.field(name)
        table = table.set_column(schema.get_field_index(name), field, table[name].cast(field.type))
    return table


def _are_whole_numbers(text: pa.ChunkedArray) -> bool:
    """Return whether int64 holds every cell and spells it the same, so that 007 and +7 stay text."""
    try:
        return bool(text.cast(pa.int64()).cast(text.type).equals(text))
    except pa.ArrowInvalid:
        return False


def _write_csv(batches: Iterator[pa.Table], partial: Path, path: Path) -> int:
    changed: Counter[str] = Counter()
    safe = (_without_formulas(batch, changed) for batch in batches)
    first, rows = next(safe), 0
    with partial.open("wb") as file, pyarrow.csv.CSVWriter(file, first.schema) as writer:
        for batch in itertools.chain([first], safe):
            writer.write_table(batch)
            rows += len(batch)
    if changed := +changed:
        logger.warning(
            "In %s, %s of %s got a leading apostrophe, so that no spreadsheet runs them as formulas. "
            "They no longer match the table's own; a .parquet file keeps them unchanged.",
            path,
            f"{changed.total():,} cell{'s' * (changed.total() > 1)}",
            listed(list(changed)),
        )
    return rows


def _without_formulas(table: pa.Table, changed: Counter[str]) -> pa.Table:
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            columns.append(column)
            continue
        try:
            text = column.cast(pa.large_string())
        except pa.ArrowException as error:
            raise InputError(f"column {name!r} holds {column.type}, which CSV cannot store. Write .parquet.") from error
        columns.append(escape_formulas(text))
        changed[name] += pc.sum(pc.not_equal(columns[-1], text), min_count=0).as_py()
    return pa.table(columns, names=escape_formulas(pa.array(table.column_names)).to_pylist())


def escape_formulas(text: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would otherwise run."""
    number = pc.match_substring_regex(text, _SIGNED_NUMBER_OR_DASH)
    return pc.if_else(number, text, pc.replace_substring_regex(text, r"(?s)^(\s*[-=+@].*|[\t\r].*)$", r"'\1"))

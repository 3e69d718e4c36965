"""Read the periods, intervals and bins that pandas stores in Parquet and Feather files."""

import contextlib
import json
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa


@contextlib.contextmanager
def reading_pandas_types() -> Iterator[None]:
    """Have Arrow know periods, which it would read as integers, and leave intervals to `with_intervals`.

    pandas' own reader of intervals fails on a Feather file that holds a column made by `pd.cut`.
    """
    interval = pa.array(pd.arrays.IntervalArray.from_breaks([0, 1])).type  # this registers both types
    with contextlib.suppress(KeyError):
        pa.unregister_extension_type(interval.extension_name)
    try:
        yield
    finally:
        with contextlib.suppress(KeyError):
            pa.register_extension_type(interval)


def with_intervals(cells: pa.Array, field: pa.Field) -> pa.Array:
    """Spell a column of intervals as pandas does, such as (0, 1]. Return any other column as it is."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") != b"pandas.interval":
        return cells
    closed = json.loads(metadata[b"ARROW:extension:metadata"])["closed"]
    ends = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    left, right = (end.to_pandas() for end in ends.flatten())
    intervals = pd.IntervalIndex.from_arrays(left, right, closed=closed)
    return pa.array(intervals.astype(object).map(str, na_action="ignore"), pa.large_string(), from_pandas=True)

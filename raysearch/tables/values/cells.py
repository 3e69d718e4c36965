"""One column's cells in a common form, whichever file or frame they came from."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysearch.tables.names import fold, tidy

_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
MISSING = frozenset({"", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "nat", "null", "\\n", "?"} | _SPREADSHEET_ERRORS)
# Among categories these can be real answers.
MISSING_QUANTITY = MISSING | {"none", "nil", "missing", "unknown", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}

# Endings that programs and typists add without changing the meaning: 1.0, a date's midnight, a full stop.
_IDLE_ENDING = re.compile(r"(-?\d+)[.,]0|(\d{4}-\d\d-\d\d) 00:00:00(?:\.0+)?|(.*[^\W\d])\.")
# Beside answers such as YES and NO, or OK and NG, NA means that there is no answer.
_TWO_LETTER_CODE = re.compile(r"(?!NO|JA|SI|OK|KO|NG)[A-Z]{2}")
_PLAIN_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def to_cells(column: pd.Series) -> pa.Array:
    """Convert a column to numbers, timestamps, durations or text. Nested values keep their type if they share one."""
    if isinstance(column.dtype, np.dtype) and column.dtype in _PLAIN_FLOATS:
        return pa.array(column.to_numpy(), from_pandas=True)  # Arrow's questions to a Series add up in a wide table
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    try:
        cells = pa.array(column.array if column.dtype == "str" else column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _spelled(column)  # objects of several types
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if isinstance(cells, pa.ExtensionArray):  # periods, intervals, UUIDs
        return _spelled(cells.to_pandas() if isinstance(column.dtype, pd.ArrowDtype) else column)
    if pa.types.is_float16(cells.type):
        return cells.cast(pa.float32())
    if is_number(cells) or is_time(cells) or is_text(cells):
        return cells
    if pa.types.is_duration(cells.type) or pa.types.is_nested(cells.type):
        return cells
    try:
        return cells.cast(pa.large_string())
    except pa.ArrowException:
        return _spelled(column)


def _spelled(column: pd.Series) -> pa.Array:
    return pa.array(column.astype(object).map(str, na_action="ignore"), pa.large_string(), from_pandas=True)


def is_number(cells: pa.Array) -> bool:
    return bool(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type))


def is_time(cells: pa.Array) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_large_string(cells.type))


def in_seconds(durations: pa.Array) -> pa.Array:
    return pa.array(durations.to_pandas().dt.total_seconds(), from_pandas=True)


def sample_of(cells: pa.Array, size: int) -> list[str]:
    """Return up to `size` distinct cells from all over the column, folded, and without missing ones."""
    filled = cells.drop_null()
    if len(filled) > 2000:
        filled = filled.take(np.linspace(0, len(filled) - 1, 2000, dtype=np.int64))
    spellings = distinct(filled)[1]
    return [key for key in map(fold, spellings[:: len(spellings) // size + 1]) if key not in MISSING_QUANTITY]


def distinct(cells: pa.Array) -> tuple[NDArray[np.int64], list[str]]:
    """Return each row's index into the distinct spellings (-1 for a null), so that slow work is done once for each."""
    if pa.types.is_duration(cells.type):
        cells = in_seconds(cells)
    elif pa.types.is_nested(cells.type):
        try:
            spelled = [None if cell is None else str(cell) for cell in cells.to_pylist()]
        except (OverflowError, ValueError):  # a value that Python cannot hold, such as the year 52951
            spelled = [cells[row : row + 1].to_string() if cell.is_valid else None for row, cell in enumerate(cells)]
        cells = pa.array(spelled, pa.large_string())
    encoded = pc.dictionary_encode(cells)
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int64)
    if pa.types.is_floating(cells.type):
        # Whole numbers are spelled as an integer column spells them: one missing cell makes pandas store floats.
        values = encoded.dictionary.to_numpy(zero_copy_only=False)
        return codes, [str(int(value)) if value.is_integer() else str(value) for value in values]
    return codes, encoded.dictionary.cast(pa.large_string()).to_pylist()


def categories(
    cells: pa.Array, *, verbatim: bool = False, keep_case: bool = False, na_is_code: bool | None = None
) -> tuple[NDArray[np.int64], list[str]]:
    """Return each row's index into the sorted categories (-1 where it is missing), and the categories.

    Spellings that differ in padding or (unless `keep_case`) case, and 1 and 1.0, are one category unless `verbatim`.
    By default NA is a category only beside other two-letter codes, where it is North America or Namibia.
    """
    codes, spellings = distinct(cells)
    keys = spellings if verbatim else [_category(spelling, keep_case) for spelling in spellings]
    if na_is_code is None:
        na_is_code = "NA" in spellings and sum(bool(_TWO_LETTER_CODE.fullmatch(text)) for text in spellings) > 1
    missing = set() if verbatim else MISSING - {"na"} if na_is_code else MISSING
    names = sorted(set(keys) - missing)
    index = {name: position for position, name in enumerate(names)}
    return np.array([*(index.get(key, -1) for key in keys), -1], dtype=np.int64)[codes], names


def _category(spelling: str, keep_case: bool) -> str:
    key = fold(spelling)
    if keep_case and key not in MISSING:
        key = tidy(spelling)
    return match[match.lastindex or 0] if (match := _IDLE_ENDING.fullmatch(key)) else key

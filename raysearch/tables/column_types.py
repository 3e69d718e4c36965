"""Deciding from its name and cells how one column is read."""

import re
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysearch.errors import InputError
from raysearch.tables.cells import categories, is_text
from raysearch.tables.dates import looks_like_dates, read_dates, shows_day_first, unsure_date
from raysearch.tables.features import common_categories
from raysearch.tables.names import fold, listed, quoted
from raysearch.tables.numbers import Quantities, read_numbers, unsure_number

Kind = Literal["numeric", "date", "categorical", "text", "id", "left out"]

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$")
_SERIAL_NAME = re.compile(r"(^|[\W_])(number|no|nr|key|code|index|idx)\.?$", re.IGNORECASE)
_POSTCODE_NAME = re.compile(r"(^|[\W_])(zip|zip.?code|post(al)?.?code|plz)$", re.IGNORECASE)
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


@dataclass(frozen=True)
class Column:
    """The decision about one column."""

    name: str
    kind: Kind
    reason: str = ""  # why it is left out
    remark: str = ""  # what the user should know about a column that is used
    missing: int = 0
    summary: str = ""  # its range, or its commonest categories
    stray_rows: tuple[int, ...] = ()  # the first few cells that are not numbers or dates
    stray_is_missing: bool = False  # in later tables too; otherwise such a cell is refused
    day_first: bool | None = None
    decimal: str | None = None
    written_as: str = ""
    last_year: int = 2068
    keep_case: bool = False


def decide(name: str, cells: pa.Array, *, declared_categorical: bool, decimal: str | None, table: str) -> Column:
    """How to read a column that no flag names. With a `reason`, it is better left out; the caller decides."""
    if pa.types.is_nested(cells.type):
        return replace(as_categorical(name, cells), reason="lists or records")
    if looks_like_dates(cells):
        day_first = shows_day_first(cells)
        dates = read_dates(cells, day_first)
        if _mostly_read(dates, cells):
            if dates.unsure:
                raise InputError(f"{unsure_date(dates.unsure, name, table)} Or pass --ignore {quoted(name)}.")
            return replace(_quantity(name, "date", dates, cells), day_first=day_first)
    if declared_categorical or _POSTCODE_NAME.search(name) or not _may_hold_numbers(cells):
        return as_categorical(name, cells)

    numbers = read_numbers(cells, decimal)
    if not _mostly_read(numbers, cells):
        column = as_categorical(name, cells)
        if np.isfinite(numbers.values).sum() < numbers.stray.sum():
            return column
        word = _cell(cells, int(numbers.stray.argmax()))
        return replace(column, remark=f"mixes numbers with words such as {word}, so it is read as categories")
    finite = numbers.values[np.isfinite(numbers.values)]
    whole = len(finite) > 0 and bool((finite == np.floor(finite)).all())
    if whole and _ID_NAME.search(name):
        return as_categorical(name, cells)
    if whole and is_text(cells) and pc.any(pc.match_substring_regex(cells, r"^\s*0\d+\s*$")).as_py():
        return replace(as_categorical(name, cells), remark="has leading zeros, so it is read as categories")
    if numbers.unsure:
        raise unsure_number(numbers.unsure, name, table)
    column = replace(_quantity(name, "numeric", numbers, cells), decimal=decimal)
    if _INDEX_NAME.fullmatch(name):
        return replace(column, reason="row numbers")
    if whole and len(finite) >= 20 and np.abs(finite).max() < 2**63:
        steps = np.diff(np.sort(finite))
        if (steps == 1).all():
            return replace(column, reason="row numbers")
        if (steps > 0).all() and _SERIAL_NAME.search(name):
            return replace(column, reason="identifier-like")
    return column


def as_numeric(name: str, cells: pa.Array, *, decimal: str | None, table: str) -> Column:
    numbers = read_numbers(cells, decimal)
    if numbers.unsure:
        raise unsure_number(numbers.unsure, name, table)
    return replace(_quantity(name, "numeric", numbers, cells), stray_is_missing=True, decimal=decimal)


def as_categorical(name: str, cells: pa.Array, *, asked_for: bool = False) -> Column:
    codes, names = categories(cells)
    # Usually 'Paris' and 'paris' are one city, but 'AA' and 'Aa' are two genotypes.
    cased_codes, cased = categories(cells, keep_case=True)
    keep_case, remark = False, ""
    if len(cased) > len(names):
        keep_case = asked_for or len(names) == 1
        twins = max((list(group) for _, group in groupby(sorted(cased, key=fold), key=fold)), key=len)
        treated = "kept apart" if keep_case else "read as one; --categorical keeps them apart"
        remark = f"has categories that differ only in letter case ({listed(twins)}), {treated}"
    if keep_case:
        codes, names = cased_codes, cased
    filled, count = int((codes >= 0).sum()), len(names)
    reason = "empty" if count == 0 else "constant" if count == 1 else ""
    named_id = bool(_ID_NAME.search(name) or _INDEX_NAME.fullmatch(name))
    if not reason and ((count > 0.9 * filled and (count >= 10 or named_id)) or count > max(100, 0.5 * filled)):
        words = np.mean([text.count(" ") + 1 for text in names[:: count // 100 + 1]])
        reason = "free text" if words > 3 else "identifier-like"
    common = [names[index] for index in common_categories(np.bincount(codes[codes >= 0]))]
    pooled = f" ({count - len(common):,} rare, pooled)" if len(common) < count else ""
    summary = f"{count:,} categories{pooled}: {', '.join(map(quoted, common[:3]))}{', ...' * (count > 3)}"
    return Column(name, "categorical", reason, remark, len(codes) - filled, summary, keep_case=keep_case)


def _may_hold_numbers(cells: pa.Array) -> bool:
    """False for a long text column whose sample holds no number, which spares parsing all of it."""
    if not is_text(cells) or len(cells) < 10_000:
        return True
    filled = cells.drop_null()
    sample = read_numbers(filled.take(np.arange(0, len(filled), len(filled) // 1000 + 1)), ".")
    return not sample.stray.any() or bool(np.isfinite(sample.values).any())


def _mostly_read(read: Quantities, cells: pa.Array) -> bool:
    """Whether unreadable cells are slips among quantities, as opposed to levels such as 2, 3, 4, 'more'."""
    stray = int(read.stray.sum())
    if stray == 0:
        return True
    values = read.values[~np.isnan(read.values)]
    if stray >= len(values):
        return False
    if stray <= max(2, 0.05 * len(values)):
        return True
    return len(np.unique(values)) > 20 and len(pc.unique(cells.filter(read.stray))) <= 5


def _quantity(name: str, kind: Kind, read: Quantities, cells: pa.Array) -> Column:
    finite = read.values[np.isfinite(read.values)]
    reason = "empty" if len(finite) == 0 else "constant" if finite.min() == finite.max() else ""
    stray = np.flatnonzero(read.stray)
    remark = ""
    if len(stray):
        noun = "date" if kind == "date" else "number"
        count = f"a cell that is not a {noun}" if len(stray) == 1 else f"{len(stray):,} cells that are not {noun}s"
        remark = f"has {count} ({_cell(cells, int(stray[0]))} in row {stray[0] + 1:,}), read as missing"
    elif np.isinf(read.values).any():
        remark = "has infinite values, read as missing"
    ends = (finite.min(), finite.max()) if len(finite) else ()
    summary = " to ".join(str(np.datetime64(int(end // 1), "D")) if kind == "date" else f"{end:.7g}" for end in ends)
    missing = len(read.values) - len(finite)
    return Column(name, kind, reason, remark, missing, summary, tuple(stray[:5].tolist()), len(stray) > 0)


def _cell(cells: pa.Array, row: int) -> str:
    return quoted(str(cells[row].as_py()))

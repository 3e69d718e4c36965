"""Deciding from its name and cells how one column is read."""

import datetime
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysearch.errors import InputError
from raysearch.tables.features import common_categories
from raysearch.tables.names import fold, listed, quoted
from raysearch.tables.values.ambiguity import AmbiguousError, date_order, mark_for_training
from raysearch.tables.values.cells import categories, is_text, sample_of
from raysearch.tables.values.dates import (
    COMPACT,
    POSIX_LAST_YEAR,
    date_form,
    has_two_digit_years,
    last_two_digit_year,
    read_dates,
)
from raysearch.tables.values.durations import DURATION_FORMS
from raysearch.tables.values.numbers import ZERO_OR_ONE, Quantities, number_form, read_numbers
from raysearch.tables.values.votes import Votes, date_votes, number_votes, pooled

Kind = Literal["numeric", "date", "categorical", "text", "id", "left out"]

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$")
_SERIAL_NAME = re.compile(r"(^|[\W_])(number|no|nr|key|code|index|idx)\.?$", re.IGNORECASE)
_POSTCODE_NAME = re.compile(r"(^|[\W_])(zip|zip.?code|post(al)?.?code|plz)$", re.IGNORECASE)
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


@dataclass(frozen=True)
class Column:
    """How one column is read, and why."""

    name: str
    kind: Kind
    reason: str = ""  # why it is left out
    remark: str = ""  # what the user should know about a column that is used
    missing: int = 0
    summary: str = ""  # its range, or its commonest categories
    unparseable_rows: tuple[int, ...] = ()  # the first few cells that are not numbers or dates
    stray_is_missing: bool = False  # in later tables too; otherwise such a cell is refused
    day_first: bool | None = None
    decimal: str | None = None
    written_as: str = ""  # its `number_form` or `date_form`
    last_year: int = POSIX_LAST_YEAR  # of two-digit years
    keep_case: bool = False
    mixed_marks: bool = False  # --decimal overruled its cells, so they cannot settle the mark later either

    def numbers(self, cells: pa.Array) -> Quantities:
        """Parse cells of this column as numbers, in the notation that was decided for it."""
        return read_numbers(cells, self.decimal, self.written_as)


def decide(
    name: str,
    cells: pa.Array,
    *,
    declared_categorical: bool,
    decimal: str | None,
    table: str,
    decimal_is_option: bool = False,
    others: Collection[pa.Array] = (),
) -> Column:
    """Decide how to read a column that no option names. With a `reason`, it is better left out; the caller decides.

    `decimal` is the table's mark. `others` are its columns, whose dates may settle the order of this one's.
    """
    if pa.types.is_nested(cells.type):
        return Column(name, "categorical", "lists or records", missing=cells.null_count)
    if dated := _as_dates(name, cells, others, table):
        return dated
    if declared_categorical or _POSTCODE_NAME.search(name):
        return as_categorical(name, cells)
    form = number_form(cells)
    if not _may_hold_numbers(cells, form):
        return as_categorical(name, cells)

    numbers = read_numbers(cells, decimal, form)
    if not _mostly_read(numbers, cells):
        column = as_categorical(name, cells)
        if np.isfinite(numbers.values).sum() < numbers.unparseable.sum():
            return column
        word = _cell(cells, int(numbers.unparseable.argmax()))
        return replace(column, remark=f"mixes numbers with words such as {word}, so it is read as categories")
    finite = numbers.values[np.isfinite(numbers.values)]
    whole = len(finite) > 0 and bool((finite == np.floor(finite)).all())
    if whole and _ID_NAME.search(name):
        return as_categorical(name, cells)
    if whole and is_text(cells) and pc.any(pc.match_substring_regex(cells, r"^\s*0\d+\s*$")).as_py():
        return replace(as_categorical(name, cells), remark="has leading zeros, so it is read as categories")
    column = _as_numbers(name, cells, numbers, form, decimal, decimal_is_option, table)
    if _INDEX_NAME.fullmatch(name):
        return replace(column, reason="row numbers")
    if whole and len(finite) >= 20 and np.abs(finite).max() < 2**63:
        steps = np.diff(np.sort(finite))
        if (steps == 1).all():
            return replace(column, reason="row numbers")
        if (steps > 0).all() and _SERIAL_NAME.search(name):
            return replace(column, reason="identifier-like")
    return column


def as_numeric(
    name: str, cells: pa.Array, *, decimal: str | None, table: str, decimal_is_option: bool = False
) -> Column:
    form = ZERO_OR_ONE if set(sample_of(cells, 25)) <= {"true", "false"} else number_form(cells)
    column = _as_numbers(name, cells, read_numbers(cells, decimal, form), form, decimal, decimal_is_option, table)
    return replace(column, stray_is_missing=True)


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
    rare = f" ({count - len(common):,} rare, pooled)" if len(common) < count else ""
    noun = "category" if count == 1 else "categories"
    summary = f"{count:,} {noun}{rare}: {', '.join(map(quoted, common[:3]))}{', ...' * (count > 3)}"
    return Column(name, "categorical", reason, remark, len(codes) - filled, summary, keep_case=keep_case)


def _as_dates(name: str, cells: pa.Array, others: Collection[pa.Array], table: str) -> Column | None:
    form = date_form(cells)
    if not form or (form == COMPACT and (_ID_NAME.search(name) or _SERIAL_NAME.search(name))):
        return None
    votes = date_votes(cells)
    whole_table = votes if votes.winner(votes.ambiguous) or not votes.ambiguous else pooled(map(date_votes, others))
    try:
        day_first, remark = date_order(votes, whole_table, None)
    except AmbiguousError as doubt:
        if not _mostly_read(read_dates(cells, None, form), cells):
            return None
        raise InputError(f"in {table}, column {quoted(name)} {doubt} Or pass --ignore {quoted(name)}.") from None
    dates = read_dates(cells, day_first, form)
    if not _mostly_read(dates, cells):
        return None
    remarks, two_digits = [remark], has_two_digit_years(cells, form)
    last_year = last_two_digit_year(dates.values, two_digits=two_digits)
    if last_year and two_digits:
        dates = read_dates(cells, day_first, form, last_year)
        remarks.append(f"has two-digit years, read as {last_year - 99} to {last_year}")
    column = _quantity(name, "date", dates, cells, remarks)
    return replace(column, day_first=day_first, written_as=form, last_year=last_year or POSIX_LAST_YEAR)


def _as_numbers(
    name: str, cells: pa.Array, numbers: Quantities, form: str, decimal: str | None, is_option: bool, table: str
) -> Column:
    """Settle the column's own decimal mark. `numbers` is the column as read with the table's mark, `decimal`."""
    mark, remark, mixed = decimal, "", False
    if is_text(cells) and not (decimal == "." and numbers.plain):
        (votes,) = number_votes([cells], form)
        try:
            mark, remark = mark_for_training(votes, decimal, option=is_option, whole=_seem_whole(cells, votes))
        except AmbiguousError as doubt:
            raise InputError(f"in {table}, column {quoted(name)} {doubt}") from None
        mixed = is_option and votes.ambiguous > 0 and votes.leader not in (None, mark)
        if votes.ambiguous and mark != decimal:
            numbers = read_numbers(cells, mark, form)
    column = _quantity(name, "numeric", numbers, cells, [remark], form)
    if not form and column.summary == "0 to 1" and np.isin(numbers.values[~np.isnan(numbers.values)], (0, 1)).all():
        form = "" if column.unparseable_rows else ZERO_OR_ONE
    return replace(column, decimal=mark, written_as=form, mixed_marks=mixed)


def _seem_whole(cells: pa.Array, votes: Votes) -> bool:
    """Return whether points seem to separate thousands.

    They do in 1.250 beside 950, and in 13.500 beside 97, which would otherwise be written 97.000.
    """

    def holds(pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())

    return bool(votes.ambiguous) and (holds(r"^\D*\d{3}\D*$") or (holds(r"\.\d\d0") and holds(r"^\D*[1-9]\d*\D*$")))


def _may_hold_numbers(cells: pa.Array, form: str) -> bool:
    """Return False for a long text column whose sample holds no number, which spares parsing all of it."""
    if not is_text(cells) or len(cells) < 10_000:
        return True
    filled = cells.drop_null()
    sample = read_numbers(filled.take(np.arange(0, len(filled), len(filled) // 1000 + 1)), ".", form)
    return not sample.unparseable.any() or bool(np.isfinite(sample.values).any())


def _mostly_read(read: Quantities, cells: pa.Array) -> bool:
    """Return whether unparseable cells are typos among numbers, as opposed to levels such as 2, 3, 4, 'more'."""
    unparseable = int(read.unparseable.sum())
    if unparseable == 0:
        return True
    values = read.values[~np.isnan(read.values)]
    if unparseable >= len(values):
        return False
    if unparseable <= max(2, 0.05 * len(values)):
        return True
    return len(np.unique(values)) > 20 and len(pc.unique(cells.filter(read.unparseable))) <= 5


def _quantity(name: str, kind: Kind, read: Quantities, cells: pa.Array, remarks: list[str], form: str = "") -> Column:
    finite = read.values[np.isfinite(read.values)]
    reason = "empty" if len(finite) == 0 else "constant" if finite.min() == finite.max() else ""
    unparseable = np.flatnonzero(read.unparseable)
    remark = ""
    if len(unparseable):
        noun = "date" if kind == "date" else "number"
        count = (
            f"a cell that is not a {noun}"
            if len(unparseable) == 1
            else f"{len(unparseable):,} cells that are not {noun}s"
        )
        remark = f"has {count} ({_cell(cells, int(unparseable[0]))} in row {unparseable[0] + 1:,}), read as missing"
    elif np.isinf(read.values).any():
        remark = "has infinite values, read as missing"
    ends = (finite.min(), finite.max()) if len(finite) else ()
    summary = " to ".join(_shown(end, kind, form) for end in ends)
    remark = ", and ".join(filter(None, [*remarks, remark]))
    missing = len(read.values) - len(finite)
    return Column(name, kind, reason, remark, missing, summary, tuple(unparseable[:5].tolist()), len(unparseable) > 0)


def _shown(value: float, kind: Kind, form: str) -> str:
    if kind == "date":
        return str(np.datetime64(int(value // 1), "D"))
    if form in DURATION_FORMS and 0 <= value < 1e12:
        return str(datetime.timedelta(seconds=value))
    return f"{value:.7g}"


def _cell(cells: pa.Array, row: int) -> str:
    return quoted(str(cells[row].as_py()))

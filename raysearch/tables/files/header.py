"""Find the column names in a grid of text cells, such as a CSV file or a sheet."""

import itertools
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass

from raysearch.errors import InputError
from raysearch.tables.names import listed
from raysearch.tables.values.cells import MISSING

logger = logging.getLogger(__name__)

Line = tuple[int, list[str]]  # its number in the file, and its cells

_QUANTITY = re.compile(r"[-+($€£]*\.?\d[-+\d.,:/ ]*(e[-+]?\d+)?[%)]?", re.IGNORECASE)  # a number or a date
_NUMBER = re.compile(r"-?\d+([.,]\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_YEAR_OR_DATE = re.compile(r"(1[89]|2[01])\d\d([-/]\d\d?){0,2}|(\d\d?[./]){2}\d{2,4}")
_COLUMNS_CHECKED = 200


@dataclass(frozen=True)
class Grid:
    name: str
    lines: Iterator[Line]
    may_have_row_names: bool = False  # R's write.table starts each row with a cell that the header lacks


def first_full_line(head: list[Line]) -> int:
    """Return the index of the first line under any titles, which fill fewer cells than a table's lines do."""
    counts = [_filled(row) for _, row in head]
    usual = sorted(counts)[len(counts) * 3 // 4]
    for index, count in enumerate(counts[:-1]):
        set_apart = head[index + 1][0] > head[index][0] + 1
        if count >= usual or (2 * count > usual and not (set_apart and count <= 2)):
            return index
    return len(head) - 1


def lacks_row_name_cell(header: list[str], body: list[list[str]]) -> bool:
    """Return whether every row has one cell more than the header, and starts with a name of its own."""
    one_more = all(len(row) == len(header) + 1 for row in body) and any(row[-1].strip() for row in body)
    return one_more and len({row[0] for row in body}) == len(body)


def find_header(head: list[Line], table: str) -> Line:
    """Return the header among a table's first lines: the fullest line of words above the numbers."""
    start = first_full_line(head)
    rows = [[cell.strip() for cell in row[:_COLUMNS_CHECKED]] for _, row in head[start:]]
    columns = list(itertools.zip_longest(*rows, fillvalue=""))
    numeric = [column for column in columns if _holds_quantities(column[1:])]
    words = [sum(_is_word(column[index]) for column in numeric) for index in range(len(rows))]
    above_data = list(itertools.takewhile(words.__getitem__, range(len(rows))))
    if not above_data:
        _check_names_are_not_data(head[start], columns, numeric, table)
    index = start + max(above_data, key=lambda index: _filled(rows[index]) + words[index], default=0)
    number, names = head[index]
    above = head[index - 1][1] if index and head[index - 1][0] == number - 1 else []
    if _filled(above) > 1:  # a name in a cell merged over two header rows is stored in the upper one
        names = [name.strip() or upper for name, upper in zip(names, above + [""] * len(names), strict=False)]
    return number, names


def _filled(row: list[str]) -> int:
    # pandas and R leave the name of the first column empty.
    return sum(bool(cell.strip()) for cell in row[1:]) + 1


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not _QUANTITY.fullmatch(cell)


def _holds_quantities(cells: tuple[str, ...]) -> bool:
    return sum(bool(_QUANTITY.fullmatch(cell)) for cell in cells) > sum(map(_is_word, cells))


def _check_names_are_not_data(
    line: Line, columns: list[tuple[str, ...]], numeric: list[tuple[str, ...]], table: str
) -> None:
    """Refuse a first line that looks like the rows under it. No word stands above a column of numbers here."""
    number, cells = line
    recurring = sum(bool(name) and under.count(name) > 1 and len({*under, ""}) > 2 for name, *under in columns)
    named = [column for column in numeric if _QUANTITY.fullmatch(column[0])]
    if 2 * recurring > len(columns) > len(numeric) or (named and not _numbers_are_names(named)):
        raise InputError(
            f"line {number} of {table} holds data ({listed(cells, 3)}) where column names should be. "
            f"Pass --header none if it has no names, or --header {number} if these are the names."
        )
    if named and [column[0] for column in named] != [str(position) for position in range(len(named))]:
        logger.info("Took line %d of %s as column names. If it is data, pass --header none.", number, table)


def _numbers_are_names(columns: list[tuple[str, ...]]) -> bool:
    """Return whether the first cells are years, doses, wavelengths, days or gene ids, unlike the cells under them."""
    names, *rows = zip(*columns, strict=True)
    if all(map(_YEAR_OR_DATE.fullmatch, names)):
        return not all(map(_YEAR_OR_DATE.fullmatch, rows[0]))
    whole = all(name.isdecimal() for name in names)
    above_fractions = len(names) > 1 and all(2 * sum(map(str.isdigit, column[1:])) < len(rows) for column in columns)
    if whole and len(set(names)) == len(names) and (len(names) > 10 or above_fractions):
        return True
    positions = whole and all(int(name) == int(names[0]) + step for step, name in enumerate(names))
    unlike_rows = 2 * sum(map(_ascending, rows)) <= len(rows)
    return len(names) > 1 and _ascending(names) and (positions or len(names) > 10 or unlike_rows)


def _ascending(cells: tuple[str, ...]) -> bool:
    values = [float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
    return len(values) == len(cells) and all(low < high for low, high in itertools.pairwise(values))

"""Turn a grid of text cells, such as a CSV file or a sheet, into batches of text columns."""

import itertools
import logging
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysearch.errors import InputError
from raysearch.tables.files.header import Grid, Line, find_header, first_full_line, lacks_row_name_cell
from raysearch.tables.files.reading_options import ReadingOptions
from raysearch.tables.names import distinct_names, quoted

logger = logging.getLogger(__name__)

_HEAD = 50
_DASHES = re.compile(r"\s*([-=]\s*){2,}")  # a rule under the header, or a row of no units
_SEPARATORS = re.compile(r"[,;\t|].*[,;\t|]|[;\t]")
_SPACED_NUMBERS = re.compile(r"(\s+-?\d[-+\d.e]*){3}")


def grid_batches(grid: Grid, options: ReadingOptions, *, cells: int) -> Iterator[pa.Table]:
    """Yield the rows under the header as text columns, about `cells` at a time. There is always one batch."""
    header, rows = _header_and_rows(grid, options)
    if options.transpose:
        yield from _transposed(header, rows, options, grid.name, cells)
        return
    names = _names(header, grid.name)
    waiting: list[str] = []
    limit = len(names) * batch_rows(len(names), cells)
    for row in rows:
        if len(waiting) >= limit:
            yield _columns(waiting, names)
            waiting = []
        waiting += row
    yield _columns(waiting, names)


def in_batches(table: pa.Table, cells: int) -> Iterator[pa.Table]:
    rows = batch_rows(table.num_columns, cells)
    return (table.slice(first, rows) for first in range(0, max(1, len(table)), rows))


def _header_and_rows(grid: Grid, options: ReadingOptions) -> tuple[list[str], Iterator[list[str]]]:
    table, given = grid.name, options.header if isinstance(options.header, int) else 0
    lines, ahead = itertools.tee(itertools.dropwhile(lambda line: line[0] < given, grid.lines))
    head = list(itertools.islice((line for line in ahead if not _is_empty(line)), _HEAD))
    del ahead  # or tee would hold every line for it
    if given and (not head or head[0][0] != given):
        raise InputError(f"--header names line {given:,} of {table}, which holds nothing. Lines count from 1.")
    if not head:
        raise InputError(f"{table} is empty. Check that it was saved whole.")
    if options.sep is None and all(_extent(row) == 1 for _, row in head):
        _refuse_unsplit(head[0][1][0], head[-1][1][0], table)

    rule = None
    if options.header == "none":
        width = min(len(head[0][1]), max(_extent(row) for _, row in head))
        number, header, measure = 0, [str(position) for position in range(width)], "the first row"
    else:
        start = 0 if given else first_full_line(head)
        if grid.may_have_row_names and lacks_row_name_cell(head[start][1], [row for _, row in head[start + 1 :]]):
            head[start] = head[start][0], ["", *head[start][1]]
        number, header = head[start] if given or options.transpose else find_header(head, table)
        body, measure = [line for line in head if line[0] > number], f"the header on line {number}"
        rule = body.pop(0)[0] if len(body) > 1 and _DASHES.fullmatch("".join(body[0][1])) else None
        header = header[: max([_extent(header), *(_extent(row) for _, row in body)])]
    under = _data_lines((line for line in lines if line[0] > number), len(header), rule, table)
    return header, _of_width(under, len(header), measure, table)


def _refuse_unsplit(first: str, last: str, table: str) -> None:
    if _SEPARATORS.search(first) or (" " in first and _SPACED_NUMBERS.search(f" {last}")):
        raise InputError(
            f"{table} reads as one column, {quoted(first)}. Name the separator with --sep. It must be the same on "
            "every line, with quotes only around single cells."
        )


def _of_width(lines: Iterator[Line], width: int, measure: str, table: str) -> Iterator[list[str]]:
    for number, row in lines:
        if len(row) == width:
            yield row
        elif len(row) > width >= _extent(row):
            yield row[:width]
        else:
            raise InputError(
                f"line {number:,} of {table} has {len(row)} cell{'s' * (len(row) > 1)}, starting with "
                f"{quoted(row[0])}, but {measure} has {width}. Correct that line, or remove any lines that are not "
                "part of the table. A cell that holds the separator needs double quotes. --header and --sep say "
                "where the table starts and how it is split."
            )


def _transposed(
    header: list[str], rows: Iterator[list[str]], options: ReadingOptions, table: str, cells: int
) -> Iterator[pa.Table]:
    """Make a column of each line, named by its first cell."""
    if options.header == "none":
        named = [(str(position), _cleaned(row)) for position, row in enumerate(rows)]
    else:
        named = [(row[0], _cleaned(row[1:])) for row in itertools.chain([header], rows)]
    names, columns = zip(*named, strict=True)
    return in_batches(pa.table(list(columns), names=_names(list(names), table)), cells)


def _names(header: list[str], table: str) -> list[str]:
    names = (name.strip() or f"Unnamed: {position}" for position, name in enumerate(header))
    return distinct_names(names, table, hint=" If the names are on another line, or on none, pass --header.")


def batch_rows(columns: int, cells: int) -> int:
    # Each batch has a cost per column, so a wide table still needs many rows in one.
    return max(1, cells // min(max(1, columns), 4000))


def _is_empty(line: Line) -> bool:
    return not any(map(str.strip, line[1]))


def _data_lines(lines: Iterator[Line], width: int, rule: int | None, table: str) -> Iterator[Line]:
    """Skip empty rows and the `rule` under the header. In a table of one column, a gap is a missing cell."""
    skipped: list[int] = []
    blanks: list[Line] = []
    for line in lines:
        number, row = line
        if width == 1 and not row:
            blanks.append((number, [""]))  # at the end of the file they are no rows
        elif number == rule or (width > 1 and _is_empty(line)):
            skipped += [number] if row else []
        else:
            yield from (*blanks, line)
            blanks.clear()
    if skipped:
        # Someone who joins the embeddings to the table by position needs to know.
        logger.warning("Skipped empty rows of %s (%d, the first on line %d).", table, len(skipped), skipped[0])


def _extent(row: list[str]) -> int:
    return next((len(row) - index for index, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _columns(row_by_row: list[str], names: list[str]) -> pa.Table:
    rows = len(row_by_row) // len(names)
    cells = _cleaned(row_by_row).take(np.arange(len(row_by_row)).reshape(rows, len(names)).T.ravel())
    return pa.table([cells.slice(index * rows, rows) for index in range(len(names))], names=names)


def _cleaned(cells: list[str]) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(pa.array(cells, pa.large_string()))
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)

"""Read the rows of a spreadsheet."""

import logging
import re
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from raysearch.errors import InputError
from raysearch.tables.files.header import Grid
from raysearch.tables.names import fold, listed, quoted
from raysearch.tables.splits import MIN_ROWS

logger = logging.getLogger(__name__)

_NOTES_NAME = re.compile(r"read ?_?me|about|notes?|info|cover|contents|legend|codebook|(data.)?dictionary|metadata")


def sheet_grid(path: Path, wanted: str | None) -> Grid:
    """Return the sheet named `wanted`, or else the first visible one that holds a table and not notes."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            names = visible if wanted is None else [_named(wanted, book.sheet_names, path)]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a spreadsheet ({error}). Save it again as .xlsx or CSV.") from error
    sheets = [sheet for sheet in sheets if sheet.start is not None]
    largest = max((sheet.height * sheet.width for sheet in sheets), default=0)
    sheets.sort(key=lambda sheet: (min(sheet.height, sheet.width) < 2, _holds_notes(sheet, largest)))
    if len(sheets) > 1:
        chosen, others = quoted(sheets[0].name), listed([sheet.name for sheet in sheets[1:]])
        logger.warning("Reading sheet %s of %s, and not %s. --sheet chooses another.", chosen, path, others)
    top, rows = (sheets[0].start[0], sheets[0].to_python()) if sheets and sheets[0].start else (0, [])
    return Grid(str(path), ((number, [_text(cell) for cell in row]) for number, row in enumerate(rows, top + 1)))


def _named(wanted: str, names: list[str], path: Path) -> str:
    matches = [name for name in names if name == wanted] or [name for name in names if fold(name) == fold(wanted)]
    if not matches:
        raise InputError(f"{path} has no sheet {quoted(wanted)}, which --sheet names. It has {listed(names, 10)}.")
    return matches[0]


def _holds_notes(sheet: CalamineSheet, largest: int) -> bool:
    """Return whether a sheet beside a larger one is named like a README, or is a short or narrow block of words."""
    if sheet.height * sheet.width == largest:
        return False
    if _NOTES_NAME.fullmatch(fold(sheet.name)):
        return True
    if sheet.height > MIN_ROWS and sheet.width > 2:
        return False
    cells = [cell for row in sheet.to_python(nrows=MIN_ROWS) for cell in row if cell != ""]
    return sum(not isinstance(cell, str) or cell[0].isdigit() for cell in cells) < len(cells) / 10


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # Sheets store 7 as 7.0. And 1.2340, unlike 1.234, cannot be taken for thousands.
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." else text
    return str(cell)

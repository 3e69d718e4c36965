"""The report of a `select`. Plotting is imported only when one is asked for."""

from pathlib import Path

from raysearch.files import write_atomically
from raysearch.reporting.page import Page, Scatter
from raysearch.runs.folder import RunFolder


def write_report(folder: RunFolder) -> None:
    """Write report.html, and its figures as figures/*.png."""
    from raysearch.reporting.selection.sections import selection_page

    write_page(folder, selection_page(folder))


def write_row_map(folder: RunFolder, row_map: Scatter) -> Path:
    """Write the report of a `select` with this map. It holds ids, so it is not the file that MLflow copies."""
    from raysearch.reporting.selection.sections import selection_page

    write_atomically(path := folder.path / "report-rows.html", selection_page(folder, row_map).html().encode())
    return path


def headline(folder: RunFolder) -> list[str]:
    """Return the few sentences with which the report opens."""
    from raysearch.reporting.selection.sections import selection_headline

    return selection_headline(folder)


def write_page(folder: RunFolder, page: Page) -> None:
    for picture in page.pictures:
        write_atomically(folder.path / "figures" / f"{picture.name}.png", picture.png)
    write_atomically(folder.path / "report.html", page.html().encode())

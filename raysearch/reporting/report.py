"""The report of a finished run. Plotting and statistics are imported only when one is asked for."""

import math
from importlib import import_module
from pathlib import Path
from types import ModuleType

from raysearch.reporting.page import Page, Scatter
from raysearch.reporting.study import Study
from raysearch.runs.files import write_atomically, write_json
from raysearch.runs.folder import RunFolder


def write_report(folder: RunFolder) -> None:
    """Write report.html, its figures as figures/*.png, and a study's main numbers as summary.json."""
    if folder.manifest().command == "select":
        from raysearch.reporting.selection.sections import selection_page

        _write_page(folder, selection_page(folder))
        return

    study = Study.read(folder)
    findings = _module(study, "findings").Findings(study)
    page = _module(study, "sections").page_of(findings)
    summary = {name: float(value) for name, value in findings.summary().items() if math.isfinite(value)}
    write_json(folder.path / "summary.json", summary)
    _write_page(folder, page)


def write_row_map(folder: RunFolder, row_map: Scatter) -> Path:
    """Write the report of a `select` with this map. It holds ids, so it is not the file that MLflow copies."""
    from raysearch.reporting.selection.sections import selection_page

    write_atomically(path := folder.path / "report-rows.html", selection_page(folder, row_map).html().encode())
    return path


def headline(folder: RunFolder) -> list[str]:
    """The few sentences with which the report opens."""
    if folder.manifest().command == "select":
        from raysearch.reporting.selection.sections import selection_headline

        return selection_headline(folder)

    study = Study.read(folder)
    return _module(study, "headline").headline_of(_module(study, "findings").Findings(study))


def _module(study: Study, name: str) -> ModuleType:
    """Each study has a folder here, named as its command, with the same modules."""
    return import_module(f"raysearch.reporting.{study.manifest.command}.{name}")


def _write_page(folder: RunFolder, page: Page) -> None:
    for picture in page.pictures:
        write_atomically(folder.path / "figures" / f"{picture.name}.png", picture.png)
    write_atomically(folder.path / "report.html", page.html().encode())

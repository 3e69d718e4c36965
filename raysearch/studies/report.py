"""The report of a finished study. Plotting and statistics are imported only when one is asked for."""

import math
from importlib import import_module
from types import ModuleType

from raysearch.files import write_json
from raysearch.reporting.report import write_page
from raysearch.runs.folder import RunFolder
from raysearch.studies.analysis.study import Study


def write_report(folder: RunFolder) -> None:
    """Write report.html, its figures as figures/*.png, and the main numbers as summary.json."""
    study = Study.read(folder)
    findings = _module(study, "findings").Findings(study)
    page = _module(study, "sections").page_of(findings)
    summary = {name: float(value) for name, value in findings.summary().items() if math.isfinite(value)}
    write_json(folder.path / "summary.json", summary)
    write_page(folder, page)


def headline(folder: RunFolder) -> list[str]:
    """Return the few sentences with which the report opens."""
    study = Study.read(folder)
    return _module(study, "headline").headline_of(_module(study, "findings").Findings(study))


def _module(study: Study, name: str) -> ModuleType:
    """Import one of a study's modules. Each study has a folder here, named as its command, with the same modules."""
    return import_module(f"raysearch.studies.{study.manifest.command}.{name}")

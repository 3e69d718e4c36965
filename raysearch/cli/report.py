"""The `report` command."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated

import typer

from raysearch.cli import files, tables, training
from raysearch.errors import InputError
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions

if TYPE_CHECKING:
    from raysearch.runs.folder import RunFolder


@files.with_reading_options
def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    no_mlflow: training.NoMlflow = False,
    all_models: Annotated[
        bool, typer.Option("--all-models", help="Make every model of a large study an MLflow run, not only the picks.")
    ] = False,
    table: Annotated[
        Path | None, typer.Option("--table", metavar="TABLE", help="Map this table's rows, and name each on hover.")
    ] = None,
    colour: Annotated[
        str | None, typer.Option("--color", "--colour", metavar="COL", help="Colour the map by this column of TABLE.")
    ] = None,
    decimal: tables.Decimal = None,
    reading: ReadingOptions = INFERRED,
) -> None:
    """Rewrite a run's report.html, and log to MLflow whatever it lacks of the run."""
    from raysearch.cli.terminal import say
    from raysearch.reporting.report import write_row_map
    from raysearch.runs.folder import RunFolder
    from raysearch.tracking import sync

    folder, row_map = RunFolder(run), None
    command = folder.manifest().command  # refuses what is no run folder, before the lock would make one
    if colour and not table:
        raise InputError("--color needs --table, since the run folder keeps none of the table's cells.")
    if table and command != "select":
        raise InputError(f"--table is for the report of a `select`, and {run} was made by `{command}`.")
    if table:
        from raysearch.workflows.map_rows import map_rows

        reading = files.reading_after_select(run, table, reading)
        row_map = map_rows(run, table, colour=colour, decimal=decimal, reading=reading)
    with folder.locked():
        _reports_of(folder).write_report(folder)
        show_headline(folder)
        if row_map:
            say(f"With the map of {table}, it is {write_row_map(folder, row_map)}.")
        if not no_mlflow:
            sync(folder, all_models=all_models)


def show_headline(folder: "RunFolder") -> None:
    from raysearch.cli.terminal import say

    say("\n".join(["", *_reports_of(folder).headline(folder), f"The report is {folder.path / 'report.html'}."]))


def _reports_of(folder: "RunFolder") -> ModuleType:
    return import_module(f"raysearch.{'reporting' if folder.manifest().command == 'select' else 'studies'}.report")

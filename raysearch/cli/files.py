"""The options of every command that reads or writes a table's file."""

import functools
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from raysearch.errors import InputError
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions

logger = logging.getLogger(__name__)

Output = Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="A .parquet or .csv file to write.")]
Force = Annotated[bool, typer.Option("--force", help="Replace OUT even if it is not an earlier output.")]


def _reading_option(name: str, metavar: str | None, text: str) -> inspect.Parameter:
    option = typer.Option(f"--{name}", metavar=metavar, help=text, rich_help_panel="Reading the file")
    kind, default = (str | None, None) if metavar else (bool, False)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


_READING_OPTIONS = (
    _reading_option("sep", "CHAR", "The character between cells, or tab or space."),
    _reading_option("encoding", "NAME", "The text encoding, such as cp1251 or shift_jis."),
    _reading_option("sheet", "NAME", "The sheet of a spreadsheet."),
    _reading_option("header", "N|none", "The line that holds the column names, from 1. With none they are 0, 1, ..."),
    _reading_option("transpose", None, "The file has a row for each column, as with genes in rows."),
)


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --sep, --encoding, --sheet, --header and --transpose, passed to it as `reading`."""

    @functools.wraps(command)
    def wrapper(*arguments: Any, **options: Any) -> None:
        typed = {option.name: options.pop(option.name, option.default) for option in _READING_OPTIONS}
        command(*arguments, reading=ReadingOptions.parse(**typed), **options)

    signature = inspect.signature(command)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "reading"]
    wrapper.__signature__ = signature.replace(parameters=[*own, *_READING_OPTIONS])  # type: ignore[attr-defined]
    return wrapper


def reading_after_select(run: Path, table: Path, given: ReadingOptions) -> ReadingOptions:
    """Return the options for a table that is used with `run`.

    Options describe one file, so those of `select` carry over only to a file with the training table's name.
    """
    from raysearch.runs.folder import RunFolder

    try:
        manifest = RunFolder(run).manifest()
    except InputError:
        return given  # a saved encoder without its run
    earlier = ReadingOptions(**manifest.details.get("reading", {}))
    if given != INFERRED or earlier == INFERRED:
        return given
    if table.name in manifest.tables:
        logger.info("Reading %s with %s, as `select` did.", table, earlier)
        return earlier
    logger.warning("`select` read its table with %s. Pass that here too if %s is saved the same way.", earlier, table)
    return given

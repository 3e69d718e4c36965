"""The commands that need no search, and the options that say how a table is read."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raysearch.cli import files
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions

if TYPE_CHECKING:
    from raysearch.tables.column_types import Column
    from raysearch.tables.columns import ColumnChoices


def _columns_option(flag: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(flag, metavar="COL", help=f"{text} Repeatable.", rich_help_panel="Columns", show_default=False)


Table = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, TSV, Parquet, Feather or Excel file.")]
Id = Annotated[list[str] | None, _columns_option("--id", "Copy this column to the embeddings, and do not train on it.")]
Ignore = Annotated[list[str] | None, _columns_option("--ignore", "Leave this column out.")]
Categorical = Annotated[list[str] | None, _columns_option("--categorical", "Read this column as categories.")]
Numeric = Annotated[list[str] | None, _columns_option("--numeric", "Read this column as numbers; words are missing.")]
Use = Annotated[list[str] | None, _columns_option("--use", "Train on a column that would be left out.")]
Decimal = Annotated[
    str | None,
    typer.Option(
        "--decimal",
        metavar="MARK",
        help="The decimal mark, '.' or ',', if the table's numbers do not show it.",
        rich_help_panel="Columns",
    ),
]


def column_choices(
    ids: Id, ignore: Ignore, categorical: Categorical, numeric: Numeric, use: Use, decimal: Decimal
) -> "ColumnChoices":
    from raysearch.tables.columns import ColumnChoices

    return ColumnChoices(
        ids=tuple(ids or ()),
        ignore=tuple(ignore or ()),
        categorical=tuple(categorical or ()),
        numeric=tuple(numeric or ()),
        use=tuple(use or ()),
        decimal=decimal,
    )


@files.with_reading_options
def inspect(
    table: Table,
    ids: Id = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    use: Use = None,
    decimal: Decimal = None,
    reading: ReadingOptions = INFERRED,
) -> None:
    """Show how each column of a table would be read."""
    from raysearch.tables.columns import plan_columns
    from raysearch.tables.files.reading import read_table
    from raysearch.tables.preprocessing import Preprocessor
    from raysearch.tables.totals import without_totals

    choices = column_choices(ids, ignore, categorical, numeric, use, decimal)
    frame = without_totals(read_table(table, reading), name=str(table), skip=(*choices.ids, *choices.ignore))
    plan = plan_columns(frame, choices, name=str(table))
    if plan.used:
        plan = Preprocessor.fit(frame, plan).with_remarks(plan)
    names = [column.name if column.name.isprintable() else repr(column.name) for column in plan.columns]
    width = min(40, max(map(len, ["column", *names])))
    lines = [f"{'column':{width}}  {'read as':11}  {'missing':>9}  details"]
    for name, column in zip(names, plan.columns, strict=True):
        missing = "" if column.kind in ("id", "left out") else f"{column.missing:,}"
        lines.append(f"{name:{width}}  {column.kind:11}  {missing:>9}  {_details(column)}".rstrip())
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(Counter(c.kind for c in plan.columns).items()))
    typer.echo("\n".join([*lines, "", f"{len(frame):,} rows. Columns: {kinds}.", *plan.notes()]))


@files.with_reading_options
def embed(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `select` wrote.")],
    table: Table,
    output: files.Output,
    candidate: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Embed with this model alone, not the pick: its name in the report, or its key."
        ),
    ] = None,
    decimal: Decimal = None,
    force: files.Force = False,
    reading: ReadingOptions = INFERRED,
) -> None:
    """Write an embedding for each row of a table: its id columns, then z0, z1, ..."""
    from raysearch.workflows.embed import embed as embed_table

    reading = files.reading_after_select(run, table, reading)
    rows = embed_table(run, table, output, candidate=candidate, decimal=decimal, reading=reading, force=force)
    typer.echo(f"Wrote {rows:,} row{'s' * (rows != 1)} to {output}.")


def _details(column: "Column") -> str:
    return column.reason or "; ".join(filter(None, [column.summary, column.remark]))

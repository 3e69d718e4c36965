"""The `raysearch` program. Commands import their heavy modules when they run, so that --help is quick."""

import io
import sys

import typer

from raysearch.cli import demo, evaluate, prediction, report, select, studies, tables
from raysearch.cli.extensions import with_extensions
from raysearch.errors import RaysearchError
from raysearch.garbage import collect_rarely

app = typer.Typer(
    help="Find a self-supervised encoder for a table without labels, and predict from a few.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    tables.inspect,
    select.select,
    tables.embed,
    prediction.suggest,
    prediction.train,
    prediction.predict,
    evaluate.evaluate,
    studies.cc18,
    studies.stab,
    studies.tcga,
    report.report,
):
    app.command()(command if command in (demo.demo, tables.inspect) else with_extensions(command))


@app.callback()
def _start() -> None:
    from raysearch.cli.terminal import show_messages

    show_messages()


def main() -> None:
    collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # On Windows, redirected output cannot hold every column's name.
    try:
        app(prog_name="raysearch")
    except RaysearchError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        print(f"error: {error.strerror or error}{where}. Put that right and run the command again.", file=sys.stderr)
        sys.exit(1)

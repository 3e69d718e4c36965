"""`evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from raysearch.cli import files, tables
from raysearch.tables.reading_options import INFERRED, ReadingOptions

if TYPE_CHECKING:
    from raysearch.prediction.folds import Interval
    from raysearch.workflows.evaluate import Evaluation


@files.with_reading_options
def evaluate(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `select` wrote.")],
    table: tables.Table,
    target: Annotated[str, typer.Option(metavar="COL", help="The column to predict. Its empty cells are skipped.")],
    task: Annotated[
        Literal["classification", "regression"] | None, typer.Option(help="By default it follows from the target.")
    ] = None,
    max_rows: Annotated[
        int | None, typer.Option(min=100, metavar="N", help="Sample at most N rows; by default 2,000 to 20,000.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Fixes the folds.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")] = False,
    decimal: tables.Decimal = None,
    reading: ReadingOptions = INFERRED,
) -> None:
    """Cross-validate the embedding beside the raw features on a labelled column, and say which to use."""
    from rich.console import Console

    from raysearch.cli.terminal import keep_messages_off_stdout
    from raysearch.workflows.evaluate import evaluate as evaluate_table

    if as_json:
        keep_messages_off_stdout()
    reading = files.reading_after_select(run, table, reading)
    with Console(stderr=True).status("Cross-validating"):
        found = evaluate_table(
            run, table, target, task=task, max_rows=max_rows, seed=seed, decimal=decimal, reading=reading
        )
    typer.echo(json.dumps(found.to_json(), indent=2, allow_nan=False) if as_json else _as_text(found))


def _as_text(found: "Evaluation") -> str:
    from raysearch.prediction.comparison import CONTENDERS
    from raysearch.prediction.folds import N_FOLDS
    from raysearch.prediction.verdict import METRIC_NAMES
    from raysearch.tables.names import quoted

    comparison, standings = found.comparison, found.comparison.standings
    task = f"{found.target.n_classes} classes" if found.target.n_classes else "regression"
    repeats = f", drawn {comparison.n_repeats} times" if comparison.n_repeats > 1 else ""
    rows = {
        f"{METRIC_NAMES[comparison.metric]} (95% interval)": [f"{each.n_labels:,} labels" for each in standings],
        **{words: [_cell(each.score(name), "z.3f") for each in standings] for name, words in CONTENDERS.items()},
        "embedding minus the best raw": [_cell(each.lead("embedding", each.best_raw), "+z.3f") for each in standings],
    }
    left, width = max(map(len, rows)), max(len(cell) for cells in rows.values() for cell in cells)
    return "\n".join(
        [
            f"Predicting {quoted(found.name)} ({task}) in {found.n_scored:,} rows, with {N_FOLDS} folds{repeats}.",
            *found.notes,
            "",
            *(f"{name:{left}}" + "".join(f"  {cell:>{width}}" for cell in cells) for name, cells in rows.items()),
            "",
            found.verdict.sentence,
        ]
    )


def _cell(interval: "Interval", spec: str) -> str:
    # The lower end, because a score's upper end is cut off at 1.
    return f"{interval.mean:{spec}} \N{PLUS-MINUS SIGN}{interval.mean - interval.low:.3f}"

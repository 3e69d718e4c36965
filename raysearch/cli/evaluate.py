"""The `evaluate` command: its options, and the comparison that it prints."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raysearch.cli import files, prediction, tables, training
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions

if TYPE_CHECKING:
    from raysearch.prediction.folds import Interval
    from raysearch.workflows.evaluate import Evaluation


@files.with_reading_options
def evaluate(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN", help="One or more folders that `select` wrote.")],
    table: tables.Table,
    target: Annotated[str, typer.Option(metavar="COL", help="The column to predict. Its empty cells are skipped.")],
    labels: prediction.Labels = None,
    task: prediction.TaskOption = None,
    max_rows: Annotated[
        int | None, typer.Option(min=100, metavar="N", help="Sample at most N rows; by default 2,000 to 20,000.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Fixes the folds.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")] = False,
    decimal: tables.Decimal = None,
    no_mlflow: training.NoMlflow = False,
    reading: ReadingOptions = INFERRED,
) -> None:
    """Cross-validate each run's embedding beside the raw features on a labelled column, and say which to use."""
    from raysearch.cli.terminal import keep_messages_off_stdout
    from raysearch.tracking import logging_steps

    if as_json:
        keep_messages_off_stdout()
    with logging_steps(*runs, enabled=not no_mlflow) as log_step:
        from rich.console import Console

        from raysearch.workflows.evaluate import evaluate as evaluate_table

        first, *others = runs
        reading = files.reading_after_select(first, table, reading)
        with Console(stderr=True).status("Cross-validating"):
            found = evaluate_table(
                first,
                table,
                target,
                other_runs=others,
                labels=labels or [],
                task=task,
                max_rows=max_rows,
                seed=seed,
                decimal=decimal,
                reading=reading,
            )
        typer.echo(json.dumps(found.to_json(), indent=2, allow_nan=False) if as_json else _as_text(found))
        settings = {"table": table.name, "target": found.name, "metric": found.comparison.metric, "seed": seed}
        for key, run in found.comparison.embeddings.items():
            log_step(Path(run), f"evaluate {found.name}", settings | {"use": found.verdict.use}, _metrics(found, key))


def _metrics(found: "Evaluation", embedding: str) -> dict[str, float]:
    """Return the scores with all labels, where `embedding` and `untrained` are those of one run."""
    from raysearch.prediction.comparison import RAW

    full = found.comparison.standings[-1]
    keys = {"embedding": embedding, "untrained": found.comparison.control_of(embedding)}
    scores = {name: full.score(key).mean for name, key in (keys | {key: key for key in (*RAW, "guess")}).items()}
    return scores | {"labels": full.n_labels, "lead": full.lead(embedding, full.best_of(*RAW)).mean}


def _as_text(found: "Evaluation") -> str:
    from raysearch.prediction.comparison import RAW
    from raysearch.prediction.folds import N_FOLDS
    from raysearch.prediction.verdict import METRIC_NAMES
    from raysearch.tables.names import quoted

    comparison, standings = found.comparison, found.comparison.standings
    task = f"{found.target.n_classes} classes" if found.target.n_classes else "regression"
    repeats = f", drawn {comparison.n_repeats} times" if comparison.n_repeats > 1 else ""
    rows = {
        f"{METRIC_NAMES[comparison.metric]} (95% interval)": [f"{each.n_labels:,} labels" for each in standings],
        **{
            words: [_cell(each.score(name), "z.3f") for each in standings]
            for name, words in comparison.contenders.items()
        },
        **{
            f"{run if len(comparison.runs) > 1 else 'embedding'} minus the best raw": [
                _cell(each.lead(key, each.best_of(*RAW)), "+z.3f") for each in standings
            ]
            for key, run in comparison.embeddings.items()
        },
    }
    left, width = max(map(len, rows)), max(len(cell) for cells in rows.values() for cell in cells)
    return "\n".join(
        [
            f"Predicting {quoted(found.name)} ({task}) in {found.n_scored:,} rows, with {N_FOLDS} folds{repeats}.",
            *found.notes,
            "",
            *(f"{name:{left}}" + "".join(f"  {cell:>{width}}" for cell in cells) for name, cells in rows.items()),
            "",
            "`raysearch train` weighs the embedding and the raw features together, and saves the model.",
            found.verdict.sentence,
        ]
    )


def _cell(interval: "Interval", spec: str) -> str:
    # The lower end, because a score's upper end is cut off at 1.
    return f"{interval.mean:{spec}} \N{PLUS-MINUS SIGN}{interval.mean - interval.low:.3f}"

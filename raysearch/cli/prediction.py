"""The `suggest`, `train` and `predict` commands."""

import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from raysearch.cli import files, tables, training
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions

if TYPE_CHECKING:
    from raysearch.prediction.predictor import Predictor

Run = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `select` wrote.")]
TaskOption = Annotated[
    Literal["classification", "regression"] | None, typer.Option(help="By default it follows from the target.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Fixes every random draw.")]
Labels = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="A filled-in file from `suggest`, whose labels join TABLE's. Repeatable."),
]

_LOADER = "raysearch.workflows.served_predictor"


@files.with_reading_options
def suggest(
    run: Run,
    table: tables.Table,
    output: files.Output,
    n: Annotated[int, typer.Option("-n", min=1, metavar="N", help="How many rows.")] = 40,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The column for the labels. Rows that have one are skipped.")
    ] = None,
    labels: Labels = None,
    task: TaskOption = None,
    seed: Seed = 0,
    decimal: tables.Decimal = None,
    force: files.Force = False,
    reading: ReadingOptions = INFERRED,
) -> None:
    """Write the rows that are most worth labelling next."""
    from raysearch.cli.terminal import say
    from raysearch.reporting.wording import count
    from raysearch.workflows.suggest import suggest as suggest_rows

    reading, earlier = files.reading_after_select(run, table, reading), labels or []
    found = suggest_rows(
        run,
        table,
        output,
        n,
        target=target,
        labels=earlier,
        task=task,
        seed=seed,
        decimal=decimal,
        reading=reading,
        force=force,
    )
    known = count(found.n_labelled, "label")
    why = "typical rows that together cover the table" + f", away from the {known} so far" * (found.n_labelled > 0)
    if found.by_doubt:
        why = f"a varied batch of those that a model of the {known} so far is least sure of"
    sheets = [word for file in (*earlier, output) for word in ("--labels", str(file))]
    arguments = shlex.join([str(run), str(table), "--target", target or "COL", *sheets])
    for line in (
        *found.notes,
        f"Wrote {count(len(found.rows), 'row')} to {output}: {why}.",
        f"Fill in {f'column {target!r}' if target else 'a column COL with their labels'}, then",
        f"  get more with: raysearch suggest {arguments} -n 20 -o NEXT.csv",
        f"  or train with: raysearch train {arguments} -o MODEL",
    ):
        say(line)


@files.with_reading_options
def train(
    run: Run,
    table: tables.Table,
    target: Annotated[str, typer.Option(metavar="COL", help="The column to predict. Its empty cells are skipped.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="A folder for the model.")],
    labels: Labels = None,
    task: TaskOption = None,
    seed: Seed = 0,
    decimal: tables.Decimal = None,
    no_mlflow: training.NoMlflow = False,
    reading: ReadingOptions = INFERRED,
) -> None:
    """Learn to predict a column from the rows in which it is filled, and save the model."""
    from raysearch.tracking import ModelFolder, logging_steps

    with logging_steps(run, enabled=not no_mlflow) as log_step:
        from raysearch.cli.terminal import say
        from raysearch.workflows.train import train as train_model

        reading = files.reading_after_select(run, table, reading)
        predictor, notes = train_model(
            run, table, target, output, labels=labels or [], task=task, seed=seed, decimal=decimal, reading=reading
        )
        say("\n".join([*notes, *_summary(predictor)]))
        say(f"Use it with: raysearch predict {shlex.quote(str(output))} TABLE -o predictions.csv")
        if not no_mlflow:
            # A copy, since the user may keep other files in the model's folder.
            with tempfile.TemporaryDirectory() as scratch:
                predictor.save(copy := Path(scratch, "model"))
                settings = {"table": table.name, "target": predictor.target, "seed": seed}
                model = ModelFolder(copy, loader=_LOADER, name="predictor")
                if uri := log_step(run, f"train {predictor.target}", settings, _metrics(predictor), model=model):
                    say(f"In MLflow it is {uri}.")


@files.with_reading_options
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The folder that `train` wrote.")],
    table: tables.Table,
    output: files.Output,
    decimal: tables.Decimal = None,
    force: files.Force = False,
    reading: ReadingOptions = INFERRED,
) -> None:
    """Write a prediction for each row of a table: its id columns, `prediction`, and each class's probability."""
    from raysearch.cli.terminal import say
    from raysearch.reporting.wording import count
    from raysearch.workflows.predict import predict as predict_table

    rows = predict_table(model, table, output, decimal=decimal, reading=reading, force=force)
    say(f"Wrote {count(rows, 'prediction')} to {output}.")


def _summary(predictor: "Predictor") -> list[str]:
    from raysearch.tables.names import listed, quoted

    ensemble = predictor.ensemble
    # A slip in typing a label makes a class of its own, which the user should see.
    classes = listed([str(each) for each in predictor.classes], most=12)
    task = f"{ensemble.n_classes} classes: {classes}" if ensemble.n_classes else "regression"
    return [
        f"Learnt {quoted(predictor.target)} ({task}) from {ensemble.n_labels:,} labels, with these weights:",
        *(f"  {member.weight:4.0%}  {member.name}" for member in ensemble.members),
        str(ensemble.expectation),
        "That is cross-validated, and holds for rows like the labelled ones. Rows from `suggest` are no fair sample: "
        "typical rows make it too high, and doubtful rows too low.",
    ]


def _metrics(predictor: "Predictor") -> dict[str, float]:
    ensemble, expected = predictor.ensemble, predictor.ensemble.expectation
    name = f"expected_{expected.metric}"
    return (
        {"labels": ensemble.n_labels, name: expected.score, f"{name}_low": expected.low, f"{name}_high": expected.high}
        | ({} if expected.roc_auc is None else {"expected_roc_auc": expected.roc_auc})
        | {f"weight/{member.name}": member.weight for member in ensemble.members}
    )

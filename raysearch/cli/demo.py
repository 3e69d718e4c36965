"""`demo`: the whole path from a table without labels to predictions, on scikit-learn's bundled digits."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from raysearch.cli import prediction, training
from raysearch.cli.evaluate import evaluate
from raysearch.cli.remote import command_line
from raysearch.cli.select import run_and_summarise

if TYPE_CHECKING:
    import pandas as pd

_ROUNDS = (40, 30, 30)


def demo(
    context: typer.Context,
    output: training.Output = Path("runs/demo"),
    max_steps: training.MaxSteps = None,
    local: training.Local = False,
    cluster: training.Cluster = None,
    gpus_per_trial: training.GpusPerTrial = None,
    dry_run: training.DryRun = False,
    no_mlflow: training.NoMlflow = False,
) -> None:
    """Select an encoder for scikit-learn's bundled digits, label 100 suggested rows, train, and predict the rest."""
    compute = training.run_here_or_exit(context)

    from sklearn.datasets import load_digits

    from raysearch.cli.terminal import say
    from raysearch.files import write_atomically
    from raysearch.tables.columns import ColumnChoices
    from raysearch.workflows.embed import embed
    from raysearch.workflows.select_plan import plan_select

    digits = load_digits(as_frame=True).frame
    plan = plan_select(
        digits,
        "digits",
        ColumnChoices(ignore=("target",)),
        max_steps=max_steps,
        command_line=command_line(),
    )
    run_and_summarise(plan, output, compute, dry_run=dry_run, mlflow=not no_mlflow)
    table, embeddings = output / "digits.parquet", output / "embeddings.parquet"
    write_atomically(table, digits.to_parquet())
    say(f"Embedded the {embed(output, table, embeddings):,} rows of {table} into {embeddings}.")
    _announce("evaluate", output, table, "--target", "target")
    evaluate([output], table, "target", no_mlflow=no_mlflow)
    label_and_predict(output, digits, no_mlflow=no_mlflow)


def label_and_predict(run: Path, digits: "pd.DataFrame", *, no_mlflow: bool) -> None:
    """Hide the labels, and fill in those of the suggested rows as a user would."""
    import pandas as pd

    from raysearch.cli.terminal import say
    from raysearch.files import write_atomically
    from raysearch.workflows.suggest import suggest

    table, model, predictions = run / "unlabelled.parquet", run / "model", run / "predictions.csv"
    write_atomically(table, digits.drop(columns="target").to_parquet())
    sheets: list[Path] = []
    options: list[object] = ["--target", "target"]
    labelled: list[int] = []
    for number, n in enumerate(_ROUNDS, 1):
        (sheet := run / f"round{number}.csv").unlink(missing_ok=True)
        _announce("suggest", run, table, *options, "-n", n, "-o", sheet)
        rows = suggest(run, table, sheet, n, target="target", labels=sheets).rows
        pd.read_csv(sheet).assign(target=digits["target"].to_numpy()[rows]).to_csv(sheet, index=False)
        say(f"Filled in the {n} labels from the data set, as you would in a spreadsheet.")
        sheets.append(sheet)
        options += ["--labels", sheet]
        labelled += rows.tolist()
    _announce("train", run, table, *options, "-o", model)
    prediction.train(run, table, "target", model, labels=sheets, no_mlflow=no_mlflow)
    _announce("predict", model, table, "-o", predictions)
    prediction.predict(model, table, predictions)
    right = (pd.read_csv(predictions)["prediction"] == digits["target"]).drop(labelled)
    say(f"From {len(labelled)} labels, {right.mean():.1%} of the other {len(right):,} rows are predicted correctly.")


def _announce(*words: object) -> None:
    from raysearch.cli.terminal import say

    say(f"\n$ raysearch {shlex.join(map(str, words))}")

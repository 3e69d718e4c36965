"""The `select` command: its options, and the summary that it prints."""

import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raysearch.cli import files, tables, training
from raysearch.cli.remote import command_line
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions

if TYPE_CHECKING:
    from raysearch.tune.running import Compute
    from raysearch.workflows.select_plan import SelectPlan


@files.with_reading_options
def select(
    context: typer.Context,
    table: tables.Table,
    output: training.Output = Path("runs/select"),
    searcher: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The rule that picks: uniformity (the default), balance, exhaustive, optuna or your own.",
        ),
    ] = None,
    space: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="A bundled space, such as paper, a YAML file, or YAML in braces. Unset: default."
        ),
    ] = None,
    keep: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Fuse up to N encoders. Unset: 4 for uniformity, else the searcher's pick."
        ),
    ] = None,
    no_fuse: Annotated[
        bool,
        typer.Option(
            "--no-fuse", help="One network's own output, as in the paper. The defaults become balance and paper."
        ),
    ] = False,
    budget: Annotated[
        str | None, typer.Option(metavar="TIME", help="Train for as long as fits in a time such as 90s or 10m.")
    ] = None,
    max_steps: training.MaxSteps = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the split and the training.")] = 0,
    ids: tables.Id = None,
    ignore: tables.Ignore = None,
    categorical: tables.Categorical = None,
    numeric: tables.Numeric = None,
    use: tables.Use = None,
    decimal: tables.Decimal = None,
    local: training.Local = False,
    cluster: training.Cluster = None,
    gpus_per_trial: training.GpusPerTrial = None,
    dry_run: training.DryRun = False,
    no_mlflow: training.NoMlflow = False,
    reading: ReadingOptions = INFERRED,
) -> None:
    """Search for an encoder for a table, without labels, and save the pick."""
    started = time.monotonic()
    compute = training.run_here_or_exit(context, "table")

    from raysearch.search.budget import Budget
    from raysearch.search.recipe import SAMPLER
    from raysearch.search.spaces import load_space
    from raysearch.tables.files.reading import read_table
    from raysearch.workflows.select_plan import plan_select

    candidates = load_space(space, ranges=searcher == SAMPLER) if space else None
    allowed = None if budget is None else Budget.parse(budget, started)
    choices = tables.column_choices(ids, ignore, categorical, numeric, use, decimal)
    plan = plan_select(
        read_table(table, reading),
        table.name,
        choices,
        candidates,
        searcher=searcher,
        keep=keep,
        fuse=not no_fuse,
        budget=allowed,
        seed=seed,
        max_steps=max_steps,
        command_line=command_line(),
        space_option=space,
        run=output,
    )
    plan.manifest.details["reading"] = reading.given()
    run_and_summarise(plan, output, compute, dry_run=dry_run, mlflow=not no_mlflow)


def run_and_summarise(plan: "SelectPlan", output: Path, compute: "Compute", *, dry_run: bool, mlflow: bool) -> None:
    """Run a plan, or only estimate it, and print the picks and the commands that can follow."""
    from raysearch.cli.terminal import progress_display, say
    from raysearch.reporting.selection.search import FinishedSearch
    from raysearch.runs.folder import RunFolder
    from raysearch.workflows.select import select as run_select

    folder = RunFolder(output)
    if dry_run:
        if plan.within_budget:
            folder.continued_by(plan.manifest)
            say(f"Rounds of up to {plan.n_models:,} models, each longer than the last, for as long as --budget allows.")
        else:
            training.announce_estimate(plan, folder, compute)
        raise typer.Exit
    with training.resumable(folder), progress_display(None if plan.within_budget else plan.n_models) as on_progress:
        selection, models = run_select(plan, folder, compute, on_progress, mlflow=mlflow)

    say(f"\nPicked {len(models)} of {len(selection.tried)} models:")
    for model in FinishedSearch.read(folder).picks:
        scores = model.outcome.scores
        assert scores is not None
        measured = f"uniformity {scores.uniformity:.3f}, shared alignment {scores.shared_alignment:.3f}"
        say(f"  {model.name}\n    {model.outcome.steps:,} steps; {measured}")
    for line in selection.why:
        say(line)
    say("These scores use no labels, so they cannot show that the embedding beats the raw features.")
    say(f"The report is {output / 'report.html'}.")
    say(f"Get rows to label with: raysearch suggest {shlex.quote(str(output))} TABLE --target COL -o labels.csv")
    say(f"Check it with: raysearch evaluate {shlex.quote(str(output))} TABLE --target COL")
    say(f"Use it with: raysearch embed {shlex.quote(str(output))} TABLE -o embeddings.parquet")

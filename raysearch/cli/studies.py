"""The `cc18`, `stab` and `tcga` commands."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from raysearch.cli import files, tables, training
from raysearch.cli.remote import command_line
from raysearch.cli.report import show_headline
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions

if TYPE_CHECKING:
    from raysearch.studies.protocol import Protocol
    from raysearch.tune.running import Compute
    from raysearch.workflows.plan import Plan

LONG_RUN_SECONDS = 2 * 3600

Preset = Annotated[Literal["paper", "quick"], typer.Option(help="quick: one split, and fewer rows and steps.")]
Datasets = Annotated[
    str | None, typer.Option(metavar="A,B", help="CC18 names, OpenML ids or files in --data-dir. Unset: the paper's.")
]
DataDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Read NAME.parquet from here instead of from OpenML.")
]
Splits = Annotated[int | None, typer.Option(min=1, metavar="N", help="The number of splits. Unset: the preset's.")]
MaxRows = Annotated[int | None, typer.Option(min=100, metavar="N", help="Use at most N rows a split.")]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16"] | None, typer.Option(help="The precision of training's matrix products.")
]


def cc18(
    context: typer.Context,
    output: training.Output = Path("runs/cc18"),
    preset: Preset = "paper",
    datasets: Datasets = None,
    data_dir: DataDir = None,
    space: training.SpaceName = "paper",
    splits: Splits = None,
    max_rows: MaxRows = None,
    max_steps: training.MaxSteps = None,
    precision: Precision = None,
    local: training.Local = False,
    cluster: training.Cluster = None,
    gpus_per_trial: training.GpusPerTrial = None,
    dry_run: training.DryRun = False,
    no_mlflow: training.NoMlflow = False,
) -> None:
    """Compare the balance rule with exhaustive ablation on the augmentation paper's OpenML-CC18 tables."""
    compute = training.run_here_or_exit(context, "data_dir")

    from raysearch.search.readings import space_to_continue
    from raysearch.search.spaces import load_space
    from raysearch.studies.cc18.plan import PAPER, PRESETS, plan_cc18
    from raysearch.studies.labelled import load_tables, table_names

    candidates = space_to_continue(load_space(space), output)
    labelled = load_tables(table_names(datasets, data_dir, PAPER.tables), data_dir)
    _run(context, plan_cc18(labelled, candidates, _protocol(context, PRESETS), command_line=command_line()), compute)


def stab(
    context: typer.Context,
    output: training.Output = Path("runs/stab"),
    preset: Preset = "paper",
    datasets: Datasets = None,
    data_dir: DataDir = None,
    space: training.SpaceName = "stab-table",
    splits: Splits = None,
    max_rows: MaxRows = None,
    max_steps: training.MaxSteps = None,
    precision: Precision = None,
    local: training.Local = False,
    cluster: training.Cluster = None,
    gpus_per_trial: training.GpusPerTrial = None,
    dry_run: training.DryRun = False,
    no_mlflow: training.NoMlflow = False,
) -> None:
    """Repeat Table 1 of the STab paper: STab against VIME, SubTab, SCARF and raw features, on four tables."""
    compute = training.run_here_or_exit(context, "data_dir")

    from raysearch.search.spaces import load_space
    from raysearch.studies.labelled import load_tables, table_names
    from raysearch.studies.stab.plan import PAPER, PRESETS, plan_stab

    candidates = load_space(space)
    labelled = load_tables(table_names(datasets, data_dir, PAPER.tables), data_dir)
    _run(context, plan_stab(labelled, candidates, _protocol(context, PRESETS), command_line=command_line()), compute)


@files.with_reading_options
def tcga(
    context: typer.Context,
    table: tables.Table,
    target: Annotated[str, typer.Option(metavar="COL", help="The column that holds each row's cancer type.")],
    task: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TYPE[:COL]",
            help="TYPE against the rest, or the binary column COL within TYPE. Repeatable.",
            show_default="the five largest types",
        ),
    ] = None,
    task_rows: Annotated[
        str, typer.Option(metavar="N,N,N", help="Each task's training, validation and test rows.")
    ] = "100,50,100",
    ignore: tables.Ignore = None,
    output: training.Output = Path("runs/tcga"),
    preset: Preset = "paper",
    space: training.SpaceName = "tcga",
    splits: Splits = None,
    max_rows: MaxRows = None,
    max_steps: training.MaxSteps = None,
    precision: Precision = None,
    local: training.Local = False,
    cluster: training.Cluster = None,
    gpus_per_trial: training.GpusPerTrial = None,
    dry_run: training.DryRun = False,
    no_mlflow: training.NoMlflow = False,
    reading: ReadingOptions = INFERRED,
) -> None:
    """Repeat the augmentation paper's genomics experiment on a table with a row a patient and a column a gene."""
    compute = training.run_here_or_exit(context, "table")

    from raysearch.search.readings import space_to_continue
    from raysearch.search.spaces import load_space
    from raysearch.studies.tcga.plan import PRESETS, plan_tcga
    from raysearch.studies.tcga.tasks import TaskRows
    from raysearch.tables.files.reading import read_table

    candidates, sizes = space_to_continue(load_space(space), output), TaskRows.parse(task_rows)
    plan = plan_tcga(
        read_table(table, reading),
        table.name,
        candidates,
        _protocol(context, PRESETS),
        target=target,
        tasks=task or (),
        sizes=sizes,
        ignore=ignore or (),
        command_line=command_line(),
    )
    _run(context, plan, compute)


def _protocol(context: typer.Context, presets: Mapping[str, "Protocol"]) -> "Protocol":
    """Return the preset, with the options that were given in place of its own values."""
    preset = presets[context.params["preset"]]
    given = {field.name: context.params[field.name] for field in fields(preset)}
    return replace(preset, **{name: value for name, value in given.items() if value is not None})


def _run(context: typer.Context, plan: "Plan", compute: "Compute") -> None:
    from raysearch.cli.terminal import progress_display, say
    from raysearch.runs.folder import RunFolder
    from raysearch.studies.protocol import run_study

    given, folder = context.params, RunFolder(Path(context.params["output"]))
    if training.announce_estimate(plan, folder, compute) > LONG_RUN_SECONDS and given["preset"] != "quick":
        say("That is a long run; it can be stopped and resumed. --preset quick is far shorter.")
    if given["dry_run"]:
        return
    with training.resumable(folder), progress_display(plan.n_models) as on_progress:
        run_study(plan, folder, compute, on_progress, mlflow=not given["no_mlflow"])
    show_headline(folder)

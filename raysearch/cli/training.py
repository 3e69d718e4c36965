"""The options and steps that all training commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raysearch.errors import RaysearchError

if TYPE_CHECKING:
    from raysearch.runs.folder import RunFolder
    from raysearch.tune.running import Compute
    from raysearch.workflows.plan import Plan

_WHERE = "Where it runs"
Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="RUN", help="The run folder. The same command resumes.")
]
SpaceName = Annotated[
    str, typer.Option(metavar="NAME|FILE", help="A YAML file, or a bundled space such as paper or ft-transformer.")
]
MaxSteps = Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop each model after at most N steps.")]
Local = Annotated[
    bool, typer.Option("--local", help="Run on this machine, even if a cluster is up.", rich_help_panel=_WHERE)
]
Cluster = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Run on the cluster that `ray up FILE` launched.", rich_help_panel=_WHERE),
]
GpusPerTrial = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=1,
        metavar="SHARE",
        help="Each trial's share of a GPU, or 0 for CPUs. By default it follows from the card and the table.",
        rich_help_panel=_WHERE,
    ),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Count the models and estimate the time.", rich_help_panel=_WHERE)
]
NoMlflow = Annotated[bool, typer.Option("--no-mlflow", help="Log nothing to MLflow; `report RUN` can do it later.")]


def run_here_or_exit(context: typer.Context, *file_parameters: str) -> "Compute":
    """Say where the run goes. If that is a cluster's head, run the command there and exit with its status."""
    from raysearch.cli.terminal import say
    from raysearch.cluster.destination import find_destination

    given = context.params
    destination = find_destination(local=given["local"], cluster=Path(given["cluster"]) if given["cluster"] else None)
    say(destination.description)

    from raysearch.runs.folder import MANIFEST, RunFolder
    from raysearch.search.spaces import is_inline, load_space, space_path
    from raysearch.tune.running import Compute

    compute = Compute(destination.address, given["gpus_per_trial"])
    if destination.cluster_file is None:
        return compute

    from raysearch.cli.remote import run_remotely
    from raysearch.search.recipe import SAMPLER
    from raysearch.tracking import sync

    inputs = {name: Path(given[name]) for name in (*file_parameters, "extensions") if given.get(name)}
    if given.get("space"):
        load_space(given["space"], ranges=given.get("searcher") == SAMPLER)
        if not is_inline(given["space"]):
            inputs["space"] = space_path(given["space"])
    output = Path(given["output"])
    status = run_remotely(destination.cluster_file, context, inputs, output)
    if not (given["dry_run"] or given["no_mlflow"]) and status in (0, 1) and (output / MANIFEST).exists():
        try:
            sync(RunFolder(output))
        except RaysearchError as error:
            # As in a local run, MLflow's trouble does not decide the exit status.
            say(f"warning: {error}")
    raise typer.Exit(status)


def announce_estimate(plan: "Plan", folder: "RunFolder", compute: "Compute") -> float:
    """Say how many models are left to train and for how long, and return the seconds."""
    from raysearch.cli.terminal import duration, say
    from raysearch.workflows.estimate import estimate

    found = estimate(plan, folder, compute)
    say(f"Up to {found.n_models:,} models to train: roughly {duration(found.seconds)} on {found.hardware}.")
    if found.caveat:
        say(found.caveat)
    return found.seconds


@contextmanager
def resumable(folder: "RunFolder") -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo(f"Stopped. Finished models are kept in {folder.path}; the same command continues.", err=True)
        raise typer.Exit(130) from None

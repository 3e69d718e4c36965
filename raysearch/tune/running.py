"""Runs searches to their picks, starting Ray only if the journal lacks a model."""

import logging
import os
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import joblib
import torch

from raysearch.errors import InputError, RaysearchError
from raysearch.pretraining.candidates import Candidate
from raysearch.runs.folder import RunFolder
from raysearch.runs.records import Selection
from raysearch.search import devices
from raysearch.search.dispatch import Dispatcher, Search
from raysearch.search.placement import place
from raysearch.search.work import Workload
from raysearch.tune.session import output_to, ray_session

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Compute:
    address: str | None = None  # of a Ray cluster; None starts Ray on this machine
    gpus_per_trial: float | None = None  # None works it out from the card and the table
    captures_output: bool = True  # whether the process's standard output and error go to the run's log meanwhile

    def __post_init__(self) -> None:
        share = self.gpus_per_trial
        if share is not None and share != 0 and not 0.01 <= share <= 1:
            raise InputError(
                f"--gpus-per-trial is {share:g}. A pack trains on one card: give 0.01 to 1, or 0 for CPUs."
            )


def run_searches(
    searches: Sequence[Search],
    candidates: Sequence[Candidate],
    workloads: Mapping[tuple[str, int], Workload],
    folder: RunFolder,
    compute: Compute,
    on_progress: Callable[[int], None],
) -> list[Selection]:
    """Run the searches on Ray Tune and return their picks.

    `candidates` show the shapes that the searches may ask for; `on_progress` gets the number of models done.
    """
    dispatcher = Dispatcher.resuming(searches, folder)
    if dispatcher.finished:
        return dispatcher.selections

    output = output_to(folder.ray_log) if compute.captures_output else nullcontext()
    with output, ray_session(compute.address) as embedded:
        # Only now: the session sets variables that Ray reads on import.
        import ray

        from raysearch.tune import scaling
        from raysearch.tune.capacity import alive_nodes, gpus_needed, possible_nodes
        from raysearch.tune.causes import cause_in

        try:
            # An embedded Ray has this machine alone, so no worker has to start to describe its nodes or its card.
            nodes = alive_nodes() if embedded else possible_nodes(wait_for_gpus=compute.gpus_per_trial != 0)
            matrices = [workload.matrix for workload in workloads.values()]
            n_gpus = gpus_needed(nodes, len(candidates) * len(matrices), compute.gpus_per_trial)
            card_memory = devices.card_memory if embedded else partial(scaling.card_memory, n_gpus)
            placement = place(candidates, matrices, nodes, card_memory, compute.gpus_per_trial)
            from raysearch.tune.tuning import tune_until_finished

            logger.info("Training with %s.", placement.description)
            on_progress(dispatcher.n_done)
            tune_until_finished(dispatcher, workloads, placement, lambda: on_progress(dispatcher.n_done))
        except ray.exceptions.RayError as error:
            with suppress(OSError), folder.ray_log.open("a", encoding="utf-8") as log:
                traceback.print_exc(file=log)
            raise RaysearchError(
                f"a Ray worker failed ({cause_in(str(error))}); {folder.ray_log} has more. "
                "Finished models are kept, and the same command continues."
            ) from error
    return dispatcher.selections


def count_devices(compute: Compute) -> tuple[int, int]:
    """Return the CPUs and GPUs that a run could use, once a cluster has scaled up."""
    if compute.address is None:
        cpus, gpus = joblib.cpu_count(), torch.cuda.device_count()
    else:
        with output_to(Path(os.devnull)), ray_session(compute.address):
            from raysearch.tune.capacity import possible_nodes

            cpus, gpus = (int(sum(amounts)) for amounts in zip(*possible_nodes(), strict=True))
    return cpus, 0 if compute.gpus_per_trial == 0 else gpus

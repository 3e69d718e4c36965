"""Decides whether a `fit` trains in the caller's process or on Ray."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import joblib
import torch

from raysearch.errors import InputError
from raysearch.pretraining.methods import METHODS
from raysearch.pretraining.schedule import TYPICAL_EPOCHS, steps_per_epoch
from raysearch.ray_internals import is_worker
from raysearch.search.executor import InProcess
from raysearch.tune.running import Compute
from raysearch.workflows.plan import Plan

# Threads take turns at the interpreter, so past this many, processes train faster.
MAX_THREADS = 4
# Steps of all models together. About two minutes of one core, against Ray's ten seconds to start.
RAY_STEPS = 20_000
_ray_is_ours, _tuning = threading.Event(), threading.Lock()


@contextmanager
def compute_for(plan: Plan, asked: Compute) -> Iterator[Compute | InProcess]:
    """Yield where the plan trains: within a Ray worker's resources, on the caller's Ray, on a new one, or here."""
    on_ray, here = replace(asked, captures_output=False), InProcess(gpus_per_trial=asked.gpus_per_trial)
    if _ray_is_ours.is_set():  # another thread's `fit` started it, and will stop it
        yield here
    elif context := _ray_context():
        if is_worker(context):
            yield _within(context.get_assigned_resources(), asked.gpus_per_trial)
        else:
            with _tuning:  # Tune takes its settings from the environment, which all threads share
                yield on_ray
    elif _ray_pays(plan, asked.gpus_per_trial) and _can_start_ray():
        _ray_is_ours.set()
        try:
            yield on_ray
        finally:
            _ray_is_ours.clear()
    else:
        yield here


def _ray_context() -> Any:
    """Return Ray's runtime context, or None if this process is not connected. It never imports Ray."""
    ray: Any = sys.modules.get("ray")
    # Another thread may be half-way through importing it.
    return ray.get_runtime_context() if hasattr(ray, "is_initialized") and ray.is_initialized() else None


def _within(resources: dict[str, float], gpus_per_trial: float | None) -> InProcess:
    """Return compute limits within the resources that Ray gave this trial or task."""
    gpus = min(resources.get("GPU", 0), 1) if torch.cuda.is_available() else 0
    if gpus_per_trial and not gpus:
        raise InputError(
            f"gpus_per_trial is {gpus_per_trial:g}, but this Ray trial or task has no GPU that torch can use. "
            "Give it one in its resources, or leave gpus_per_trial out."
        )
    cpus = max(1, int(resources.get("CPU", 0)))
    return InProcess(cpus, gpus if gpus_per_trial is None else min(gpus, gpus_per_trial))


def _ray_pays(plan: Plan, gpus_per_trial: float | None) -> bool:
    """Return whether the search is long, and Ray would reach cores or GPUs that one process cannot keep busy."""
    gpus = 0 if gpus_per_trial == 0 else torch.cuda.device_count()
    reaches_more = gpus > 1 if gpus else min(joblib.cpu_count(), plan.n_models) > MAX_THREADS
    return reaches_more and _expected_steps(plan) >= RAY_STEPS


def _expected_steps(plan: Plan) -> int:
    total = 0
    for (table, _), workload in plan.workloads.items():
        n_rows = len(workload.matrix.train)
        for candidate in plan.expected[table]:
            steps, patience = METHODS[candidate.method].limits(candidate, n_rows)
            if patience is not None:
                steps = min(steps, TYPICAL_EPOCHS * steps_per_epoch(n_rows, candidate.batch_size))
            total += min(steps, workload.max_steps or steps)
    return total


def _can_start_ray() -> bool:
    """Return whether Ray can start here: it installs signal handlers, and needs the standard streams' descriptors."""
    try:
        sys.stdout.fileno(), sys.stderr.fileno()
    except (AttributeError, OSError, ValueError):
        return False
    return threading.current_thread() is threading.main_thread()

"""The paper's 84 models with validation and scoring, on all cores or one GPU, against baseline B."""

import os
import tempfile
import time
from collections.abc import Sequence
from itertools import cycle, islice, product
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from benchmarks.speed import samples
from benchmarks.speed.baselines import BATCH_SIZE
from benchmarks.speed.setting import Setting
from benchmarks.speed.timing import against_target
from raysearch.pretraining.schedule import steps_per_epoch
from raysearch.runs.folder import RunFolder
from raysearch.search.devices import claim_device
from raysearch.search.dispatch import Search
from raysearch.search.rules import Exhaustive
from raysearch.search.spaces import Space
from raysearch.search.work import Pack, Workload, train_pack
from raysearch.tables.columns import ColumnChoices
from raysearch.tables.matrix import Matrix
from raysearch.tune.running import Compute, run_searches
from raysearch.tune.session import output_to, ray_session
from raysearch.workflows.select_plan import plan_select

PRECISIONS = ("float32", "bfloat16")
_SHOWN = ["steps", "uniformity", "alignment", "shared_alignment", "effective_rank"]


def search(setting: Setting) -> None:
    """An 84-model search against Ray Tune with one model in each trial (B)."""
    matrix = samples.matrix(setting.tiny)
    space = Space("paper-defaults", tuple(setting.candidates("paper-defaults", 4 if setting.tiny else 84)))
    seeds, n_epochs = (range(3), 4) if setting.on_gpu else (range(1), 2)
    # On a GPU B is slower in bfloat16, since it waits for launches and autocast adds some.
    precisions = setting.only or (PRECISIONS[:1] if setting.on_gpu else PRECISIONS)
    timed, lines = {}, []
    with output_to(Path(os.devnull)), ray_session(None):
        # Only now: the session sets variables that Ray reads on import.
        import ray

        from benchmarks.speed.tune_baseline import run_trials

        shares = _shares(int(ray.cluster_resources()["CPU"]), setting)
        paces = []
        for slots, share in shares:
            # Three trials for each process. The first, which warms it up, is the slowest, so the median is not it.
            some = list(islice(cycle(product(space.candidates, seeds)), 3 * slots))
            trials = run_trials(some, matrix, n_epochs, share)
            paces.append(slots / (trials.ended - trials.began).median())
            lines.append(f"B with {share} for each trial: {paces[-1]:.2f} models a second")
        best = shares[paces.index(max(paces))][1]

        for precision in precisions:
            own = space.replace(precision=precision)
            started, trials = time.time(), run_trials(list(product(own.candidates, seeds)), matrix, n_epochs, best)
            timed[f"B, {precision}"] = _summary(started, trials)
            started, trials = time.time(), run_search(own, matrix, seeds, n_epochs, setting)
            timed[f"raysearch, {precision}"] = _summary(started, trials)

    table = pd.DataFrame(timed).T
    print(*lines, f"{len(space.candidates) * len(seeds)} models; seconds, then the models' means", sep="\n")
    print(table.to_string(float_format="{:.3f}".format))
    for precision in precisions:
        ratio = table.loc[f"B, {precision}"] / table.loc[f"raysearch, {precision}"]
        measured = f"{ratio['warm']:.2f}x B; {ratio['whole']:.2f}x with the start of the workers"
        against_target(f"Search in {precision}", measured, "30x" if setting.on_gpu else "1.6x")


def default(setting: Setting) -> None:
    """The training and scoring of the default `select`, on 5,000 x 60, with Ray warm."""
    frame = samples.table(300 if setting.tiny else 5_000, 60).drop(columns="target")
    plan = plan_select(frame, "table", ColumnChoices(), setting.space("default"))
    with output_to(Path(os.devnull)), ray_session(None):
        trials = run_search(setting.space("default"), plan.matrix, [0], 1 if setting.tiny else 1_000, setting)
    measured = f"{trials.ended.max() - trials.began.min():.1f} s"
    against_target("Training the default", measured, "3 s" if setting.on_gpu else "none on a CPU")


def operators(setting: Setting) -> None:
    """Where one CPU pack of the search spends its time, by torch's operators."""
    matrix, device = samples.matrix(setting.tiny), claim_device(0.0)
    workload = Workload(matrix, 2 * steps_per_epoch(len(matrix.train), BATCH_SIZE))
    for precision in setting.only or PRECISIONS:
        pack = Pack("table", 0, tuple(setting.candidates("paper-defaults", 84, precision=precision)[::8]))
        train_pack(pack, Workload(matrix, 1), device)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            train_pack(pack, workload, device)
        times = pd.Series({event.key: event.self_cpu_time_total for event in profile.key_averages()})
        print(precision, (times / times.sum()).nlargest(8).to_string(float_format="{:.0%}".format), sep="\n")


def _shares(n_cpus: int, setting: Setting) -> list[tuple[int, dict[str, float]]]:
    """What B may give each trial, and how many then run at a time."""
    if setting.on_gpu:
        return [(slots, {"cpu": 1, "gpu": 1 / slots}) for slots in sorted({min(n, n_cpus) for n in (4, 8, 16)})]
    return [(n_cpus // cpus, {"cpu": cpus, "gpu": 0}) for cpus in (1, 2) if cpus <= n_cpus]


def run_search(space: Space, matrix: Matrix, seeds: Sequence[int], n_epochs: int, setting: Setting) -> pd.DataFrame:
    workload = Workload(matrix, n_epochs * steps_per_epoch(len(matrix.train), BATCH_SIZE))
    ends: list[float] = []  # for each model, in the journal's order
    with tempfile.TemporaryDirectory() as path:
        folder = RunFolder(Path(path))
        run_searches(
            [Search("exhaustive", Exhaustive(space), "table", tuple(seeds))],
            space.candidates,
            {("table", seed): workload for seed in seeds},
            folder,
            Compute(gpus_per_trial=None if setting.on_gpu else 0),
            lambda n_done: ends.extend([time.time()] * (n_done - len(ends))),
        )
        records = list(folder.journal.latest().values())
    if failed := [record.outcome.reason for record in records if record.outcome.status == "failed"]:
        raise RuntimeError(failed[0])
    trials = pd.DataFrame([record.row() for record in records]).assign(ended=ends)
    # The packs of one trial overlap, so each has its own beginning.
    packs = [trials.ended, trials.seed, pd.Series([record.candidate.shape for record in records])]
    return trials.assign(began=trials.ended - trials.groupby(packs).seconds.transform("sum"))


def _summary(started: float, trials: pd.DataFrame) -> dict[str, Any]:
    """`warm` runs from the first trial's beginning, when a worker has imported torch, to the last one's end."""
    seconds = {"whole": time.time() - started, "warm": trials.ended.max() - trials.began.min()}
    return seconds | dict(trials[_SHOWN].mean())

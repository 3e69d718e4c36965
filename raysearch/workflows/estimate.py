"""Estimates how long a plan will take, from a few training steps timed on this machine."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from raysearch.prediction.finetuning import BATCH_SIZE, RELATIVE_COST, FineTunes
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.ft_transformer import FtTransformer
from raysearch.pretraining.methods import METHODS
from raysearch.pretraining.packs import pretrain
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.schedule import TYPICAL_EPOCHS, steps_per_epoch
from raysearch.runs.folder import RunFolder
from raysearch.search.work import Pack, Workload, train_pack
from raysearch.tables.matrix import Matrix
from raysearch.tune.running import Compute, count_devices
from raysearch.workflows.plan import Plan

TYPICAL_FINE_TUNING_EPOCHS = 15
# One epoch with its validation, in a study's proportion of seven batches to one.
_TIMED_STEPS = 7
_TIMED_TABLES = 5
_TIMED_TRANSFORMER_ROWS, _TIMED_TRANSFORMER_INPUTS = 8, 24


@dataclass(frozen=True)
class TimeEstimate:
    n_models: int
    seconds: float
    hardware: str
    caveat: str


def estimate(plan: Plan, folder: RunFolder, compute: Compute) -> TimeEstimate:
    """Estimate the time to train the models that the folder lacks. It changes nothing, and launches no worker."""
    folder.continued_by(plan.manifest)
    done = Counter(model[:2] for model, record in folder.journal.latest().items() if record.outcome.status != "failed")
    left = {split: max(0, len(plan.expected[split[0]]) - done[split]) for split in plan.workloads}
    n_cpus, n_gpus = count_devices(compute)
    on_gpu = n_gpus > 0 and torch.cuda.is_available()
    device = torch.device("cuda" if on_gpu else "cpu")

    matrices = {table: workload.matrix for (table, _), workload in plan.workloads.items()}
    shapes = {each.shape: each for expected in plan.expected.values() for each in expected}
    timed = {
        shape: _seconds_by_table(candidate, matrices, device)
        for shape, candidate in shapes.items()
        if any(left.values()) and METHODS[candidate.method].stopping(candidate, 2)[0]
    }
    seconds, shapes_of = 0.0, {table: Counter(each.shape for each in plan.expected[table]) for table in plan.expected}
    for (table, seed), workload in plan.workloads.items():
        for shape in timed:
            n_models = shapes_of[table][shape] * left[table, seed] / len(plan.expected[table])
            seconds += n_models * _expected_steps(shapes[shape], workload) * timed[shape][table]

    if any(left.values()):
        seconds += sum(left.values()) * _seconds_besides_training(plan, device)
    seconds /= n_gpus if on_gpu else max(1, n_cpus)

    caveats = []
    stop_early = any(METHODS[each.method].limits(each, 2)[1] for each in shapes.values())
    if stop_early and any(workload.max_steps is None for workload in plan.workloads.values()):
        caveats.append(f"This assumes that early stopping comes after about {TYPICAL_EPOCHS} epochs.")
    if n_gpus and not on_gpu:
        caveats.append(f"The run will use up to {n_gpus} GPUs instead; this node has none to time.")
    hardware = f"{n_gpus} x {torch.cuda.get_device_name()}" if on_gpu else f"{n_cpus} CPU cores"
    return TimeEstimate(sum(left.values()), seconds, hardware, " ".join(caveats))


def _expected_steps(candidate: Candidate, workload: Workload) -> float:
    n_rows, cap = len(workload.matrix.train), workload.max_steps or math.inf
    limit, patience = METHODS[candidate.method].limits(candidate, n_rows)
    steps = min(cap, limit, TYPICAL_EPOCHS * steps_per_epoch(n_rows, candidate.batch_size) if patience else limit)
    labelled: list[int] = workload.judge.n_labelled if isinstance(workload.judge, FineTunes) else []
    fine_tuning = (min(cap, TYPICAL_FINE_TUNING_EPOCHS * steps_per_epoch(n, BATCH_SIZE)) for n in labelled)
    return steps + RELATIVE_COST * sum(fine_tuning)


def _seconds_by_table(candidate: Candidate, matrices: Mapping[str, Matrix], device: torch.device) -> dict[str, float]:
    """Estimate the seconds that one step of one model takes on each table."""
    by_width = sorted(matrices.values(), key=lambda matrix: len(matrix.source))
    if candidate.encoder == "mlp":
        ends = {len(each.source): each for each in (by_width[0], by_width[-1])}
        timed = [_seconds_a_step(candidate, matrix, device) for matrix in ends.values()]
        return {table: float(np.interp(len(each.source), list(ends), timed)) for table, each in matrices.items()}

    # A transformer's step on a wide table can take minutes, so a small one is timed and scaled by what it holds.
    def size(batch_size: int, matrix: Matrix) -> int:
        transformer = FtTransformer(candidate.width, candidate.depth, torch.tensor(matrix.source), RandomStream(0))
        return batch_size * transformer.floats_a_row(int(matrix.source.max()) + 1)

    small = candidate if device.type == "cuda" else candidate.replace(batch_size=_TIMED_TRANSFORMER_ROWS)
    sample = _timed_rows(by_width[0], small.batch_size)
    narrow = Matrix(*(part[..., :_TIMED_TRANSFORMER_INPUTS] for part in vars(sample).values()))
    rate = _seconds_a_step(small, narrow, device) / size(small.batch_size, narrow)
    return {table: rate * size(candidate.batch_size, matrix) for table, matrix in matrices.items()}


def _timed_rows(matrix: Matrix, batch_size: int) -> Matrix:
    return replace(matrix, train=matrix.train[: _TIMED_STEPS * batch_size], validation=matrix.validation[:batch_size])


def _seconds_a_step(candidate: Candidate, matrix: Matrix, device: torch.device) -> float:
    """Time one model's step with validation, as the difference between a long run and a short one."""
    rows = DeviceMatrix.from_matrix(_timed_rows(matrix, candidate.batch_size), device)
    pack: Sequence[Candidate] = [candidate] * (1 if candidate.trains_alone else _timed_models(device))
    # A GPU has captured all its graphs after two epochs, and replays them in a fraction of that time.
    timings, n_epochs = [], (2, 20) if device.type == "cuda" and not candidate.trains_alone else (1, 3)
    with _one_thread():
        for max_steps in (1, *(each * _TIMED_STEPS for each in n_epochs)):
            started = time.perf_counter()
            n_steps = pretrain(pack, rows, 0, max_steps)[1][0].steps
            timings.append((time.perf_counter() - started, n_steps))
    (short, few), (long, many) = timings[1:]
    return ((long - short) / (many - few) if many > few and long > short else long / many) / len(pack)


def _seconds_besides_training(plan: Plan, device: torch.device) -> float:
    """Time one model's scoring and probe, as the mean over a few of the tables."""
    splits = list({table: (table, seed) for table, seed in plan.workloads}.values())
    timings = []
    for table, seed in splits[:: math.ceil(len(splits) / _TIMED_TABLES)]:
        workload = plan.workloads[table, seed]
        judge = workload.judge
        if isinstance(judge, FineTunes):
            judge = judge.limited_to(1)
        # A transformer's scoring is as slow to time as its steps, and small beside them.
        pack = Pack(table, seed, (plan.expected[table][0].replace(encoder="mlp"),) * _timed_models(device))
        with _one_thread():
            trained = train_pack(pack, Workload(workload.matrix, 1, judge), device)
        timings.append(trained.records[0].seconds)
    return float(np.mean(timings))


def _timed_models(device: torch.device) -> int:
    return 24 if device.type == "cuda" else 2


@contextmanager
def _one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)

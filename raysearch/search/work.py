"""A trial's task, the training that it does, and its result."""

import time
import traceback
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import safetensors.torch
import torch

from raysearch.pretraining import graphs
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.cuda_streams import own_stream, side_by_side
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.methods import candidate_from_json
from raysearch.pretraining.networks import Weights, take_models
from raysearch.pretraining.packs import pretrain
from raysearch.pretraining.registry import Bundle
from raysearch.runs.records import ModelId, Record
from raysearch.search.devices import device_name, is_out_of_memory, spoils_process
from raysearch.tables.matrix import Matrix

# Measures a pack's encoders with labels: (one of its candidates, weights, rows) to metrics for each model.
Judge = Callable[[Candidate, Weights, DeviceMatrix], list[dict[str, float]]]


@dataclass(frozen=True)
class Workload:
    """One split of one table to train on. With a judge, a trial returns metrics instead of weights."""

    matrix: Matrix
    max_steps: int | None = None
    judge: Judge | None = None


@dataclass(frozen=True)
class Pack:
    table: str
    seed: int
    candidates: tuple[Candidate, ...]

    @property
    def split(self) -> tuple[str, int]:
        return self.table, self.seed

    @property
    def ids(self) -> list[ModelId]:
        return [ModelId(self.table, self.seed, candidate.key) for candidate in self.candidates]

    def of(self, candidates: Sequence[Candidate]) -> "Pack":
        return Pack(self.table, self.seed, tuple(candidates))

    def among(self, models: Collection[ModelId]) -> "Pack":
        return self.of([each for each, model in zip(self.candidates, self.ids, strict=True) if model in models])

    def cut(self, n_pieces: int) -> list["Pack"]:
        ends = [len(self.candidates) * piece // n_pieces for piece in range(n_pieces + 1)]
        return [self.of(self.candidates[ends[piece] : ends[piece + 1]]) for piece in range(n_pieces)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Take along the code of the extensions that it needs, which a worker may be unable to import."""
        if extensions := {each for candidate in self.candidates for each in candidate.extensions}:
            candidates = [each.to_json() for each in self.candidates]
            return _pack_with, (Bundle.of(extensions), self.table, self.seed, candidates)
        return Pack, (self.table, self.seed, self.candidates)


def _pack_with(extensions: Bundle, table: str, seed: int, candidates: list[dict[str, Any]]) -> Pack:
    extensions.install()
    return Pack(table, seed, tuple(map(candidate_from_json, candidates)))


@dataclass(frozen=True)
class TrainedPack:
    records: list[Record]
    weights: dict[str, bytes]  # safetensors by candidate key, for the usable models
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class FailedPack:
    reason: str
    may_fit_in_halves: bool
    traceback: str = ""


def train_packs(
    packs: Sequence[Pack], workloads: Sequence[Workload], device: torch.device
) -> list[TrainedPack | FailedPack]:
    """Train a trial's packs side by side. An error fails its own pack, unless a new process could do better."""

    def attempt(pack: Pack, workload: Workload) -> TrainedPack | FailedPack:
        try:
            return train_pack(pack, workload, device)
        except Exception as error:
            if spoils_process(error):
                raise
            return FailedPack(f"{type(error).__name__}: {error}", is_out_of_memory(error), traceback.format_exc())

    return side_by_side([partial(attempt, *each) for each in zip(packs, workloads, strict=True)])


def train_pack(pack: Pack, workload: Workload, device: torch.device) -> TrainedPack:
    """Pretrain and score a pack, and return its weights or what its judge measured."""
    with own_stream(device):
        return _train_pack(pack, workload, device)


def _train_pack(pack: Pack, workload: Workload, device: torch.device) -> TrainedPack:
    started = time.perf_counter()
    rows = DeviceMatrix.from_matrix(workload.matrix, device)
    weights, outcomes = pretrain(pack.candidates, rows, pack.seed, workload.max_steps)

    judged: dict[int, dict[str, float]] = {}
    saved: dict[str, bytes] = {}
    if workload.judge is None:
        for place, outcome in enumerate(outcomes):
            if outcome.status == "ok":
                saved[pack.candidates[place].key] = safetensors.torch.save(take_models(weights, [place]))
    elif finite := [place for place, outcome in enumerate(outcomes) if outcome.status != "diverged"]:
        judged = dict(zip(finite, workload.judge(pack.candidates[0], take_models(weights, finite), rows), strict=True))

    seconds = (time.perf_counter() - started) / len(outcomes)
    trained_on = device_name(device, pack.candidates[0].precision)
    records = [
        Record(pack.table, pack.seed, candidate, outcome, judged.get(place, {}), seconds, trained_on)
        for place, (candidate, outcome) in enumerate(zip(pack.candidates, outcomes, strict=True))
    ]
    return TrainedPack(records, saved, tuple(graphs.failures.values()))

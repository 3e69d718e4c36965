"""Pretrain one pack and score each of its models without labels."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import torch
from torch import Tensor

from raysearch.pretraining.augmentations import Corruption, usable_augmentations
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.cuda_streams import read
from raysearch.pretraining.device_matrix import CompactTensor, DeviceMatrix
from raysearch.pretraining.method import Method
from raysearch.pretraining.methods import METHODS
from raysearch.pretraining.networks import Weights
from raysearch.pretraining.outcomes import Outcome, Scores
from raysearch.pretraining.own_scores import own_scores
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.scores import alignment, effective_rank, uniformity
from raysearch.pretraining.trainer import History, Trainer

SHARED_RATE = 0.4
COLLAPSED_RANK = 4.0
# Rows that differ by rounding alone can have any rank, but their uniformity is as small as this.
COLLAPSED_UNIFORMITY = 1e-5
CURVE_POINTS = 25
# Enough to tell whether the table itself has a low rank.
_RANK_ROWS = 512
# Drawing a positive takes some ten times the memory of its cells.
_CELLS_AT_ONCE = 2**20


class Pretraining:
    """One pack's pretraining, which can be scored whenever its `trainer` pauses."""

    def __init__(
        self, candidates: Sequence[Candidate], rows: DeviceMatrix, seed: int, max_steps: int | None = None
    ) -> None:
        if len({candidate.shape for candidate in candidates}) != 1:
            raise ValueError("the candidates of a pack must have one shape")
        self._method = method = METHODS[candidates[0].method](candidates, rows, RandomStream(seed))
        self.trainer = Trainer(method, method.initial_weights(), method.schedule(max_steps), method.random_stream)

    def result(self) -> tuple[Weights, list[Outcome]]:
        """Return the pack's encoder weights as they are now, and one outcome for each candidate."""
        weights = self.trainer.weights()
        return self._method.encoder.own(weights), outcomes_of(self._method, weights, self.trainer.histories)


def pretrain(
    candidates: Sequence[Candidate], rows: DeviceMatrix, seed: int, max_steps: int | None = None
) -> tuple[Weights, list[Outcome]]:
    """Return the pack's encoder weights and one outcome for each candidate."""
    pretraining = Pretraining(candidates, rows, seed, max_steps)
    with closing(pretraining.trainer) as trainer:
        trainer.run()
    return pretraining.result()


def outcomes_of(method: Method[Any], weights: Weights, histories: Sequence[History]) -> list[Outcome]:
    """Score a trained pack, and tell which of its models are usable."""
    least_rank = min(COLLAPSED_RANK, effective_rank(method.rows.validation[:_RANK_ROWS][None]).item() / 2)
    return [_outcome(*each, least_rank) for each in zip(histories, score(method, weights), strict=True)]


@torch.no_grad()
def score(method: Method[Any], weights: Weights) -> list[Scores]:
    """Return each model's label-free scores on the validation rows, in full precision however the pack was trained."""

    def read_out(encoded: Tensor) -> Tensor:
        return method.head(weights, encoded) if method.settings.scored_output == "head" else encoded

    def mean_alignment(pairs: Iterable[tuple[Tensor, Tensor]]) -> list[Any]:
        parts = [(alignment(read_out(first), read_out(second)), first.shape[1]) for first, second in pairs]
        if not parts:
            return [None] * len(method.candidates)
        return read(torch.stack([part * n for part, n in parts]).sum(0) / sum(n for _, n in parts))

    def shared_pairs() -> Iterator[tuple[Tensor, Tensor]]:
        for some, positives in shared_positives(method.rows, method.random_stream):
            yield encoded[:, some], method.encoder(weights, positives)

    validation = method.rows.validation
    if isinstance(validation, CompactTensor):
        blocks = validation.split(max(1, _CELLS_AT_ONCE // validation.n_inputs))
        encoded = torch.cat([method.encoder(weights, block) for block in blocks], dim=1)
    else:
        encoded = method.encoder(weights, validation)
    embedding = read_out(encoded)
    columns = (
        read(uniformity(embedding, method.settings.uniformity_t)),
        mean_alignment(method.own_pairs(weights)),
        mean_alignment(shared_pairs()),
        read(effective_rank(embedding)),
        own_scores(method.settings.scores, embedding, method.rows),
    )
    return [Scores(*values) for values in zip(*columns, strict=True)]


def shared_positives(rows: DeviceMatrix, random_stream: RandomStream) -> Iterator[tuple[slice, Tensor]]:
    """Yield blocks of validation rows under each augmentation, so that all candidates are scored on the same pairs."""
    size = max(1, _CELLS_AT_ONCE // rows.n_inputs)
    for name in usable_augmentations(has_numeric=bool(rows.numeric.any())):
        for first in range(0, len(rows.validation), size):
            some, block_stream = slice(first, first + size), random_stream.of("shared positives", name, first)
            yield (
                some,
                Corruption(rows.validation[some], rows, block_stream.on(rows.train.device)).apply(name, SHARED_RATE),
            )


def _outcome(history: History, scores: Scores, least_rank: float) -> Outcome:
    course: dict[str, Any] = {
        "steps": len(history.losses),
        "kept_step": history.kept_step,
        "loss_curve": _curve(history.losses),
        "validation_curve": tuple(history.validation),
    }
    if history.diverged:
        return Outcome("diverged", "the loss stopped being finite", **course)
    if not all(value is None or math.isfinite(value) for value in scores.as_dict().values()):
        return Outcome("diverged", "the embedding is not finite", **course)
    if scores.uniformity < COLLAPSED_UNIFORMITY:
        return Outcome("collapsed", "all rows have the same embedding", scores, **course)
    if scores.effective_rank < least_rank:
        reason = f"the embedding's effective rank is {scores.effective_rank:.1f}, under {least_rank:.1f}"
        return Outcome("collapsed", reason, scores, **course)
    return Outcome("ok", "", scores, **course)


def _curve(losses: list[float]) -> tuple[tuple[int, float], ...]:
    stride = max(1, math.ceil(len(losses) / CURVE_POINTS))
    points = (
        (min(first + stride, len(losses)), float(np.mean(losses[first : first + stride])))
        for first in range(0, len(losses), stride)
    )
    return tuple(point for point in points if math.isfinite(point[1]))

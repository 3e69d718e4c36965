"""Measure pretrained encoders with labels, after their label-free scores are fixed.

A judge holds one split's labels and test rows, which nothing else in a trial can see.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from raysearch.prediction.finetuning import Classification, Labelled, auroc, fine_tune
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.cuda_streams import read
from raysearch.pretraining.device_matrix import DeviceMatrix, to_device
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.networks import Weights, take_models
from raysearch.studies.alternatives import extra_trees_accuracy, fused_default_metrics
from raysearch.studies.probes import fit_probes
from raysearch.studies.tcga.tasks import BinaryTask, column_name

Metrics = list[dict[str, float]]  # for each model of a pack
# A pack's embeddings of a whole table would not fit in its memory, so it is probed in this many parts.
_PROBED_PARTS = 4


@dataclass(frozen=True, kw_only=True)
class FineTuningJudge(ABC):
    n_classes: int
    seed: int
    max_steps: int | None

    @property
    @abstractmethod
    def n_labelled(self) -> list[int]:
        """The training rows of each fine-tuning that a model goes through."""

    @abstractmethod
    def __call__(self, candidate: Candidate, encoders: Weights, rows: DeviceMatrix) -> Metrics: ...

    def limited_to(self, max_steps: int) -> Self:
        return replace(self, max_steps=max_steps)

    def _fine_tune(
        self, candidate: Candidate, encoders: Weights, rows: DeviceMatrix, training: Labelled, validation: Labelled
    ) -> tuple[Classification, Weights, list[int]]:
        objective, tuned, histories = fine_tune(
            candidate,
            encoders,
            training,
            validation,
            n_classes=self.n_classes,
            seed=self.seed,
            max_steps=self.max_steps,
            source=rows.source,
        )
        return objective, tuned, [len(history.losses) for history in histories]


@dataclass(frozen=True)
class AccuracyJudge(FineTuningJudge):
    """Fine-tunes on the labelled part of the pretraining rows, and fits a probe there.

    The control's row also gets the metrics of what needs no search: raw features, extra trees and the fused default.
    """

    training_labels: NDArray[np.int64]  # of the first training rows, which are in shuffled order
    validation_labels: NDArray[np.int64]
    test_rows: NDArray[np.float32]
    test_labels: NDArray[np.int64]

    @property
    def n_labelled(self) -> list[int]:
        return [len(self.training_labels)]

    def __call__(self, candidate: Candidate, encoders: Weights, rows: DeviceMatrix) -> Metrics:
        device = rows.train.device
        training = Labelled(rows.train[: len(self.training_labels)], to_device(self.training_labels, device))
        validation = Labelled(rows.validation[:], to_device(self.validation_labels, device))
        test = Labelled(to_device(self.test_rows, device), to_device(self.test_labels, device))

        task, tuned, steps = self._fine_tune(candidate, encoders, rows, training, validation)
        with torch.no_grad():
            probes = fit_probes(task.encoder(encoders, training.rows), training.labels, standardise=True)
            metrics: dict[str, Sequence[float]] = {
                "accuracy": task.accuracy(tuned, test),
                "validation_accuracy": task.accuracy(tuned, validation),
                "validation_loss": read(task.validation_loss(tuned)),
                "fine_tuning_steps": steps,
                "probe_accuracy": probes.accuracy(task.encoder(encoders, test.rows), test.labels),
            }
        if candidate.method == "control":
            raw = fit_probes(training.rows[None], training.labels, standardise=False)
            metrics["raw_probe_accuracy"] = raw.accuracy(test.rows[None], test.labels) * len(steps)
            metrics["extra_trees_accuracy"] = [extra_trees_accuracy(training, test)] * len(steps)
            default = fused_default_metrics(
                rows, training, test, seed=self.seed, precision=candidate.precision, max_steps=self.max_steps
            )
            metrics |= {name: [value] * len(steps) for name, value in default.items()}
        return _by_model(metrics)


@dataclass(frozen=True)
class ProbeJudge:
    """A judge that fits logistic regression on frozen embeddings.

    The probe that is tested learns from all but the test rows.
    """

    labels: NDArray[np.int64]  # of the training rows, then of the validation rows
    test_rows: NDArray[np.float32]
    test_labels: NDArray[np.int64]

    @torch.no_grad()
    def __call__(self, candidate: Candidate, encoders: Weights, rows: DeviceMatrix) -> Metrics:
        device, n_train, n_known = rows.train.device, len(rows.train), len(self.labels)
        inputs = torch.cat([rows.train[:], rows.validation[:], to_device(self.test_rows, device)])
        labels = to_device(np.concatenate([self.labels, self.test_labels]), device)

        def accuracy(features: Tensor, n_learnt: int, end: int, *, standardise: bool = True) -> list[float]:
            probes = fit_probes(features[:, :n_learnt], labels[:n_learnt], standardise=standardise)
            return probes.accuracy(features[:, n_learnt:end], labels[n_learnt:end])

        encoder, models = encoder_of(candidate, rows.n_inputs, rows.source), range(len(next(iter(encoders.values()))))
        metrics: dict[str, list[float]] = {"probe_accuracy": [], "validation_accuracy": []}
        size = math.ceil(len(models) / _PROBED_PARTS)
        for first in models[::size]:
            embeddings = encoder(take_models(encoders, list(models[first : first + size])), inputs)
            metrics["probe_accuracy"] += accuracy(embeddings, n_known, len(labels))
            metrics["validation_accuracy"] += accuracy(embeddings, n_train, n_known)
        if candidate.method == "control":
            raw = accuracy(inputs[None], n_known, len(labels), standardise=False)
            metrics["raw_probe_accuracy"] = raw * len(models)
        return _by_model(metrics)


@dataclass(frozen=True)
class TaskJudge(FineTuningJudge):
    """Fine-tunes afresh for each of several binary tasks, on rows that pretraining never saw."""

    task_rows: NDArray[np.float32]
    tasks: tuple[BinaryTask, ...]  # whose row numbers are positions in `task_rows`

    @property
    def n_labelled(self) -> list[int]:
        return [len(task.train.rows) for task in self.tasks]

    def __call__(self, candidate: Candidate, encoders: Weights, rows: DeviceMatrix) -> Metrics:
        device, steps = rows.train.device, []
        metrics: dict[tuple[str, bool], dict[int, list[float]]] = {}
        for task in self.tasks:
            training, validation, test = (
                Labelled(to_device(self.task_rows[part.rows], device), to_device(part.labels, device))
                for part in task.parts
            )
            objective, tuned, own_steps = self._fine_tune(candidate, encoders, rows, training, validation)
            steps.append(own_steps)
            measures = {"auroc": objective.auroc(tuned, test), "accuracy": objective.accuracy(tuned, test)}
            if candidate.method == "control":
                raw = fit_probes(training.rows[None], training.labels, standardise=False)
                measures["raw_probe_auroc"] = auroc(raw.logits(test.rows[None]), test.labels) * len(own_steps)
            for measure, values in measures.items():
                metrics.setdefault((measure, task.balanced), {})[task.number] = values

        columns: dict[str, Any] = {"fine_tuning_steps": np.sum(steps, axis=0)}
        for (measure, balanced), by_task in metrics.items():
            columns[column_name(measure, balanced)] = np.mean(list(by_task.values()), axis=0)
            columns |= {column_name(measure, balanced, number): values for number, values in by_task.items()}
        return _by_model(columns)


def _by_model(columns: Mapping[str, Sequence[float]]) -> Metrics:
    """Turn columns of metrics into one dict for each model, without the values that are not finite."""
    return [
        {name: float(value) for name, value in zip(columns, values, strict=True) if np.isfinite(value)}
        for values in zip(*columns.values(), strict=True)
    ]

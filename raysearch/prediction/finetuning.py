"""Fine-tuning a pack of encoders, each with a linear classifier, on the one trainer."""

from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import torch
import torch.nn.functional as F
from torch import Tensor

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.cuda_streams import read
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.networks import Encoder, Mlp, Weights, repeat_for_pack
from raysearch.pretraining.random_streams import DeviceStream, RandomStream
from raysearch.pretraining.schedule import Schedule, steps_per_epoch
from raysearch.pretraining.stepper import Batch
from raysearch.pretraining.trainer import History, train

# The augmentation paper's settings, whichever way the encoder was pretrained.
MAX_EPOCHS, PATIENCE, BATCH_SIZE, LEARNING_RATE = 200, 5, 128, 1e-3
# Against a contrastive step: fine-tuning has one view and no head.
RELATIVE_COST = 0.4


@runtime_checkable
class FineTunes(Protocol):
    """The interface of a judge that fine-tunes every model, which the estimate of a run's time needs."""

    @property
    def n_labelled(self) -> list[int]: ...

    def limited_to(self, max_steps: int) -> Self: ...


@dataclass(frozen=True)
class Labelled:
    rows: Tensor  # (rows, inputs)
    labels: Tensor  # (rows,)


@dataclass(frozen=True)
class Classification:
    """Cross-entropy, as an objective of the trainer."""

    encoder: Encoder
    classifier: Mlp
    training: Labelled
    validation: Labelled

    @property
    def n_rows(self) -> int:
        return len(self.training.rows)

    def logits(self, weights: Weights, rows: Tensor, *, training: bool = False) -> Tensor:
        """Map rows to (models, rows, classes) logits."""
        return self.classifier(weights, self.encoder(weights, rows, training=training)).to(rows.dtype)

    def batch(self, batch_rows: Tensor, random_stream: DeviceStream) -> Batch:
        return self.training.rows[batch_rows], self.training.labels[batch_rows]

    def loss(self, weights: Weights, batch: Batch) -> Tensor:
        rows, labels = batch
        return _cross_entropy(self.logits(weights, rows, training=True), labels)

    def validation_loss(self, weights: Weights) -> Tensor:
        return _cross_entropy(self.logits(weights, self.validation.rows), self.validation.labels)

    def of_models(self, positions: list[int]) -> "Classification":
        return self

    @torch.no_grad()
    def accuracy(self, weights: Weights, part: Labelled) -> list[float]:
        return read((self.logits(weights, part.rows).argmax(-1) == part.labels).double().mean(1))

    @torch.no_grad()
    def auroc(self, weights: Weights, part: Labelled) -> list[float]:
        return auroc(self.logits(weights, part.rows), part.labels)


def auroc(logits: Tensor, labels: Tensor) -> list[float]:
    """Return each model's probability of scoring a positive row above a negative one, where a tie counts half."""
    scores = logits.diff()[..., 0]
    above = (scores[:, labels == 1, None] - scores[:, None, labels == 0]).sign()
    return read(torch.where(scores.isfinite().all(1), (above.double().mean((1, 2)) + 1) / 2, torch.nan))


def fine_tune(
    candidate: Candidate,
    encoders: Weights,
    training: Labelled,
    validation: Labelled,
    *,
    n_classes: int,
    seed: int,
    max_steps: int | None,
    source: Tensor | None = None,
) -> tuple[Classification, Weights, list[History]]:
    """Train all layers of each encoder, with a linear classifier on top, on labelled rows.

    Every model starts from the same classifier and sees the same batches.
    """
    random_stream = RandomStream(seed).of("fine-tuning")
    classifier = Mlp("classifier", (candidate.width, n_classes), linear_output=True)
    encoder = encoder_of(candidate, training.rows.shape[1], source, random_stream)
    objective = Classification(encoder, classifier, training, validation)
    n_models = len(next(iter(encoders.values())))
    initial = encoders | repeat_for_pack(classifier.initial_weights(random_stream), n_models, like=training.rows)
    own_limit = MAX_EPOCHS * steps_per_epoch(objective.n_rows, BATCH_SIZE)
    schedule = Schedule(
        max_steps=min(own_limit, max_steps or own_limit),
        patience=PATIENCE,
        batch_size=BATCH_SIZE,
        learning_rate=LEARNING_RATE,
        precision=candidate.precision,
        replayable=candidate.encoder == "mlp",
        relative_cost=RELATIVE_COST,
    )
    return objective, *train(objective, initial, schedule, random_stream)


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return (
        F.cross_entropy(logits.flatten(0, 1), labels.repeat(len(logits)), reduction="none")
        .view(len(logits), -1)
        .mean(1)
    )

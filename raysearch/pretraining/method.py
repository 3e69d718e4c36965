"""The base class of pretraining methods. A method supplies its candidates' fields, its loss and its positive pairs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from raysearch.pretraining import graphs
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.ft_transformer import FtTransformer
from raysearch.pretraining.networks import Encoder, Mlp, Weights, repeat_for_pack
from raysearch.pretraining.random_streams import DeviceStream, RandomStream
from raysearch.pretraining.schedule import Schedule, steps_per_epoch
from raysearch.pretraining.stepper import Batch

DEFAULT_STEPS = 500
# A step draws one augmentation of a pair, so one probe could miss the other.
_PROBES = 12
_PAPER_STEP = (64 + 5 * 256) * 256 * 128


def encoder_of(
    candidate: Candidate,
    n_inputs: int,
    source: Tensor | np.ndarray | None = None,
    random_stream: RandomStream | None = None,
) -> Encoder:
    """Build a candidate's network. FT-Transformer needs each input's `source` column, and a stream to train."""
    if candidate.encoder == "mlp":
        return candidate.mlp(n_inputs)
    columns = source if isinstance(source, Tensor) else torch.tensor(range(n_inputs) if source is None else source)
    return FtTransformer(candidate.width, candidate.depth, columns, random_stream or RandomStream(0))


class Method[C: Candidate](ABC):
    """The objective of one pack, whose candidates differ in their `PER_MODEL` fields alone."""

    candidate_type: type[C]

    def __init__(self, candidates: Sequence[C], rows: DeviceMatrix, random_stream: RandomStream) -> None:
        self.candidates, self.rows, self.random_stream = list(candidates), rows, random_stream
        self.settings = candidates[0]
        self.encoder = self._saved_network = encoder_of(self.settings, rows.n_inputs, rows.source, random_stream)
        self.head = Mlp("head", (self.settings.width,) * 3, self.settings.batch_norm, linear_output=True)

    @staticmethod
    def stopping(candidate: C, n_rows: int) -> tuple[int, int | None]:
        """Return the most steps to take, and the patience in epochs or None to take them all.

        By default they follow from the candidate's `max_epochs` and `patience`, if it has those fields.
        """
        fields = candidate.model_dump(include={"max_epochs", "patience"})
        if len(fields) < 2:
            return DEFAULT_STEPS, None
        return fields["max_epochs"] * steps_per_epoch(n_rows, candidate.batch_size), fields["patience"]

    @classmethod
    def limits(cls, candidate: C, n_rows: int) -> tuple[int, int | None]:
        """Return the step limit and patience of `stopping`, or the candidate's fixed number of steps if it has one.

        A method that takes no steps never takes any.
        """
        own_limit, patience = cls.stopping(candidate, n_rows)
        return (candidate.training_steps, None) if candidate.training_steps and own_limit else (own_limit, patience)

    @staticmethod
    def extra_floats(candidate: C, n_inputs: int) -> tuple[int, int]:
        """Count one model's weights and activations beyond those of two views through the encoder and usual head."""
        return 0, 0

    def batch(self, batch_rows: Tensor, random_stream: DeviceStream) -> Batch:
        """Return what `loss` needs of these training rows, with every random draw of the step.

        A GPU replays it, so it must take all its randomness from `random_stream`, and copy nothing to or from the
        host. By default it is the clean rows.
        """
        return [self.rows.train[batch_rows]]

    @abstractmethod
    def loss(self, weights: Weights, batch: Batch) -> Tensor:
        """Return each model's loss. It draws nothing and reads no tensor's values, so that it can be compiled."""

    def own_pairs(self, weights: Weights) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield batches of the encoder's output on the method's own two views of the validation rows.

        Each is (models, rows, width). A method that yields none has no alignment of its own.
        """
        return iter(())

    def validation_loss(self, weights: Weights) -> Tensor:
        """Return each model's loss on the validation rows. Only a method with a patience needs one."""
        raise NotImplementedError

    @property
    def n_rows(self) -> int:
        return len(self.rows.train)

    @property
    def networks(self) -> list[Encoder]:
        """Return the networks that are trained."""
        return [self.encoder, self.head]

    @property
    def relative_cost(self) -> float:
        """Roughly what a model's step costs, where 1 is a contrastive step of the papers' network on 64 inputs."""
        settings = self.settings
        n_weights = (self.rows.n_inputs + (settings.depth + 1) * settings.width) * settings.width
        return n_weights * settings.batch_size / _PAPER_STEP

    def initial_weights(self) -> Weights:
        if self.encoder is not self._saved_network:
            raise TypeError("a saved encoder is built by the candidate's `mlp`: override that, not `self.encoder`")
        single = {
            name: each for part in self.networks for name, each in part.initial_weights(self.random_stream).items()
        }
        return repeat_for_pack(single, len(self.candidates), like=self.rows.train[:0])

    def schedule(self, max_steps: int | None = None) -> Schedule:
        own_limit, patience = self.limits(self.settings, self.n_rows)
        return Schedule(
            max_steps=own_limit if max_steps is None else min(own_limit, max_steps),
            patience=patience,
            batch_size=self.settings.batch_size,
            learning_rate=self.settings.learning_rate,
            precision=self.settings.precision,
            compiled=self.settings.compiled,
            replayable=self.settings.encoder == "mlp" and self._draws_from_the_stream(),
            relative_cost=self.relative_cost,
        )

    def _draws_from_the_stream(self) -> bool:
        """Return whether a batch takes all its random numbers from the step's stream.

        A CUDA graph would replay any others unchanged, if a user's code drew them.
        """
        device = self.rows.source.device
        kinds = {kind for candidate in self.candidates for kind, _ in candidate.extensions}
        if not (kinds - {"score"} and graphs.can_capture(device)):
            return True
        rows = torch.arange(min(self.n_rows, self.settings.batch_size), device=device)
        for probe in range(_PROBES):
            stream = self.random_stream.of("probe", probe).on(device)
            if not all(map(torch.equal, self.batch(rows, stream), self.batch(rows, stream))):
                graphs.give_up(
                    "The CUDA graph of an extension", ValueError("it takes random numbers from outside its stream")
                )
                return False
        return True

    def of_models(self, positions: list[int]) -> Self:
        smaller = copy.copy(self)
        smaller.candidates = [self.candidates[position] for position in positions]
        return smaller

"""A pack's training step: batch, draws, loss, backward and Adam. A CPU calls it, and a GPU replays it as a graph."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from raysearch.pretraining import graphs
from raysearch.pretraining.acceleration import compiled, precision_on, tensor_cores
from raysearch.pretraining.device_matrix import send
from raysearch.pretraining.networks import Weights
from raysearch.pretraining.optimiser import PackAdam
from raysearch.pretraining.random_streams import DeviceStream, RandomStream
from raysearch.pretraining.schedule import Schedule, steps_per_epoch
from raysearch.pretraining.stopping import raise_if_stopped

Batch = Sequence[Tensor]


class Objective(Protocol):
    """The interface of a pack's loss. Losses are (models,), and no model's loss depends on another's weights."""

    @property
    def n_rows(self) -> int: ...

    def batch(self, batch_rows: Tensor, random_stream: DeviceStream) -> Batch:
        """Return one step's rows and random draws."""

    def loss(self, weights: Weights, batch: Batch) -> Tensor:
        """Return the losses by tensor operations alone, so that it compiles to one graph."""

    def validation_loss(self, weights: Weights) -> Tensor: ...

    def of_models(self, positions: list[int]) -> "Objective": ...


def epoch_order(n_rows: int, random_stream: RandomStream, first_step: int) -> np.ndarray:
    """Return the order of the rows in the epoch that begins with this step."""
    return random_stream.of("batch order", first_step).on_host().permutation(n_rows)


class Stepper:
    """Trains a pack of one size, an epoch at a time. All that changes between steps lives in tensors on the device."""

    def __init__(
        self,
        objective: Objective,
        optimiser: PackAdam,
        schedule: Schedule,
        random_stream: RandomStream,
        steps_done: int = 0,
    ) -> None:
        self._objective, self._optimiser, self._schedule, self._random_stream = (
            objective,
            optimiser,
            schedule,
            random_stream,
        )
        example, n_rows = next(iter(optimiser.weights.values())), objective.n_rows
        device, name = example.device, type(objective).__name__
        self._per_epoch = steps_per_epoch(n_rows, schedule.batch_size)
        self._step = torch.zeros((), dtype=torch.int64, device=device)
        self._order = torch.zeros(n_rows, dtype=torch.int64, device=device)
        # A column for each step of an epoch, and one for the validation loss.
        self._losses = example.new_zeros(len(example), self._per_epoch + 1)
        self._autocast = partial(
            torch.autocast,
            "cuda" if device.type == "cuda" else "cpu",
            torch.bfloat16,
            enabled=precision_on(device, schedule.precision) == "bfloat16",
            # A cast that outlived its step would hold stale weights.
            cache_enabled=False,
        )

        self._graphs = graphs.Graphs(name, enabled=schedule.replayable and graphs.can_capture(device))
        self._compiler = f"Compiling {name}"
        self._compiles = self._compiler not in graphs.failures and (
            schedule.compiled or (self._graphs.enabled and schedule.compiling_pays(len(example), n_rows, steps_done))
        )
        self._replayed: dict[int | None, Callable[[], None]] = {}

    @property
    def rebuilding_cost(self) -> float:
        """Return what building a stepper for a smaller pack would cost, in steps of one model."""
        return self._schedule.rebuilding_cost(captured=self._graphs.enabled, compiled=self._compiles)

    def run_epoch(self, first_step: int, n_steps: int, *, validate: bool = True) -> Tensor:
        """Queue an epoch, or some of its steps, and validation if there is a patience. Nothing is read back.

        The result is (models, steps + 1): each step's loss, then the latest validation loss.
        """
        n_rows, size, start = len(self._order), self._schedule.batch_size, first_step % self._per_epoch
        self._order.copy_(send(epoch_order(n_rows, self._random_stream, first_step - start), self._order.device))
        self._step.fill_(first_step)
        with tensor_cores() if self._order.is_cuda else nullcontext():
            for batch in range(start, start + n_steps):
                raise_if_stopped()
                self._run(min(size, n_rows - batch * size))
            if validate and self._schedule.patience is not None:
                self._run(None)
        return torch.cat([self._losses[:, start : start + n_steps], self._losses[:, -1:]], dim=1)

    def close(self) -> None:
        """Free the graphs now. They refer back to this object, so they would hold their memory until a collection."""
        self._replayed.clear()

    def _run(self, batch_size: int | None) -> None:
        """Take a step on a batch of this size, or with None validate."""
        if batch_size not in self._replayed:
            if batch_size is None:
                replayed = graphs.Replayed(self._validate, [[self._losses]], self._graphs)
            else:
                state = [*self._optimiser.state, [self._step], [self._losses]]
                replayed = graphs.Replayed(partial(self._take_step, batch_size), state, self._graphs)
            self._replayed[batch_size] = replayed
        self._replayed[batch_size]()

    def _take_step(self, batch_size: int) -> None:
        position = self._step % self._per_epoch
        places = torch.arange(batch_size, device=position.device).add_(position, alpha=self._schedule.batch_size)
        batch = self._objective.batch(
            self._order.index_select(0, places), self._random_stream.of("step").at(self._step)
        )
        # An epoch's short last batch is not worth a compilation of its own.
        if self._compiles and batch_size == min(self._schedule.batch_size, len(self._order)):
            try:
                self._descend(compiled(self._objective.loss), batch, position)
                return
            except (torch._dynamo.exc.TorchDynamoException, torch._dynamo.exc.FailOnRecompileLimitHit) as error:
                graphs.give_up(self._compiler, error)
                self._compiles = False
        self._descend(self._objective.loss, batch, position)

    def _descend(self, loss_of: Callable[[Weights, Batch], Tensor], batch: Batch, position: Tensor) -> None:
        with self._autocast():
            loss = loss_of(self._optimiser.weights, batch)
        self._optimiser.step(loss.sum())
        self._losses.index_copy_(1, position[None], loss.detach()[:, None].to(self._losses.dtype))
        self._step += 1

    def _validate(self) -> None:
        with torch.no_grad(), self._autocast():
            self._losses[:, -1] = self._objective.validation_loss(self._optimiser.weights)

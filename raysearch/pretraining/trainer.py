"""The training loop of every method: Adam on a pack of models, each of which stops on its own."""

import json
import math
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from raysearch.errors import InputError
from raysearch.pretraining.cuda_streams import own_stream, read
from raysearch.pretraining.device_matrix import send
from raysearch.pretraining.networks import Weights, take_models
from raysearch.pretraining.optimiser import PackAdam
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.schedule import Schedule, steps_per_epoch
from raysearch.pretraining.stepper import Objective, Stepper


@dataclass
class History:
    """One model's training and validation losses, and its early-stopping state."""

    losses: list[float] = field(default_factory=list)  # one for each step
    validation: list[tuple[int, float]] = field(default_factory=list)  # (step, loss) after each epoch
    kept_step: int = 0
    diverged: bool = False
    _best: float = math.inf
    _epochs_since_best: int = 0
    _epoch_start: int = 0

    def end_epoch(self, validation_loss: float | None) -> bool:
        """Return whether this epoch's weights are the ones to keep."""
        losses, self._epoch_start = self.losses[self._epoch_start :], len(self.losses)
        self.diverged = not math.isfinite(sum(losses) + (validation_loss or 0.0))
        if self.diverged:
            return False
        if validation_loss is not None:
            self.validation.append((len(self.losses), validation_loss))
            if validation_loss >= self._best:
                self._epochs_since_best += 1
                return False
            self._best, self._epochs_since_best = validation_loss, 0
        self.kept_step = len(self.losses)
        return True

    def has_stopped(self, patience: int | None) -> bool:
        return self.diverged or self._epochs_since_best == patience


class Trainer:
    """Trains a pack, and can pause after any step. A pause keeps the CUDA graphs and does not change the result."""

    def __init__(self, objective: Objective, initial: Weights, schedule: Schedule, random_stream: RandomStream) -> None:
        self._objective, self._schedule, self._random_stream = objective, schedule, random_stream
        example = next(iter(initial.values()))
        self._device, self._per_epoch = example.device, steps_per_epoch(objective.n_rows, schedule.batch_size)
        # The optimiser holds `_models`, and `_active` lists the places of those among them that have not stopped.
        self._models, self._active = list(range(len(example))), list(range(len(example)))
        self._kept = take_models(initial, self._models)
        self._optimiser = PackAdam(take_models(initial, self._models), schedule.learning_rate)
        self._stepper: Stepper | None = None
        self._idle_steps = 0
        self.step = 0
        self.histories = [History() for _ in self._models]

    @property
    def finished(self) -> bool:
        return not self._active or self.step >= self._schedule.max_steps

    def run(self, n_steps: int | None = None) -> None:
        """Train until every model has stopped, or for at most `n_steps` more steps."""
        limit = self._schedule.max_steps if n_steps is None else min(self._schedule.max_steps, self.step + n_steps)
        with own_stream(self._device), torch.enable_grad():
            while self._active and self.step < limit:
                self._run_epoch(limit)

    def weights(self) -> Weights:
        """Return the weights that each stopped model keeps, and the latest weights of the others."""
        if self.finished:
            return self._kept
        latest = {name: tensor.clone() for name, tensor in self._kept.items()}
        _keep(latest, self._optimiser.weights, [(place, self._models[place]) for place in self._active])
        return latest

    def close(self) -> None:
        """Free the CUDA graphs."""
        if self._stepper is not None:
            self._stepper.close()
            self._stepper = None

    def save(self, file: Path) -> None:
        """Write all that `restore` needs, as safetensors."""
        progress = {"step": self.step, "models": self._models, "active": self._active}
        metadata = {"progress": json.dumps(progress | {"histories": [asdict(each) for each in self.histories]})}
        file.write_bytes(safetensors.torch.save(self._tensors(), metadata))

    def restore(self, file: Path) -> None:
        """Continue, in a new trainer, from where `save` was called. The schedule and the loss's settings may differ."""
        with safetensors.safe_open(file, "pt") as opened:
            progress = json.loads(opened.metadata()["progress"])
        if progress["models"] != self._models:
            self._shrink_to(progress["models"])
        saved, tensors = safetensors.torch.load_file(file), self._tensors()
        if {name: each.shape for name, each in saved.items()} != {name: each.shape for name, each in tensors.items()}:
            raise InputError("the checkpoint holds a network of another shape, so training cannot continue from it.")
        for name, tensor in tensors.items():
            tensor.copy_(saved[name])
        self.step, self._active = progress["step"], progress["active"]
        self.histories = [
            History(**each | {"validation": [tuple(point) for point in each["validation"]]})
            for each in progress["histories"]
        ]

    def _tensors(self) -> dict[str, Tensor]:
        groups = enumerate([list(self._kept.values()), *self._optimiser.state])
        return {f"{number}.{place}": each.detach() for number, group in groups for place, each in enumerate(group)}

    def _run_epoch(self, limit: int) -> None:
        """Train to the end of the current epoch, or to step `limit` if that comes first."""
        # Stopped models stay in the pack until they have cost as much as rebuilding it without them.
        if self._stepper is not None and self._idle_steps > self._stepper.rebuilding_cost:
            self._shrink_to(self._active)
        if self._stepper is None:
            self._stepper = Stepper(self._objective, self._optimiser, self._schedule, self._random_stream, self.step)
        epoch_end = min(self.step - self.step % self._per_epoch + self._per_epoch, self._schedule.max_steps)
        end = min(epoch_end, limit)
        # The host waits for the device here, once an epoch.
        losses = read(self._stepper.run_epoch(self.step, end - self.step, validate=end == epoch_end))
        self.step = end
        for place in self._active:
            self._history(place).losses += losses[place][:-1]
        if end == epoch_end:
            self._end_epoch([None if self._schedule.patience is None else each[-1] for each in losses])

    def _end_epoch(self, validation_losses: list[float | None]) -> None:
        improved = [place for place in self._active if self._history(place).end_epoch(validation_losses[place])]
        _keep(self._kept, self._optimiser.weights, [(place, self._models[place]) for place in improved])
        self._active = [each for each in self._active if not self._history(each).has_stopped(self._schedule.patience)]
        self._idle_steps += (len(self._models) - len(self._active)) * self._per_epoch

    def _history(self, place: int) -> History:
        return self.histories[self._models[place]]

    def _shrink_to(self, places: list[int]) -> None:
        self.close()
        self._objective = self._objective.of_models(places)
        self._optimiser.keep_models(places)
        self._models = [self._models[place] for place in places]
        self._active, self._idle_steps = list(range(len(places))), 0


def train(
    objective: Objective, initial: Weights, schedule: Schedule, random_stream: RandomStream
) -> tuple[Weights, list[History]]:
    """Return each model's kept weights and its history, in the pack's order. `initial` is not changed."""
    with closing(Trainer(objective, initial, schedule, random_stream)) as trainer:
        trainer.run()
    return trainer.weights(), trainer.histories


def _keep(kept: Weights, current: Weights, moves: list[tuple[int, int]]) -> None:
    """Copy models from their places in `current` to their places in `kept`."""
    example = next(iter(kept.values()))
    if len(moves) == len(example):
        torch._foreach_copy_([kept[name] for name in current], [tensor.detach() for tensor in current.values()])
    elif moves:
        sources, targets = send(np.array(moves).T.copy(), example.device)
        for name, tensor in current.items():
            kept[name].index_copy_(0, targets, tensor.detach().index_select(0, sources))

"""The one trainer: Adam on a pack of models, each of which stops on its own."""

import math
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
import torch

from raysearch.pretraining.cuda_streams import own_stream, read
from raysearch.pretraining.device_matrix import send
from raysearch.pretraining.networks import Weights, take_models
from raysearch.pretraining.optimiser import PackAdam
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.schedule import Schedule, steps_per_epoch
from raysearch.pretraining.stepper import Objective, Stepper


@dataclass
class History:
    """How one model's training went."""

    losses: list[float] = field(default_factory=list)  # one for each step
    validation: list[tuple[int, float]] = field(default_factory=list)  # (step, loss) after each epoch
    kept_step: int = 0
    diverged: bool = False
    _best: float = math.inf
    _epochs_since_best: int = 0

    def end_epoch(self, losses: list[float], validation_loss: float | None) -> bool:
        """Return whether this epoch's weights are the ones to keep."""
        self.losses += losses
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


def train(
    objective: Objective, initial: Weights, schedule: Schedule, random_stream: RandomStream
) -> tuple[Weights, list[History]]:
    """Return each model's kept weights and its history, in the pack's order. `initial` is not changed."""
    example = next(iter(initial.values()))
    models, step = list(range(len(example))), 0
    kept, histories = take_models(initial, models), [History() for _ in models]
    per_epoch = steps_per_epoch(objective.n_rows, schedule.batch_size)

    with own_stream(example.device), torch.enable_grad():
        optimiser = PackAdam(take_models(initial, models), schedule.learning_rate)
        while True:
            active, idle_steps = list(range(len(models))), 0
            with closing(Stepper(objective, optimiser, schedule, random_stream, step)) as stepper:
                # Stopped models stay in the pack until they have cost as much as rebuilding it without them.
                while active and step < schedule.max_steps and idle_steps <= stepper.rebuilding_cost:
                    n_steps = min(per_epoch, schedule.max_steps - step)
                    # The host waits for the device here, once an epoch.
                    losses, step = read(stepper.run_epoch(step, n_steps)), step + n_steps
                    improved = [
                        (place, models[place])
                        for place in active
                        if histories[models[place]].end_epoch(
                            losses[place][:-1], None if schedule.patience is None else losses[place][-1]
                        )
                    ]
                    _keep(kept, optimiser.weights, improved)
                    active = [place for place in active if not histories[models[place]].has_stopped(schedule.patience)]
                    idle_steps += (len(models) - len(active)) * per_epoch
            if not active or step == schedule.max_steps:
                return kept, histories
            models, objective = [models[place] for place in active], objective.of_models(active)
            optimiser.keep_models(active)


def _keep(kept: Weights, current: Weights, moves: list[tuple[int, int]]) -> None:
    """Copy models from their places in `current` to their places in `kept`."""
    example = next(iter(kept.values()))
    if len(moves) == len(example):
        torch._foreach_copy_([kept[name] for name in current], [tensor.detach() for tensor in current.values()])
    elif moves:
        sources, targets = send(np.array(moves).T.copy(), example.device)
        for name, tensor in current.items():
            kept[name].index_copy_(0, targets, tensor.detach().index_select(0, sources))

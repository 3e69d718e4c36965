"""How long a pack trains, and when compiling or shrinking it is worth its cost.

The choices follow from counts, never from a clock, so that a run can be repeated.
"""

from dataclasses import dataclass

from raysearch.pretraining.candidates import Precision

# When a model will stop cannot be known beforehand. This rounds up the medians of three small CC18 tables.
TYPICAL_EPOCHS = 30
# Seconds on an H100, for the papers' network: a replayed step, each model in it, a compilation and a pack's captures.
_STEP, _MODEL_STEP, _COMPILATION, _CAPTURES = 350e-6, 15e-6, 10.0, 0.1
# The share of a replayed step that compiling saves.
_COMPILED_SAVING = 0.4


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A pack's training settings.

    With `patience`, a model keeps the weights of its best epoch on validation; without, its last weights.
    """

    max_steps: int
    patience: int | None
    batch_size: int
    learning_rate: float
    precision: Precision
    compiled: bool = False  # whether or not it pays
    replayable: bool = True  # false if a step draws on the host
    relative_cost: float = 1.0  # of one model's step, against the papers' network

    def compiling_pays(self, n_models: int, n_rows: int, steps_done: int) -> bool:
        """Return whether torch.compile would save a GPU more in the steps to come than it takes."""
        steps = self.max_steps - steps_done
        if self.patience is not None:
            steps = min(steps, TYPICAL_EPOCHS * steps_per_epoch(n_rows, self.batch_size))
        return steps * (_STEP + n_models * self.relative_cost * _MODEL_STEP) * _COMPILED_SAVING > _COMPILATION

    def rebuilding_cost(self, *, captured: bool, compiled: bool) -> float:
        """Return how many steps of one model cost as much as preparing a pack of a new size."""
        return (captured * _CAPTURES + compiled * _COMPILATION) / (self.relative_cost * _MODEL_STEP)


def steps_per_epoch(n_rows: int, batch_size: int) -> int:
    """Count an epoch's batches. A last batch of one row is left out: it has no negatives and no batch statistics."""
    return n_rows // batch_size + (n_rows % batch_size > 1)

"""The Trainable for users' own Tuners: each trial trains the one candidate that its config describes."""

import time
import warnings
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from ray import tune

from raysearch.encoder.saved import SavedModel
from raysearch.errors import whole_number
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.packs import Pretraining
from raysearch.pretraining.registry import Bundle
from raysearch.runs.fingerprints import save_fingerprints
from raysearch.runs.folder import RunFolder
from raysearch.runs.records import Record, Selection
from raysearch.search import devices
from raysearch.search.recipe import TrainingTable
from raysearch.search.spaces import Space, candidate_of
from raysearch.tables.in_memory import Columns, column_choices, frame_of
from raysearch.tune.metrics import metrics_of

_TABLE = "the table"
_TRAINER_STATE = "trainer.safetensors"
# Scoring's cost grows with the validation rows, so the steps between two reports do too.
_LEAST_STEPS_A_REPORT, _VALIDATION_ROWS_A_STEP = 50, 10


def trainable(
    table: Any,
    *,
    max_steps: int | None = None,
    report_every: int | None = None,
    fuse: bool = True,
    seed: int = 0,
    ids: Columns = None,
    ignore: Columns = None,
    categorical: Columns = None,
    numeric: Columns = None,
    use: Columns = None,
    only: Columns = None,
    decimal: str | None = None,
) -> type[tune.Trainable]:
    """Make a Ray Tune Trainable that pretrains an encoder on a table, without labels.

    A trial's config gives `method`, one value for any of that method's fields, and optionally a `seed` for the
    model. The trial reports `uniformity`, `alignment`, `shared_alignment` and `effective_rank` as it trains. Higher is
    better for each, and all are -inf for a model that diverged or collapsed. When it ends or is stopped, it leaves a
    checkpoint that `TabularEncoder.load` reads.

    Parameters
    ----------
    table : DataFrame, Arrow table or 2-D array
        It is preprocessed once, here, and the trials share it through Ray's object store.
    max_steps : int, optional
        Caps each model's training. By default a model stops as its method says.
    report_every : int, optional
        The training steps between two reports. By default 50, rising to 500 on large tables.
    fuse : bool, default True
        Whether the checkpoint fuses the network with the table's columns, as `select` does. With False it is the
        network alone, trained on z-scores as in the paper.
    seed : int, default 0
        Fixes the validation split and, unless the config has a `seed`, every random draw.
    ids, ignore, categorical, numeric, use, only, decimal : optional
        The column options of `TabularEncoder`. Put a label column in `ignore`.

    Returns
    -------
    type
        A subclass of `ray.tune.Trainable`. A trial takes one CPU unless `tune.with_resources` says otherwise, and
        with a fraction of a GPU keeps to that fraction of its memory.

    Examples
    --------
    >>> from ray import tune
    >>> from raysearch import TabularEncoder
    >>> from raysearch.tune import trainable
    >>> space = {"method": "contrastive", "augmentations": "MR", "corruption_rate": tune.uniform(0.1, 0.8)}
    >>> results = tune.Tuner(trainable(df, ignore="target"), param_space=space).fit()
    >>> encoder = TabularEncoder.load(results.get_best_result("uniformity", "max").checkpoint.path)
    """
    seed = whole_number("seed", seed, 0)
    max_steps = None if max_steps is None else whole_number("max_steps", max_steps, 1)
    report_every = None if report_every is None else whole_number("report_every", report_every, 1)
    choices = column_choices(
        decimal, ids=ids, ignore=ignore, categorical=categorical, numeric=numeric, use=use, only=only
    )
    prepared = TrainingTable.prepare(frame_of(table, min_rows=2), _TABLE, choices, seed=seed, fuse=fuse)
    if notes := prepared.columns.notes():
        warnings.warn(" ".join(notes), stacklevel=2)
    if report_every is None:
        report_every = max(_LEAST_STEPS_A_REPORT, len(prepared.matrix.validation) // _VALIDATION_ROWS_A_STEP)
    options = {"seed": seed, "max_steps": max_steps, "fuse": fuse} | asdict(choices)
    options = {name: value for name, value in options.items() if value not in (None, ())}
    shared = TrialSetup(prepared, max_steps, report_every, options, Bundle.of_registered())
    return tune.with_parameters(CandidateTrial, shared=shared)


@dataclass(frozen=True)
class TrialSetup:
    """The table and options that all trials of one `trainable` share."""

    table: TrainingTable
    max_steps: int | None
    report_every: int
    options: dict[str, Any]  # for the saved encoder
    extensions: Bundle


class CandidateTrial(tune.Trainable):
    """The Trainable that trains one config's model.

    It is a class, not a function, since Tune then asks for one checkpoint at the end, also when a scheduler stops it.
    """

    _shared: TrialSetup

    def setup(self, config: dict[str, Any], shared: Any = None) -> None:
        self._shared = shared
        self._rows: DeviceMatrix | None = None
        self._model: _ModelInTraining | None = None

    def step(self) -> dict[str, Any]:
        model = self._started()
        record = model.advance()
        return metrics_of(record) | {"done": model.trainer.finished or record.outcome.status == "diverged"}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        self._started().save(Path(checkpoint_dir))

    def load_checkpoint(self, checkpoint: Any) -> None:
        self.cleanup()
        self._started().trainer.restore(Path(checkpoint, _TRAINER_STATE))

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        return True

    def cleanup(self) -> None:
        if self._model is not None:
            self._model.trainer.close()
            self._model = None

    def _started(self) -> "_ModelInTraining":
        """Return the model, building it on first use.

        Tune would report an error in `setup` as the death of an actor.
        """
        if self._rows is None:
            self._shared.extensions.install()
            self._rows = DeviceMatrix.from_matrix(self._shared.table.matrix, self._claim_device())
        if self._model is None:
            self._model = _ModelInTraining(self.config, self._shared, self._rows)
        return self._model

    def _claim_device(self) -> torch.device:
        resources = self.trial_resources.required_resources if self.trial_resources else {}
        device = devices.claim_device(min(resources.get("GPU", 0), 1))
        torch.set_num_threads(max(1, int(resources.get("CPU", 1))))
        return device


class _ModelInTraining:
    """One config's model, as a pack of one."""

    def __init__(self, config: dict[str, Any], shared: TrialSetup, rows: DeviceMatrix) -> None:
        fields = dict(config)
        self._seed = whole_number("the config's seed", fields.pop("seed", shared.table.seed), 0)
        self._shared, self._candidate, self._device = shared, candidate_of(fields), rows.train.device
        # Refuses an augmentation that would change nothing in this table.
        Space("in the config", (self._candidate,)).for_table(has_numeric=bool(rows.numeric.any()))
        self._pretraining = Pretraining([self._candidate], rows, self._seed, shared.max_steps)
        self.trainer = self._pretraining.trainer
        self._seconds = 0.0
        self._scored: tuple[SavedModel, Record] | None = None

    def advance(self) -> Record:
        """Train up to the next report, and score the model."""
        started = time.perf_counter()
        self.trainer.run(self._shared.report_every)
        self._seconds += time.perf_counter() - started
        self._scored = self._score()
        return self._scored[1]

    def save(self, folder: Path) -> None:
        """Write the trainer's state and, if the model is usable, the files of `TabularEncoder.save`."""
        self.trainer.save(folder / _TRAINER_STATE)
        model, record = self._scored or self._score()
        if record.outcome.status != "ok":
            return
        self._shared.table.encoder([model], self._shared.options).save(folder)
        save_fingerprints(folder, self._shared.table.fingerprints)
        why = f"A Ray Tune trial trained {self._candidate.label} for {record.outcome.steps} steps."
        search = RunFolder(folder / "encoder")
        search.journal.append([record])
        search.finish([Selection("tune", _TABLE, (self._seed,), (model.candidate,), (why,), (model.candidate.key,))])
        search.journal.path.unlink()

    def _score(self) -> tuple[SavedModel, Record]:
        weights, (outcome,) = self._pretraining.result()
        if not self.trainer.finished:
            outcome = replace(outcome, kept_step=outcome.steps)
        device = devices.device_name(self._device, self._candidate.precision)
        record = Record(_TABLE, self._seed, self._candidate, outcome, seconds=self._seconds, device=device)
        return SavedModel(self._candidate, {name: tensor.cpu() for name, tensor in weights.items()}), record

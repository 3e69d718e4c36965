"""From the user's table and options to the search that `select` will run."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from raysearch.encoder.rank_scaling import RankScaler
from raysearch.errors import InputError
from raysearch.pretraining.schedule import steps_per_epoch
from raysearch.runs.fingerprints import Fingerprints
from raysearch.runs.manifest import Manifest
from raysearch.search.budget import Budget, WithinBudget
from raysearch.search.dispatch import Search
from raysearch.search.rules import FUSING, FUSION, RULES, BestFew
from raysearch.search.rules.rule import Rule
from raysearch.search.spaces import Space, load_space
from raysearch.search.work import Workload
from raysearch.tables.columns import ColumnChoices, ColumnPlan
from raysearch.tables.matrix import Matrix
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.splits import split_rows
from raysearch.tables.totals import without_totals
from raysearch.workflows.plan import Plan, space_for
from raysearch.workflows.select_table import prepare_table

logger = logging.getLogger(__name__)

# Uniformity compares all pairs of validation rows.
MAX_VALIDATION_ROWS = 5_000
MAX_KEEP = 32
# Where --budget stops lengthening the training, since a small table is then learnt by heart.
ENOUGH_EPOCHS, ENOUGH_STEPS = 250, 1_500
_SAMPLE_ROWS, _SAMPLE_CELLS, _CELLS_AT_ONCE = 8_192, 2**25, 2**20


@dataclass(frozen=True)
class SelectPlan(Plan):
    preprocessor: Preprocessor
    columns: ColumnPlan
    fingerprints: Fingerprints
    numeric_sample: NDArray[np.float32]  # the first training rows' numeric inputs, before rank scaling
    rank_scaler: RankScaler | None  # if the picks will be fused; the models then train on rank-scaled rows
    within_budget: Callable[[Path], Rule] | None  # from the file that records its rounds
    options: dict[str, Any]  # for the saved encoder

    @property
    def matrix(self) -> Matrix:
        (workload,) = self.workloads.values()
        return workload.matrix

    @property
    def sample(self) -> NDArray[np.float32]:
        """Some preprocessed training rows, rebuilt on demand so that their one-hot inputs are not held twice."""
        rows = self.matrix.train[: len(self.numeric_sample)].copy()
        rows[:, self.matrix.numeric] = self.numeric_sample
        return rows


def space_named(name: str | None, searcher: str) -> Space:
    return load_space(name or ("default" if searcher in FUSING else "paper"))


def plan_select(
    frame: pd.DataFrame,
    name: str,
    choices: ColumnChoices,
    space: Space | None = None,
    *,
    searcher: str = FUSION,
    keep: int | None = None,
    budget: Budget | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    command_line: str | None = None,
    space_option: str | None = None,
    run: Path | None = None,
) -> SelectPlan:
    """Plan the search. `space_option` is how the user named `space`, and `run` the folder that it may resume."""
    make_rule = _rule_maker(searcher, keep)
    frame = without_totals(frame, name=name, skip=(*choices.ids, *choices.ignore))
    split = split_rows(len(frame), seed, max_validation=MAX_VALIDATION_ROWS)
    columns, preprocessor, matrix, fingerprints = prepare_table(frame, name, choices, split, run)
    for note in columns.notes():
        logger.info("%s", note)
    space = space_for(space or space_named(None, searcher), name, matrix)
    rule = make_rule(space, seed)
    manifest = Manifest(
        command="select",
        tables={name: matrix.fingerprint()},
        columns=preprocessor.fingerprint(),
        settings={
            "--searcher": searcher,
            "--keep": rule.keep if isinstance(rule, BestFew) else None,
            "--budget": budget and f"{budget.seconds:g}s",
            "--seed": seed,
            "--max-steps": max_steps,
        },
        scope={"candidates": [candidate.key for candidate in space.candidates]},
        details={"space": space.name, "command_line": command_line},
    )

    # The rows are shuffled, so the first ones are a fair sample.
    sample = matrix.train[: min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(matrix.source))]
    numeric_sample = sample[:, matrix.numeric]
    rank_scaler = RankScaler.fit(torch.from_numpy(sample), torch.tensor(matrix.numeric)) if searcher in FUSING else None
    if rank_scaler:
        _rank_scale_in_place(matrix.train, rank_scaler)
        _rank_scale_in_place(matrix.validation, rank_scaler)

    def rule_at(steps: int) -> Rule:
        return make_rule(space.replace(training_steps=steps), seed)

    epoch = steps_per_epoch(len(matrix.train), space.candidates[0].batch_size)
    search_options = {"searcher": searcher, "space": space_option, "keep": keep, "seed": seed, "max_steps": max_steps}
    options = search_options | {"budget": manifest.settings["--budget"]} | asdict(choices)
    longest = max_steps or max(ENOUGH_STEPS, ENOUGH_EPOCHS * epoch)
    return SelectPlan(
        manifest,
        [Search(searcher, rule, name, (seed,))],
        {(name, seed): Workload(matrix, max_steps)},
        {name: list(islice(cycle(space.candidates), rule.n_candidates))},
        preprocessor,
        columns,
        fingerprints,
        numeric_sample,
        rank_scaler,
        partial(WithinBudget, rule_at, budget, longest) if budget else None,
        {option: value for option, value in options.items() if value not in (None, ())},
    )


def _rule_maker(searcher: str, keep: int | None) -> Callable[[Space, int], Rule]:
    if searcher not in RULES:
        raise InputError(f"there is no searcher {searcher!r}. Choose from {', '.join(RULES)}.")
    if keep is not None and not 1 <= keep <= MAX_KEEP:
        raise InputError(f"--keep is {keep}. Give a number of encoders from 1 to {MAX_KEEP}.")
    if searcher != FUSION and keep not in (None, 1):
        raise InputError(f"the {searcher} searcher takes no --keep. Leave it out, or use --searcher {FUSION}.")
    return partial(BestFew, keep=keep) if searcher == FUSION and keep else RULES[searcher]


def _rank_scale_in_place(rows: NDArray[np.float32], rank_scaler: RankScaler) -> None:
    step = max(1, _CELLS_AT_ONCE // rows.shape[1])
    for first in range(0, len(rows), step):
        rows[first : first + step] = rank_scaler.scale(torch.tensor(rows[first : first + step])).numpy()

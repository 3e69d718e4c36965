"""Plan the search that `select` runs, from the user's table and options."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.pretraining.schedule import steps_per_epoch
from raysearch.runs.folder import MANIFEST, RunFolder
from raysearch.runs.manifest import Manifest
from raysearch.search.budget import Budget, WithinBudget
from raysearch.search.dispatch import Search
from raysearch.search.readings import space_to_continue
from raysearch.search.recipe import Recipe, TrainingTable
from raysearch.search.rules.rule import Rule
from raysearch.search.spaces import Space
from raysearch.search.work import Workload
from raysearch.tables.columns import ColumnChoices, ColumnPlan
from raysearch.tables.matrix import Matrix
from raysearch.tables.preprocessing import Preprocessor
from raysearch.workflows.plan import Plan, space_for

logger = logging.getLogger(__name__)

# --budget trains no longer than this, since a model would then memorise a small table.
ENOUGH_EPOCHS, ENOUGH_STEPS = 250, 1_500


@dataclass(frozen=True)
class SelectPlan(Plan):
    """One search on one table, ready to run."""

    table: TrainingTable
    within_budget: Callable[[Path], Rule] | None  # makes the rule, given the file that records its rounds
    options: dict[str, Any]  # saved with the encoder

    @property
    def columns(self) -> ColumnPlan:
        return self.table.columns

    @property
    def preprocessor(self) -> Preprocessor:
        return self.table.preprocessor

    @property
    def matrix(self) -> Matrix:
        return self.table.matrix

    @property
    def sample(self) -> NDArray[np.float32]:
        return self.table.sample


def plan_select(
    frame: pd.DataFrame,
    name: str,
    choices: ColumnChoices,
    space: Space | None = None,
    *,
    searcher: str | None = None,
    keep: int | None = None,
    fuse: bool = True,
    budget: Budget | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    command_line: str | None = None,
    space_option: str | dict[str, Any] | None = None,
    run: Path | None = None,
) -> SelectPlan:
    """Plan the search. `space_option` is how the user named `space`, and `run` the folder that it may resume."""
    recipe = _for_folder(Recipe.of(searcher, keep, fuse=fuse), run)
    table = TrainingTable.prepare(frame, name, choices, seed=seed, fuse=recipe.fuse, run=run)
    for note in table.columns.notes():
        logger.info("%s", note)
    space = space_for(space_to_continue(space or recipe.space(), run), name, table.matrix)
    rule = recipe.rule(space, seed)
    logger.info(
        "Searching the space %r (%s candidates) with the %s searcher. %s",
        space.name,
        f"{len(space.candidates):,}",
        recipe.searcher,
        "The pick is fused with the table's columns." if recipe.fuse else "The pick is one network, not fused.",
    )
    time_allowed = f"{budget.seconds:g}s" if budget else None
    manifest = Manifest(
        command="select",
        tables={name: table.inputs_fingerprint},
        columns=table.preprocessor.fingerprint(),
        settings=recipe.settings | {"--budget": time_allowed, "--seed": seed, "--max-steps": max_steps},
        scope={"candidates": [candidate.key for candidate in space.candidates]},
        extensions=space.extension_digests(),
        details={"space": space.name, "command_line": command_line},
    )

    def rule_at(steps: int) -> Rule:
        return recipe.rule(space.replace(training_steps=steps), seed)

    epoch = steps_per_epoch(len(table.matrix.train), space.candidates[0].batch_size)
    longest = max_steps or max(ENOUGH_STEPS, ENOUGH_EPOCHS * epoch)
    options = {"searcher": searcher, "space": space_option, "keep": keep, "fuse": recipe.fuse, "seed": seed}
    options |= {"max_steps": max_steps, "budget": time_allowed} | asdict(choices)
    return SelectPlan(
        manifest,
        [Search(recipe.searcher, rule, name, (seed,))],
        {(name, seed): Workload(table.matrix, max_steps)},
        {name: list(islice(cycle(space.candidates), rule.n_candidates))},
        table,
        partial(WithinBudget, rule_at, budget, longest) if budget else None,
        {option: value for option, value in options.items() if value not in (None, ())},
    )


def _for_folder(asked: Recipe, run: Path | None) -> Recipe:
    """Return the recipe that resumes `run`, with a warning if that folder cannot be fused."""
    if run is None or not (run / MANIFEST).exists():
        return asked
    recipe = asked.resuming(RunFolder(run).manifest())
    if asked.fuse and not recipe.fuse:
        logger.warning(
            "%s was made by raysearch 0.1.0, whose %s searcher did not fuse, so it resumes as with --no-fuse. "
            "For a fused encoder, name a new folder with -o.",
            run,
            recipe.searcher,
        )
    if recipe.released:
        return replace(recipe, trained=frozenset(model.key for model in RunFolder(run).journal.latest()))
    return recipe

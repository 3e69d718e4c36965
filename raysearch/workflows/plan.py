"""A run that is ready to start, and the steps that every training command shares."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from raysearch.pretraining.candidates import Candidate
from raysearch.runs.folder import RunFolder
from raysearch.runs.manifest import Manifest
from raysearch.runs.records import Selection
from raysearch.search.dispatch import Search
from raysearch.search.executor import InProcess, run_in_process
from raysearch.search.spaces import Space
from raysearch.search.work import Workload
from raysearch.tables.matrix import Matrix
from raysearch.tracking import following
from raysearch.tune.running import Compute, run_searches

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    searches: Sequence[Search]
    workloads: Mapping[tuple[str, int], Workload]
    # For each table, stand-ins for one split's models: as many as will be trained, and of the same shapes.
    expected: Mapping[str, Sequence[Candidate]]

    @property
    def candidates(self) -> Sequence[Candidate]:
        """The expected candidates of the table that has the most, which show the shapes that a search may ask for."""
        return max(self.expected.values(), key=len)

    @property
    def n_models(self) -> int:
        return sum(len(self.expected[table]) for table, _ in self.workloads)


@contextmanager
def run_plan(
    plan: Plan, folder: RunFolder, compute: Compute | InProcess, on_progress: Callable[[int], None], *, mlflow: bool
) -> Iterator[list[Selection]]:
    """Search, and write the results. The folder stays claimed, and MLflow open, while the caller adds to it."""
    with ExitStack() as stack:
        stack.enter_context(folder.claim(plan.manifest))
        if mlflow:
            stack.enter_context(following(folder))
        if isinstance(compute, InProcess):
            selections = run_in_process(plan.searches, plan.candidates, plan.workloads, folder, compute, on_progress)
        else:
            selections = run_searches(plan.searches, plan.candidates, plan.workloads, folder, compute, on_progress)
        folder.finish(selections)
        yield selections


def space_for(space: Space, table: str, matrix: Matrix) -> Space:
    usable = space.for_table(has_numeric=bool(matrix.numeric.any()))
    if usable != space:
        logger.info("%s has no numeric column, so GN would change nothing and is left out.", table)
    return usable

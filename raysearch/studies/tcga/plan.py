"""`tcga`: the genomics experiment of Khoeini, Peng and Ester (2024), on a table of gene expression."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from raysearch.errors import InputError
from raysearch.search.dispatch import Search
from raysearch.search.rules import Balance, Exhaustive
from raysearch.search.spaces import Space
from raysearch.search.work import Workload
from raysearch.studies.judges import TaskJudge
from raysearch.studies.protocol import Paper, Protocol, control_for, fingerprint, study_plan
from raysearch.studies.tcga.clinical import unlike_genes
from raysearch.studies.tcga.tasks import N_TASKS, PAPER_SHAPE, Question, TaskRows, draw_tasks, read_questions
from raysearch.tables.columns import ColumnChoices, ColumnPlan, plan_columns
from raysearch.tables.inputs import preprocess_split
from raysearch.tables.names import listed
from raysearch.tables.splits import MIN_ROWS, Split, split_rows
from raysearch.tables.totals import without_totals
from raysearch.workflows.plan import Plan, space_for

logger = logging.getLogger(__name__)

PAPER = Paper("tcga", splits=5, space="tcga")
PRESETS = {"paper": Protocol(PAPER.splits), "quick": Protocol(splits=1, max_steps=30)}
PAPER_ROWS = TaskRows()


def plan_tcga(
    frame: pd.DataFrame,
    name: str,
    space: Space,
    protocol: Protocol,
    *,
    target: str,
    tasks: Sequence[str] = (),
    sizes: TaskRows = PAPER_ROWS,
    ignore: Sequence[str] = (),
    command_line: str = "",
) -> Plan:
    """Plan the study. `tasks` are as `read_questions` takes them. No column that a task predicts is trained on."""
    if others := space.by_method().keys() - {"contrastive", "control"}:
        raise InputError(f"tcga compares augmentations. Remove `{min(others)}:` from the space {space.name}.")
    control = protocol.applied_to(control_for(PAPER, space))
    frame = without_totals(frame, name=name, skip=(target, *ignore))
    questions, label_columns = read_questions(frame, target, tasks, name)
    # Refuses sizes that the table cannot fill, before thousands of columns are read.
    draw_tasks(questions, sizes, 0)
    columns = plan_columns(frame, ColumnChoices(ignore=(*label_columns, *ignore)), name=name)
    for note in _notes(columns):
        logger.info("%s", note)
    numeric = frame.loc[:, [column.kind == "numeric" for column in columns.columns]]
    if clinical := unlike_genes(numeric, columns.decimal) if numeric.size else []:
        logger.warning(
            "These numeric columns look clinical, and are trained on like genes: %s. They may give a task's answer "
            "away; --ignore leaves a column out.",
            listed(clinical, 50),
        )

    seeds = protocol.seeds
    workloads = {(name, seed): _workload(frame, name, columns, questions, sizes, seed, protocol) for seed in seeds}
    grid = space_for(protocol.applied_to(space), name, workloads[name, 0].matrix)
    # The paper chooses its pair at the fixed rates, and tries the random rate afterwards.
    fixed = tuple(each for each in grid.candidates if len(getattr(each, "corruption_rate", ())) == 1)
    balance = Balance(Space(grid.name, fixed or grid.candidates), each_rate=True)
    searches = [
        Search("balance", balance, name, seeds),
        *(Search("exhaustive", Exhaustive(grid), name, (seed,)) for seed in seeds),
        Search("control", Exhaustive(control), name, seeds),
    ]
    n_off_grid = max(0, balance.n_candidates - len(balance.space.candidates))
    shape = len(frame), len(columns.used)
    reductions = [
        shape != PAPER_SHAPE
        and "The table is not the paper's: it has {:,} rows and {:,} columns, against {:,} and {:,}.".format(
            *shape, *PAPER_SHAPE
        ),
        len(questions) != N_TASKS and f"Tasks: {len(questions)} instead of {N_TASKS}.",
        sizes != PAPER_ROWS and f"A task's training, validation and test rows are {sizes} instead of {PAPER_ROWS}.",
    ]
    answers = np.stack([question.answers for question in questions])
    return study_plan(
        PAPER,
        protocol,
        space,
        fingerprints={name: fingerprint(frame.loc[:, _is_used(columns)], answers)},
        searches=searches,
        workloads=workloads,
        expected={name: [*grid.candidates, *grid.candidates[:n_off_grid], *control.candidates]},
        command_line=command_line,
        settings={"--task-rows": str(sizes), "--task": ", ".join(question.name for question in questions)},
        reductions=[sentence for sentence in reductions if isinstance(sentence, str)],
        tasks=[question.name for question in questions],
        pretraining_rows=[len(workload.matrix.train) for workload in workloads.values()],
    )


def _workload(
    frame: pd.DataFrame,
    name: str,
    columns: ColumnPlan,
    questions: Sequence[Question],
    sizes: TaskRows,
    seed: int,
    protocol: Protocol,
) -> Workload:
    task_rows, tasks = draw_tasks(questions, sizes, seed)
    left = np.setdiff1d(np.arange(len(frame)), task_rows)
    if len(left) < MIN_ROWS:
        raise InputError(
            f"the tasks take {len(task_rows):,} of the {len(frame):,} rows of {name}, and pretraining needs {MIN_ROWS} "
            "more. Make them smaller with --task-rows, or name fewer with --task."
        )
    split = split_rows(len(left), seed, max_rows=protocol.max_rows)
    _, matrix, held_out = preprocess_split(
        frame, Split(left[split.train], left[split.validation], task_rows), name, columns
    )
    judge = TaskJudge(held_out, tuple(tasks), n_classes=2, seed=seed, max_steps=protocol.max_steps)
    return Workload(matrix, protocol.max_steps, judge)


def _is_used(columns: ColumnPlan) -> list[bool]:
    used = {column.name for column in columns.used}
    return [column.name in used for column in columns.columns]


def _notes(columns: ColumnPlan) -> list[str]:
    """Return notes on the columns. `ColumnPlan.notes` would point to options that only `select` has."""
    left_out = [column.name for column in columns.columns if column.reason and "--ignore" not in column.reason]
    other = [column.name for column in columns.used if column.kind != "numeric"]
    return [
        *([f"Left out {listed(left_out)}; `raysearch inspect` says why."] if left_out else []),
        *([f"Not numbers, but trained on: {listed(other)}. --ignore leaves a column out."] if other else []),
    ]

"""From the user's table to the inputs that `select` trains on."""

import logging
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.runs.fingerprints import Fingerprints, fingerprints_of
from raysearch.runs.table_summary import TableSummary
from raysearch.tables.column_types import Column
from raysearch.tables.columns import IGNORED, ColumnChoices, ColumnPlan, plan_columns, with_numbers_parsed
from raysearch.tables.inputs import preprocess_split
from raysearch.tables.matrix import Matrix
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.splits import Split

logger = logging.getLogger(__name__)


class PreparedTable(NamedTuple):
    columns: ColumnPlan
    preprocessor: Preprocessor
    matrix: Matrix
    fingerprints: Fingerprints


def prepare_table(
    frame: pd.DataFrame, name: str, choices: ColumnChoices, split: Split, run: Path | None
) -> PreparedTable:
    """Decide the columns' types and preprocess the rows. A finished run of format 1 keeps its own preprocessing."""
    columns = plan_columns(frame, choices, name=name)
    if run and (earlier := _format_1_columns(run, columns, choices)):
        columns, preprocessor = earlier
        matrix = preprocess_split(frame, split, name, preprocessor, bound_memory=True).matrix
    else:
        frame = with_numbers_parsed(frame, columns)
        preprocessor, matrix, _ = preprocess_split(frame, split, name, columns, bound_memory=True)
        columns = preprocessor.with_remarks(columns)
    if len(matrix.train) < len(split.train):
        logger.info(
            "Each row takes %s inputs, so to bound memory the models train on a random %s of the %s rows.",
            *(f"{count:,}" for count in (len(matrix.source), len(matrix.train), len(frame))),
        )
    return PreparedTable(columns, preprocessor, matrix.scorable(), fingerprints_of(frame, preprocessor))


def _format_1_columns(run: Path, plan: ColumnPlan, choices: ColumnChoices) -> tuple[ColumnPlan, Preprocessor] | None:
    """Return how that run read its columns. Its weights suit no other inputs, and its manifest checks the cells."""
    try:
        preprocessor, summary = SavedEncoder.load(run).preprocessor, TableSummary.load(run)
    except InputError:
        return None
    if preprocessor.profiles or summary is None:
        return None
    columns = tuple(
        Column(each.name, each.kind, reason=each.remark)
        if each.kind == "left out"
        else Column(each.name, each.kind, remark=each.remark, missing=each.missing, summary=each.summary)
        for each in summary.columns
    )
    held = ColumnPlan(columns, preprocessor.decimal)
    kinds = {column.name: column.kind for column in held.used}
    forced = {*choices.use, *choices.numeric, *choices.categorical}
    if _roles(held) != _roles(plan) or any(
        kinds.get(column.name) != column.kind for column in plan.used if column.name in forced
    ):
        raise InputError(
            f"{run} holds a different search: its columns have other names or options. Name another folder with -o."
        )
    return held, preprocessor


def _roles(plan: ColumnPlan) -> list[tuple[str, bool]]:
    return [(column.name, column.kind == "id") for column in plan.columns if column.reason != IGNORED]

"""`suggest`: write the rows that are most worth labelling next."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.prediction.suggestions import MIN_LABELS_FOR_DOUBT, doubt_of, suggest_rows
from raysearch.prediction.targets import Needs, Target, Task, TooFewLabelsError
from raysearch.tables.files.overwriting import check_output, copies_rows_of
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions
from raysearch.tables.files.writing import write_batches
from raysearch.tables.splits import RowNumbers
from raysearch.workflows.labels import Labels, labels_of, position_column
from raysearch.workflows.train import fit_predictor
from raysearch.workflows.user_table import UserTable

# Of more unlabelled rows, a random sample of this many is considered.
MAX_POOL = 20_000


@dataclass(frozen=True)
class Suggestion:
    rows: RowNumbers
    n_labelled: int
    by_doubt: bool  # or else they cover the table
    notes: list[str]


def suggest(
    run: Path,
    table: Path,
    output: Path,
    n: int,
    *,
    target: str | None = None,
    labels: Sequence[Path] = (),
    task: Task | None = None,
    seed: int = 0,
    decimal: str | None = None,
    reading: ReadingOptions = INFERRED,
    force: bool = False,
) -> Suggestion:
    """Write each row's position and its own cells, and an empty `target` column if the table has none."""
    if labels and not target:
        raise InputError("--labels needs --target, the column of those files that holds the labels.")
    encoder = SavedEncoder.load(run)
    read = UserTable.read(table, encoder.preprocessor, reading, decimal)
    position = position_column(read)
    for file in (table, *labels):
        check_output(output, table=file, folder=run, is_earlier=copies_rows_of(read.frame, position), force=force)
    column = labels_of(read, target, labels, decimal, may_be_new=True) if target else None
    has_label = column.filled if column else np.zeros(len(read.frame), bool)
    labelled, pool = np.flatnonzero(has_label), read.rows[~has_label[read.rows]]
    if not len(pool):
        raise InputError(f"{table} has no row without a label, so there is nothing to suggest.")
    notes = [f"Only {len(pool):,} rows have no label."] * (len(pool) < n)

    pool = np.sort(np.random.default_rng(seed).permutation(pool)[: max(MAX_POOL, 2 * n)])
    found = _learnable(column, task) if column else None
    inputs, doubt = read.inputs(pool, check=not found), None
    if column and found:
        doubt = doubt_of(fit_predictor(run, encoder, read, column.name, found, seed).ensemble, inputs)
        notes += found.notes
    rows = pool[suggest_rows(encoder.embed(inputs), encoder.embed(read.inputs(labelled)), n, seed, doubt)]

    chosen = read.frame.iloc[rows]
    cells = {name: _as_arrow(chosen[name]) for name in chosen}
    if column and column.name not in cells:
        cells[column.name] = pa.nulls(len(rows), pa.large_string())
    write_batches(iter([pa.table({position: rows} | cells)]), output)
    return Suggestion(rows, len(labelled), doubt is not None, [*notes, *read.notes])


def _learnable(column: Labels, task: Task | None) -> Target | None:
    try:
        return column.read(task, Needs(MIN_LABELS_FOR_DOUBT, 1))
    except TooFewLabelsError:
        return None


def _as_arrow(column: pd.Series) -> pa.Array:
    cells = pa.array(column, from_pandas=True)
    # A column of categories would refuse a label that is not among them yet.
    return cells.dictionary_decode() if isinstance(cells, pa.DictionaryArray) else cells

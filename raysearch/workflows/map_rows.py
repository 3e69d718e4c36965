"""`report --table`: draw the report's map from a table's own rows."""

from pathlib import Path

import numpy as np

from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.prediction.targets import is_labelled
from raysearch.reporting.page import Scatter
from raysearch.reporting.selection.row_map import row_map
from raysearch.reporting.wording import count
from raysearch.runs.table_summary import MAP_ROWS, summarise_table
from raysearch.tables.files.reading_options import INFERRED, ReadingOptions
from raysearch.tables.names import locate
from raysearch.workflows.user_table import UserTable


def map_rows(
    run: Path, table: Path, *, colour: str | None = None, decimal: str | None = None, reading: ReadingOptions = INFERRED
) -> Scatter:
    """Plot a table's rows by their embedding. The run folder keeps no ids and no labels, so they come from `table`."""
    encoder = SavedEncoder.load(run)
    read = UserTable.read(table, encoder.preprocessor, reading, decimal)
    names = list(read.frame.columns)
    ids = locate(encoder.preprocessor.ids, names, table=read.name, why="which was named in --id")
    coloured = locate([colour] if colour else [], names, table=read.name, why="which --color names")
    rows = np.random.default_rng(0).permutation(read.rows)
    if coloured:
        # A random sample of a large table would hold none of its few labels. They get up to half of the map.
        filled = rows[is_labelled(read.frame.iloc[:, coloured[0]])[rows]][: MAP_ROWS // 2]
        rows = np.r_[filled, rows[~np.isin(rows, filled)]]
    rows = rows[:MAP_ROWS]
    components = summarise_table([], encoder, read.inputs(rows), 0, 0).components if len(rows) > 2 else []
    if not components:
        raise InputError(f"the rows of {table} are too few or too alike for a map. Name a table with more.")
    frame = read.frame.iloc[rows]
    caption = f"{count(len(rows), 'row')} of {table.name} on the first two principal components of their embedding."
    return row_map(components, frame.iloc[:, ids], frame.iloc[:, coloured[0]] if coloured else None, caption)

"""The map of a table's rows, coloured by one of its columns, on which each dot names its row."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from raysearch.reporting.figures import BLUE, GREY
from raysearch.reporting.page import Dot, Scatter
from raysearch.reporting.selection.figures import axis_label
from raysearch.runs.table_summary import Component
from raysearch.tables.columns import ColumnChoices, plan_columns
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.values.cells import categories, to_cells

# matplotlib's ten, with teal for their grey, which here means missing.
_PALETTE = [to_hex(colour).replace("#7f7f7f", "#0b5d57") for colour in colormaps["tab10"](range(10))]
_OTHER, _MISSING = "#1c2127", ("missing", GREY)
_WIDTH, _HEIGHT, _MARGIN = 720, 520, 10
_LEGEND_STEPS, _LONGEST_TEXT = 5, 80

Legend = list[tuple[str, str]]


def row_map(components: list[Component], ids: pd.DataFrame, colour_by: pd.Series | None, caption: str) -> Scatter:
    """Build a scatter plot of rows on the embedding's principal components.

    `ids` and `colour_by` are for the components' rows, indexed by the rows' positions in the table.
    """
    points = np.array([component.coordinates for component in components]).T * [1, -1]
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    size = np.array([_WIDTH, _HEIGHT])
    points = size / 2 + points / (np.ptp(points, axis=0) / (size - 2 * _MARGIN)).max()
    colours, legend = ([BLUE] * len(ids), []) if colour_by is None else _colours(colour_by)
    shown = ids if colour_by is None else ids.assign(**{str(colour_by.name): colour_by})
    titles = [
        "\n".join([f"row {row}", *(f"{name}: {_text(cell)}" for name, cell in zip(shown, cells, strict=True))])
        for row, *cells in shown.itertuples()
    ]
    dots = [
        Dot(round(x, 1), round(y, 1), *rest) for (x, y), *rest in zip(points.tolist(), colours, titles, strict=True)
    ]
    # Few rows may have a label, and the grey of the others would bury them.
    dots.sort(key=lambda dot: dot.colour != GREY)
    across, up = map(axis_label, components)
    caption += f" Across: {across}. Up: {up}. Point at a dot to see its row, counted from 0."
    return Scatter(_WIDTH, _HEIGHT, dots, legend, caption, "" if colour_by is None else _text(colour_by.name))


def _colours(column: pd.Series) -> tuple[list[str], Legend]:
    codes, names = categories(to_cells(column))
    filled = np.flatnonzero(codes >= 0)
    colours = np.full(len(column), GREY, dtype=object)
    if len(names) > len(_PALETTE) and (values := _quantities(column.iloc[filled])) is not None:
        ranks = pd.Series(values).rank(pct=True).to_numpy()
        colours[filled] = [to_hex(colour) for colour in colormaps["viridis"](ranks)]
        steps = np.linspace(0, len(filled) - 1, _LEGEND_STEPS).round().astype(int)
        legend = [(_text(column.iloc[row]), colours[row]) for row in filled[np.argsort(values)[steps]]]
    else:
        commonest = np.sort(np.argsort(-np.bincount(codes[filled]), kind="stable")[: len(_PALETTE)])
        colours[filled], legend = _OTHER, []
        for code, colour in zip(commonest, _PALETTE, strict=False):
            colours[codes == code] = colour
            legend.append((_text(column.iloc[int((codes == code).argmax())]), colour))
        legend += [("other", _OTHER)] * (len(names) > len(_PALETTE))
    return colours.tolist(), list(dict.fromkeys(legend + [_MISSING] * (len(filled) < len(column))))


def _quantities(column: pd.Series) -> np.ndarray | None:
    """Return values in the order of a column's numbers or dates, read as `select` would, or None for categories."""
    frame = pd.DataFrame({"colour": column})
    plan = plan_columns(frame, ColumnChoices(use=("colour",)), name="the table")
    if plan.columns[0].kind not in ("numeric", "date"):
        return None
    return Preprocessor.fit(frame, plan).transform(frame)[:, 0]


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) is True else str(cell)[:_LONGEST_TEXT]

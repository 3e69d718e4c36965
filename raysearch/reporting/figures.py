"""Colours and layout for all figures. They are drawn without pyplot, which would change the caller's matplotlib."""

import io
import warnings
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raysearch.reporting.page import Picture

BLUE, ORANGE, GREY = "#1f5fa8", "#c9600a", "#9aa3ad"
_DPI, _PAGE_DPI = 150, 96


def picture(name: str, figure: Figure, caption: str) -> Picture:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, and the page has it as text too.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=_DPI, facecolor="white")
    return Picture(name, caption, buffer.getvalue(), round(figure.get_figwidth() * _PAGE_DPI))


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    # A name with dollar signs is not a formula.
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)


def blank_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")

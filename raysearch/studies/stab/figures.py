"""The figures in the report of `stab`."""

import math
from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raysearch.reporting.figures import BLUE, GREY, ORANGE, blank_figure, name_rows
from raysearch.studies.stab.findings import Findings

_PANELS_A_LINE = 4


def accuracies(findings: Findings) -> Figure:
    rows = list(findings.rows.values())
    figure = blank_figure(11, _n_lines(findings) * (0.9 + 0.3 * len(rows)))
    for table, axes in _panels(figure, findings, sharey=True):
        name_rows(axes, [row.label for row in rows])
        for place, row in enumerate(rows):
            own = row.on(table)
            axes.plot(own, [place] * len(own), "|", color=GREY, markersize=10)
            axes.plot(own.mean(), place, "o", color=ORANGE if row.uses_labels else BLUE)
            if table in row.published:
                axes.plot(row.published[table][0], place, "x", color="black")
        axes.grid(axis="y", color="#e6e9ed")
    figure.supxlabel("Test accuracy, %", size="medium")
    return figure


def by_stopping_point(findings: Findings, mask: str) -> Figure:
    models = findings.study.tried(f"stab_{mask}")
    means = 100 * models.groupby(["table", "drop_rates", "training_steps"])["probe_accuracy"].mean()
    figure = blank_figure(11, 0.3 + 3 * _n_lines(findings))
    for table, axes in _panels(figure, findings, sharey=False):
        for rates, line in means[table].groupby("drop_rates"):
            axes.plot(line.index.get_level_values("training_steps"), line, "o-", label=rates, markersize=4)
        axes.axhline(findings.rows["control"].on(table).mean(), color=GREY, linestyle="--", label="untrained")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper", title="Drop rates")
    figure.supxlabel("Training steps", size="medium")
    figure.supylabel("Test accuracy, %", size="medium")
    return figure


def _n_lines(findings: Findings) -> int:
    return math.ceil(len(findings.tables) / _PANELS_A_LINE)


def _panels(figure: Figure, findings: Findings, *, sharey: bool) -> Iterator[tuple[str, Axes]]:
    n_tables = len(findings.tables)
    panels = figure.subplots(_n_lines(findings), min(n_tables, _PANELS_A_LINE), sharey=sharey, squeeze=False).ravel()
    for unused in panels[n_tables:]:
        unused.remove()
    for (table, name), axes in zip(findings.tables.items(), panels, strict=False):
        axes.set_title(name, parse_math=False)
        yield table, axes

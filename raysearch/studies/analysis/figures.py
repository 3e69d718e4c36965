"""The figures that several studies draw."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raysearch.reporting.figures import BLUE, GREY, ORANGE, blank_figure, name_rows
from raysearch.reporting.wording import number
from raysearch.studies.analysis.ranks import MEAN, PAIR, Ranks
from raysearch.studies.analysis.regret import Choice

_MAX_NAME = 36
_MAX_DEVIATIONS = 2


def rank_maps(panels: Mapping[str, Ranks]) -> Figure:
    """Draw heat maps of ranks side by side, under their titles."""
    n_rivals, n_columns = np.max([ranks.means.shape for ranks in panels.values()], axis=0)
    figure = blank_figure(len(panels) * (2.4 + 0.6 * n_columns), 1.1 + 0.34 * n_rivals)
    for axes, (title, ranks) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        _rank_map(axes, ranks.means)
        axes.set(title=title, xlabel="Corruption rate")
    return figure


def _rank_map(axes: Axes, means: pd.DataFrame) -> None:
    # The scale is the whole range of ranks, so that near ties look like near ties.
    worst = max(len(means), 2)
    image = axes.imshow(means.to_numpy(), cmap="RdBu_r", vmin=1, vmax=worst, aspect="auto")
    for (row, column), rank in np.ndenumerate(means.to_numpy()):
        colour = "white" if abs((rank - 1) / (worst - 1) - 0.5) > 0.27 else "black"
        weight = "bold" if rank == means.iloc[:, column].min() else "normal"
        axes.text(column, row, number(rank), ha="center", va="center", color=colour, weight=weight)
    axes.set_xticks(range(means.shape[1]), means.columns)
    axes.set_yticks(range(len(means)), means.index)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for edge in range(list(means.columns).index(MEAN), means.shape[1]):
        axes.axvline(edge - 0.5, color="white", linewidth=4)
    if PAIR in means.index:
        axes.axhline(list(means.index).index(PAIR) - 0.5, color="white", linewidth=4)
    axes.figure.colorbar(image, ax=axes, label="Mean rank (1 is best)", aspect=2.5 * len(means))


def pair_chart(tables: Sequence[str], pairs: Mapping[str, str], augmentations: Sequence[str]) -> Figure:
    figure = blank_figure(3 + 0.55 * len(augmentations), 0.9 + 0.24 * len(tables))
    axes = figure.subplots()
    for row, table in enumerate(tables):
        columns = [augmentations.index(name) for name in pairs[table].split("+")] if table in pairs else []
        axes.plot(columns, [row] * len(columns), "o-", color=BLUE)
    names = [name if len(name) <= _MAX_NAME else f"{name[: _MAX_NAME - 1]}\N{HORIZONTAL ELLIPSIS}" for name in tables]
    name_rows(axes, names)
    axes.set_xticks(range(len(augmentations)), augmentations)
    axes.set(xlim=(-0.5, len(augmentations) - 0.5), title="The balance rule's pair")
    axes.grid(color="#e6e9ed")
    return figure


def score_plane(points: pd.DataFrame, footnote: str, measure: str = "Test accuracy") -> Figure:
    figure = blank_figure(7.5, 5.4)
    axes = figure.subplots()
    dots = axes.scatter(
        points["uniformity"],
        points["alignment"],
        c=points["accuracy"],
        cmap="RdBu",
        vmin=-_MAX_DEVIATIONS,
        vmax=_MAX_DEVIATIONS,
        s=26,
        edgecolors=GREY,
        linewidths=0.4,
    )
    axes.set(xlabel="Uniformity", ylabel="Alignment", title="Standard deviations within each table; higher is better")
    axes.spines[["top", "right"]].set_visible(False)
    figure.colorbar(dots, ax=axes, label=measure, extend="both")
    figure.supxlabel(footnote, size="medium")
    return figure


def regret_and_cost(choices: Sequence[Choice]) -> Figure:
    figure = blank_figure(11, 1.2 + 0.36 * len(choices))
    regret, cost = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    _intervals(regret, choices, "regret")
    regret.set(title="Regret (lower is better)", xlabel="Points of test accuracy below the exhaustive best")
    steps = [choice.mean("steps") for choice in choices]
    bars = cost.barh(range(len(choices)), steps, height=0.55, color=[_colour(choice) for choice in choices])
    cost.bar_label(bars, [number(each, ",.0f") for each in steps], padding=3)
    cost.set(title="Cost", xlabel="Pretraining steps per split", xticks=[], xlim=(0, 1.3 * max(*steps, 1)))
    cost.tick_params(length=0)
    cost.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


def probe_gains(choices: Sequence[Choice]) -> Figure:
    figure = blank_figure(9, 1.2 + 0.36 * len(choices))
    axes = figure.subplots()
    _intervals(axes, choices, "probe_gain")
    axes.set(title="Frozen encoders (higher is better)", xlabel="Points of probe accuracy above the raw features")
    return figure


def _intervals(axes: Axes, choices: Sequence[Choice], column: str) -> None:
    axes.axvline(0, color="black", linewidth=0.8)
    for row, choice in enumerate(choices):
        by_table, estimate = choice.by_table(column), choice.estimate(column)
        axes.plot(by_table, [row] * len(by_table), "|", color=GREY, markersize=11)
        axes.plot([estimate.low, estimate.high], [row, row], color=_colour(choice), linewidth=2.5)
        axes.plot(estimate.mean, row, "o", color=_colour(choice), markersize=7)
    name_rows(axes, [choice.label for choice in choices])


def _colour(choice: Choice) -> str:
    return ORANGE if choice.uses_labels else BLUE

"""The figures of a `select`. Picks carry the numbers that they have in the report's first table."""

from collections.abc import Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raysearch.reporting.figures import BLUE, GREY, ORANGE
from raysearch.reporting.selection.search import FinishedSearch, ModelRow
from raysearch.runs.table_summary import Component
from raysearch.tables.names import quoted

_PICK_COLOURS = (ORANGE, BLUE, "#2a7f4f", "#a3338c", "#6b4c2a", "#0f8b99", "#b3261e", "#1c2127")


def score_plane(search: FinishedSearch) -> Figure:
    figure = Figure(figsize=(7.5, 4.8), layout="constrained")
    axes = figure.subplots()
    near, unusable = search.near_ties, search.unusable
    others = [model for model in search.models if not (model.picked or model in near or model in unusable)]
    for label, models, colour, marker, size in (
        ("Other model", others, GREY, "o", 30),
        ("Collapsed", unusable, "black", "x", 30),
        ("Near tie", near, BLUE, "o", 40),
        ("Pick", search.picks, ORANGE, "D", 60),
    ):
        if points := _points(models):
            x, y = zip(*points, strict=True)
            axes.scatter(x, y, s=size, color=colour, marker=marker, label=label)
    if len(search.picks) > 1:
        for number, point in enumerate(_points(search.picks), 1):
            axes.annotate(str(number), point, xytext=(6, 6), textcoords="offset points", weight="bold")
    axes.set(xlabel="Uniformity (higher is better)", ylabel="Shared alignment (higher is better)")
    axes.margins(0.08)
    _plain(axes)
    figure.legend(loc="outside upper center", ncols=4, frameon=False, reverse=True)
    return figure


def _points(models: Sequence[ModelRow]) -> list[tuple[float, float]]:
    return [(scores.uniformity, scores.shared_alignment) for model in models if (scores := model.outcome.scores)]


def loss_curves(search: FinishedSearch) -> Figure:
    """Plot the loss curves, with a row of panels for each method, since their losses are different quantities."""
    trained = [model for model in search.models if model.outcome.loss_curve]
    methods = list(dict.fromkeys(model.record.candidate.method for model in trained))
    colours = {pick.name: colour for pick, colour in zip(search.picks, cycle(_PICK_COLOURS))}
    labels = {pick.name: f"Pick {n}" if len(colours) > 1 else "Pick" for n, pick in enumerate(search.picks, 1)}
    figure = Figure(figsize=(10, 0.4 + 3 * len(methods)), layout="constrained")
    legend = {}
    for row, method in zip(figure.subplots(len(methods), 2, squeeze=False), methods, strict=True):
        models = [model for model in trained if model.record.candidate.method == method]
        for axes, field, part in zip(row, ("loss_curve", "validation_curve"), ("Training", "Validation"), strict=True):
            for model in models:
                if curve := getattr(model.outcome, field):
                    (line,) = axes.plot(
                        *zip(*curve, strict=True),
                        color=colours.get(model.name, GREY),
                        linewidth=2 if model.picked else 0.7,
                        marker="o" if len(curve) == 1 else "",
                        zorder=2 + model.picked,
                    )
                    legend[labels.get(model.name, "Other model")] = line
            axes.set(title=f"{part} loss, {method}", xlabel="Step", visible=bool(axes.lines))
            axes.locator_params(axis="x", integer=True)
            _plain(axes)
    figure.legend(legend.values(), legend.keys(), loc="outside upper left", ncols=7, frameon=False)
    return figure


def embedding_map(components: Sequence[Component]) -> Figure:
    figure = Figure(figsize=(7.5, 5.6), layout="constrained")
    axes = figure.subplots()
    first, second = components
    axes.scatter(first.coordinates, second.coordinates, s=12, color=BLUE, alpha=0.45, linewidths=0)
    for component, set_label in ((first, axes.set_xlabel), (second, axes.set_ylabel)):
        # A name with dollar signs is not a formula.
        set_label(axis_label(component).replace(": ", ":\n", 1), parse_math=False)
    axes.set(xticks=[], yticks=[])
    axes.set_aspect("equal", adjustable="datalim")
    _plain(axes)
    return figure


def axis_label(component: Component) -> str:
    closest = f"{quoted(component.closest_column)} (|r| = {component.correlation:.2f})"
    return f"{component.variance_share:.0%} of the variance; closest column: {closest}"


def _plain(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)

"""The benchmark's tables as Markdown, and its picture. Every figure is first averaged within a table."""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.accuracy.cases import DRAWS, HEADLINE
from benchmarks.accuracy.embedding import DEFAULT, UNIFORMITY
from benchmarks.accuracy.labels import NO_PRETRAINING, SUGGESTED, TRAIN, TREES
from benchmarks.accuracy.tables import GROUPS
from raysearch.reporting.figures import BLUE, ORANGE
from raysearch.studies.analysis.statistics import Estimate

_OTHER_MEASURES = ["score", "expected", "covered", "calibration error", "log loss", "ROC AUC", "anomaly AUC"]


def read_results(output: Path, parts: Iterable[str]) -> pd.DataFrame:
    files = [file for part in parts for file in sorted(output.glob(f"*/{part}.json"))]
    return pd.DataFrame(row | {"part": file.stem} for file in files for row in json.loads(file.read_text()))


def print_tables(results: pd.DataFrame) -> None:
    for group, tables in GROUPS.items():
        own = results[results["table"].isin(tables)]
        if own.empty:
            continue
        print(f"\n## {group}: {own['table'].nunique()} tables")
        for part, baseline in (("labels", TREES), ("embedding", DEFAULT), ("selection", UNIFORMITY)):
            if not (rows := own[own["part"] == part]).empty:
                _print_leads(rows, baseline)
        if TRAIN in set(own["method"]):
            _print_by_table(_scores(own))
        measured = own[
            own["method"].isin([TREES, TRAIN, SUGGESTED]) & own["labels"].isin(HEADLINE) | (own["labels"] == 0)
        ]
        means = measured.groupby(["method", "labels", "table"])[own.columns.intersection(_OTHER_MEASURES)].mean()
        print("", means.groupby(["method", "labels"]).mean().dropna(axis=1, how="all").round(2).to_string(), sep="\n")
    if UNIFORMITY in set(results["method"]):
        print("\n## All tables")
        _print_leads(results[results["part"] == "selection"], UNIFORMITY)


def draw_curves(results: pd.DataFrame, path: Path) -> None:
    scores = _scores(results[results["table"].isin(GROUPS["untuned"])])
    figure = Figure(figsize=(7, 3.9), layout="constrained")
    axes = figure.subplots()
    for method, label, colour in (
        (SUGGESTED, "raysearch, suggested labels", ORANGE),
        (TRAIN, "raysearch, random labels", BLUE),
        (TREES, "Extra trees, random labels", "#505a66"),
    ):
        axes.plot(scores[method].mean(), "o-", color=colour, label=label)
    axes.set(xscale="log", xlabel="Labels", ylabel=f"Mean test accuracy (%), {len(scores)} untuned tables")
    axes.set_xticks(list(DRAWS), map(str, DRAWS))
    axes.minorticks_off()
    axes.grid(color="#e6e9ed")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


def _scores(results: pd.DataFrame) -> pd.DataFrame:
    """Return (tables, method and number of labels)."""
    return results.pivot_table("score", "table", ["method", "labels"])


def _print_leads(results: pd.DataFrame, baseline: str) -> None:
    scores, cases = _scores(results), results.groupby(["table", "split"]).ngroups
    counts = list(scores[baseline])
    print(f"\n| {cases} cases; lead over {baseline} |", *(f"{n} labels |" for n in counts))
    for method in results["method"].unique():
        cells = [
            f"{scores[method, n].mean():.1f}"
            + f", {_interval(scores[method, n] - scores[baseline, n])}" * (method != baseline)
            if (method, n) in scores
            else ""
            for n in counts
        ]
        print(f"| {method} |", *(f"{cell} |" for cell in cells))
    if baseline == TREES:
        for n in (200, 300):
            print(
                f"100 suggested labels against {n} for extra trees:",
                _interval(scores[SUGGESTED, 100] - scores[TREES, n]),
            )
        for n in HEADLINE:
            print(f"The encoder's part with {n} labels:", _interval(scores[TRAIN, n] - scores[NO_PRETRAINING, n]))


def _print_by_table(scores: pd.DataFrame) -> None:
    shown = [(TREES, 100), (TRAIN, 100), (SUGGESTED, 100), (TREES, 300), (TREES, 500), (TRAIN, 500)]
    print("\n| Table |", *(f"{method}, {n} |" for method, n in shown))
    for table, row in scores[shown].iterrows():
        print(f"| {table} |", *(f"{cell:.1f} |" for cell in row))


def _interval(leads: pd.Series) -> str:
    found = Estimate.of(leads.dropna())
    return f"{found.mean:+.1f} ({found.low:+.1f} to {found.high:+.1f})"

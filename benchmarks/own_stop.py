"""Test the augmentation paper's claims about accuracy, and what a cut to 2,000 rows and 300 steps does to them.

    python -m benchmarks.own_stop DATA_DIR FOLDER [--tables N] [--splits N] [--singles whole|cut] [--space NAME]

It trains the rule's pair, SCARF and Control as `cc18` does, on the N tables with the fewest rows: once on whole tables
to each model's own stop, and once under the cut. The singles, which choose the pair and test the claims, are trained in
one of the two ways. Run it again with the same folder to continue, or to add tables or splits.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch

from raysearch.runs.folder import RunFolder
from raysearch.search.dispatch import Search
from raysearch.search.executor import InProcess
from raysearch.search.rules import Exhaustive
from raysearch.search.spaces import Space, load_space
from raysearch.studies.analysis.statistics import Estimate
from raysearch.studies.analysis.study import Study
from raysearch.studies.analysis.wording import comparison
from raysearch.studies.cc18.claims import claims_of
from raysearch.studies.cc18.findings import Findings
from raysearch.studies.cc18.plan import PAPER, plan_cc18
from raysearch.studies.labelled import LabelledTable, load_tables
from raysearch.studies.protocol import Protocol
from raysearch.workflows.plan import Plan, run_plan

SCARF = "MR 0.6"
PROTOCOLS = {"whole": Protocol(), "cut": Protocol(max_rows=2000, max_steps=300)}


def run(plan: Plan, searches: list[Search], path: Path) -> Study:
    folder = RunFolder(path)
    plan = replace(plan, searches=searches)
    with run_plan(plan, folder, InProcess(torch.get_num_threads()), lambda done: None, mlflow=False) as selections:
        return Study(plan.manifest, folder.results(), selections)


def both_ways(table: LabelledTable, singles: Space, splits: int, first: str, folder: Path) -> dict[str, Study]:
    """Train the singles, their pair and Control in the way named `first`, then the pair, SCARF and Control again."""
    (second,) = PROTOCOLS.keys() - {first}
    plan = plan_cc18([table], singles, replace(PROTOCOLS[first], splits=splits))
    searches = [each for each in plan.searches if each.searcher in ("balance", "exhaustive", "control")]
    with_singles = run(plan, searches, folder / first / table.name)

    plan = plan_cc18([table], singles, replace(PROTOCOLS[second], splits=splits))
    (rule,), scarf = with_singles.searches("balance"), [each for each in singles.candidates if each.label == SCARF]
    searches = [
        Search("exhaustive", Exhaustive(Space(singles.name, (*rule.picks, *scarf))), table.name, rule.seeds),
        *(each for each in plan.searches if each.searcher == "control"),
    ]
    without = run(plan, searches, folder / second / table.name)
    return {first: with_singles, second: replace(without, selections=[*without.selections, rule])}


def joined(studies: list[Study]) -> Study:
    tables = {name: fingerprint for each in studies for name, fingerprint in each.manifest.tables.items()}
    return Study(
        studies[0].manifest.model_copy(update={"tables": tables}),
        pd.concat([each.results for each in studies], ignore_index=True),
        [selection for each in studies for selection in each.selections],
    )


def accuracies(study: Study) -> pd.DataFrame:
    """Return each table's test accuracies in percent, and the steps of the rule's pair."""
    pair, grid, control = study.picked("balance"), study.tried("exhaustive"), study.tried("control")
    parts = {
        "Control": (control, "accuracy"),
        "pair": (pair, "accuracy"),
        "SCARF": (grid[grid["label"] == SCARF], "accuracy"),
        "fused default": (control, "default_accuracy"),
        "extra trees": (control, "extra_trees_accuracy"),
    }
    percent = pd.DataFrame({name: 100 * rows.groupby("table")[column].mean() for name, (rows, column) in parts.items()})
    by_table = pair.groupby("table")
    return percent.assign(steps=by_table["steps"].mean(), chosen=by_table["augmentations"].first())


def print_gains(whole: Study, cut: Study) -> None:
    gains = {}
    for title, study in (("Own stop", whole), ("Cut", cut)):
        table = accuracies(study)
        print(f"\n{title}\n{table.to_string(float_format='{:.2f}'.format)}")
        print(table.mean(numeric_only=True).round(2).to_dict())
        gains[title] = table[["pair", "SCARF", "fused default", "extra trees"]].sub(table["Control"], axis=0)
        for name, gain in gains[title].items():
            print(comparison(str(name), Estimate.of(gain), "Control"))
    print()
    for name in ("pair", "SCARF"):
        change = Estimate.of(gains["Own stop"][name] - gains["Cut"][name])
        print(comparison(f"At its own stop, the gain of {name}", change, "that under the cut"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", type=int, default=len(PAPER.tables))
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--singles", choices=PROTOCOLS, default="whole")
    parser.add_argument("--space", default=PAPER.space)
    arguments = parser.parse_args()

    space = load_space(arguments.space)
    singles = replace(space, candidates=tuple(each for each in space.candidates if "+" not in each.label))
    tables = sorted(load_tables(PAPER.tables, arguments.data_dir), key=lambda table: (len(table.labels), table.name))
    studies = []
    for table in tables[: arguments.tables]:
        studies.append(both_ways(table, singles, arguments.splits, arguments.singles, arguments.folder))
        print(f"Finished {table.name}.", flush=True)
    study = {name: joined([each[name] for each in studies]) for name in PROTOCOLS}
    print_gains(**study)
    print(f"\nThe paper's claims, {arguments.singles}")
    for claim in claims_of(Findings(study[arguments.singles])):
        print(f"{claim.text} | {claim.verdict} | {claim.evidence} | {claim.statistics}")


if __name__ == "__main__":
    main()

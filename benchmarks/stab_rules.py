"""Run the `stab` study without Ray, and compare label-free rules for choosing among STab's models.

    python -m benchmarks.stab_rules DATA_DIR RUN [--space NAME] [--datasets A,B] [--splits N] [--max-steps N]

RUN is a run folder of `raysearch stab` with the same options: a finished one is only read and reported again.
"""

import argparse
from pathlib import Path

import pandas as pd
import torch

from raysearch.runs.folder import RunFolder
from raysearch.search.executor import InProcess
from raysearch.search.spaces import load_space
from raysearch.studies.analysis.study import SPLIT, Study
from raysearch.studies.labelled import load_tables
from raysearch.studies.protocol import Protocol, run_study
from raysearch.studies.stab.findings import Findings
from raysearch.studies.stab.headline import headline_of
from raysearch.studies.stab.plan import PAPER, plan_stab

# Each picks the best sum of ranks in these scores. The second is the study's own.
RULES = (
    ("uniformity", "alignment"),
    ("uniformity", "shared_alignment"),
    ("uniformity",),
    ("shared_alignment",),
    ("effective_rank",),
)
CONTEST = [*SPLIT, "mask"]


def accuracy_by_rule(models: pd.DataFrame) -> pd.DataFrame:
    """Return (tables, rules): the test accuracy of each rule's picks in percent, averaged over splits and masks."""
    picks = {}
    for scores in RULES:
        ranks = models.groupby(CONTEST)[list(scores)].rank(ascending=False)
        # Ties are broken as the study breaks them.
        order = pd.DataFrame({"sum": ranks.sum(axis=1), "worst": ranks.max(axis=1), "first": ranks[scores[0]]})
        picked = models.loc[order.sort_values(list(order)).index].drop_duplicates(CONTEST)
        picks[" + ".join(scores)] = 100 * picked.groupby("table")["probe_accuracy"].mean()
    return pd.DataFrame(picks)


def chosen_on_other_tables(accuracy: pd.DataFrame) -> pd.Series:
    """Return each table's accuracy under the rule that does best on all the others."""
    return pd.Series({table: row[accuracy.drop(table).mean().idxmax()] for table, row in accuracy.iterrows()})


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.2f}'.format)}")


def print_report(findings: Findings) -> None:
    print(*headline_of(findings), sep="\n")
    rows = {row.label: row.accuracy.groupby("table").mean() for row in findings.rows.values()}
    show("The study's rows", pd.DataFrame(rows).T)
    models = findings.study.results.query("method == 'stab' and status == 'ok'")
    each = 100 * models.pivot_table("probe_accuracy", ["mask", "drop_rates", "training_steps"], "table")
    show("Each usable STab model", each)
    rules = accuracy_by_rule(models)
    if len(rules) > 1:
        rules["the best of these on the other tables"] = chosen_on_other_tables(rules)
    rules["a random pick"] = 100 * models.groupby("table")["probe_accuracy"].mean()
    show("Label-free rules", rules.T.assign(mean=rules.mean()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--space", default=PAPER.space)
    parser.add_argument("--datasets", default=",".join(PAPER.tables))
    parser.add_argument("--splits", type=int, default=PAPER.splits)
    parser.add_argument("--max-steps", type=int)
    arguments = parser.parse_args()

    tables, folder = load_tables(arguments.datasets.split(","), arguments.data_dir), RunFolder(arguments.run)
    plan = plan_stab(tables, load_space(arguments.space), Protocol(arguments.splits, max_steps=arguments.max_steps))
    run_study(plan, folder, InProcess(torch.get_num_threads()), lambda done: None, mlflow=False)
    print_report(Findings(Study.read(folder)))


if __name__ == "__main__":
    main()

"""python -m benchmarks.prediction_speed [CASE ...]

The wall time and peak memory of `suggest`, `train` and `predict` as whole commands, on generated tables. Tables and
their runs stay in --output; --prepare makes only those.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.accuracy.cases import search_here
from benchmarks.speed.processes import raysearch
from raysearch.encoder.saved import SavedModel
from raysearch.runs.folder import RunFolder
from raysearch.tables.columns import ColumnChoices
from raysearch.workflows.select import encoder_from
from raysearch.workflows.select_plan import plan_select

# Rows, columns and classes.
TABLES = {"narrow": (5_000, 60, 5), "wide": (5_000, 600, 25), "long": (100_000, 60, 5)}
LABELS = (10, 100, 500, 100_000)
CASES = {
    "train-10": "train narrow narrow.parquet --target y10 -o model-10",
    "train-500": "train narrow narrow.parquet --target y500 -o model-500",
    "train-500-wide": "train wide wide.parquet --target y500 -o model-wide",
    "train-500-long": "train long long.parquet --target y500 -o model-500-long",
    "train-100000": "train long long.parquet --target y100000 -o model-100000",
    "suggest-first": "suggest narrow narrow.parquet -n 40 -o next.csv --force",
    "suggest-next": "suggest narrow narrow.parquet --target y100 -n 20 -o next.csv --force",
    "suggest-next-long": "suggest long long.parquet --target y100 -n 20 -o next.csv --force",
    "predict": "predict model-500 narrow.parquet -o predictions.parquet",
    "predict-long": "predict model-500-long long.parquet -o predictions.parquet",
}


def prepare(name: str, output: Path) -> None:
    n_rows, n_columns, n_classes = TABLES[name]
    cells, labels = make_classification(
        n_rows, n_columns, n_informative=15, n_redundant=15, n_classes=n_classes, class_sep=2, random_state=0
    )
    frame, folder = pd.DataFrame(cells).add_prefix("x"), RunFolder(output / name)
    plan = plan_select(frame, name, ColumnChoices())
    picks = search_here(plan, folder).picks
    encoder_from(plan, [SavedModel.load(pick, folder.weights_path(pick.key)) for pick in picks]).save(folder.path)
    frame.assign(**{f"y{n}": pd.Series(labels[:n]) for n in LABELS}).to_parquet(output / f"{name}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--output", type=Path, default=Path("runs/prediction-speed"))
    parser.add_argument("--prepare", action="store_true")
    given = parser.parse_args()
    for name in TABLES:
        if not (given.output / f"{name}.parquet").exists():
            prepare(name, given.output)
    for case in [] if given.prepare else given.cases:
        cost = raysearch(*CASES[case].split(), folder=given.output)
        print(f"| {case} | {cost.seconds:.1f} s | {cost.peak_bytes / 2**30:.1f} GB |", flush=True)


if __name__ == "__main__":
    main()

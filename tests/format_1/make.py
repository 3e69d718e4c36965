"""Write the files of this folder. It must run on raysearch 0.1.0, whose saved format they preserve.

From a checkout of that release: `PYTHONPATH=. python path/to/make.py`. Nothing here is ever written by later code.
"""

import datetime
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raysearch import TabularEncoder
from raysearch.runs.encoder import FORMAT
from raysearch.runs.folder import RunFolder
from raysearch.search.running import Compute
from raysearch.tables.columns import ColumnChoices
from raysearch.tables.reading import read_table
from raysearch.workflows.embed import embed
from raysearch.workflows.select import select
from raysearch.workflows.select_plan import plan_select, space_named
from tests.in_process import skip_reports, train_in_process

ROWS = 90
SPACE = "contrastive: {augmentations: [MR, DO], corruption_rate: [0.3], width: 8, depth: 1, precision: float32}\n"


def visits():
    """A made-up table with every kind of column."""
    rng = np.random.default_rng(0)

    def with_gaps(values):
        return pd.Series(values).mask(rng.random(ROWS) < 0.15)

    def days(most):
        return pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, most, ROWS), "D")

    age = rng.integers(18, 80, ROWS)
    return pd.DataFrame(
        {
            "patient": [f"P{number:03}" for number in range(ROWS)],
            "age": age,
            "weight": with_gaps(rng.normal(75, 12, ROWS).round(1)),
            "income": np.where(np.arange(ROWS) == 7, 999_999_999, rng.normal(3_000, 500, ROWS).round()),
            "fee": [f"${fee:,.2f}" for fee in rng.uniform(500, 2_500, ROWS)],
            "falls": np.where(np.arange(ROWS) % 40 == 3, "oops", rng.choice(["none", "1", "2", "3"], ROWS)),
            "city": with_gaps(rng.choice(["Oslo", "oslo", "Lima", "Zürich"], ROWS)),
            "zip": rng.choice(["01234", "90210"], ROWS),
            "dose": rng.choice([0.125, 0.5, 2.0], ROWS),
            "insured": rng.random(ROWS) < 0.5,
            "smokes": with_gaps(pd.array(rng.random(ROWS) < 0.3, "boolean")),
            "flagged": rng.choice(["yes", None], ROWS),
            "band": pd.cut(age, [0, 40, 60, 100]).astype(str),
            "joined": with_gaps(days(900)),
            "paid": days(900).strftime("%d/%m/%Y"),
            "seen": (days(400) + pd.to_timedelta(rng.integers(0, 86_400, ROWS), "s")).tz_localize("Asia/Tokyo"),
            "slot": [datetime.time(int(hour), 30) for hour in rng.integers(8, 11, ROWS)],
            "wait": pd.to_timedelta(rng.integers(0, 400_000, ROWS), "s"),
            "stay": pd.to_timedelta(rng.integers(1, 4, ROWS), "D"),
            "month": days(700).to_period("M"),
            "quarter": days(200).to_period("Q"),
            "remark": [f"seen by the nurse in room {number}" for number in rng.permutation(ROWS)],
            "site": "north",
            "outcome": np.where(age + rng.normal(0, 10, ROWS) > 50, "ill", "well"),
        }
    )


def main():
    assert FORMAT == 1, "only the release that wrote format 1 may write these files"
    os.chdir(Path(__file__).parent)
    patch = pytest.MonkeyPatch()
    train_in_process(patch)
    skip_reports(patch)
    for folder in ("fused", "single", "saved"):
        shutil.rmtree(folder, ignore_errors=True)
    table = visits()
    table.to_csv("visits.csv", index=False)
    table.to_parquet("visits.parquet")
    Path("space.yaml").write_text(SPACE)
    options = {"ids": ("patient",), "ignore": ("outcome",), "categorical": ("dose",)}

    space = space_named("space.yaml", "fusion")
    plan = plan_select(read_table(Path("visits.csv")), "visits.csv", ColumnChoices(**options), space, max_steps=3)
    select(plan, RunFolder(Path("fused")), Compute(), lambda done: None, mlflow=False)
    embed(Path("fused"), Path("visits.csv"), Path("z.parquet"))
    fused = pd.read_parquet("z.parquet").drop(columns="patient").to_numpy()

    table = pd.read_parquet("visits.parquet")
    encoder = TabularEncoder(searcher="exhaustive", space="space.yaml", max_steps=3, seed=1, run="single", **options)
    np.savez_compressed("embeddings.npz", fused=fused, single=encoder.fit(table).save("saved").transform(table))
    for leftover in ("z.parquet", "fused/.lock", "single/.lock"):
        Path(leftover).unlink(missing_ok=True)


if __name__ == "__main__":
    main()

"""What MLflow costs after a full `cc18`: python benchmarks/mlflow_scale.py EMPTY_DIRECTORY [TABLES]

The scores are made up, for 95 models a split with the picks of the study's five searchers. Every run goes through
`sync`, as after a remote run. `mlflow ui` in the directory then shows the study.
"""

import os
import random
import resource
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from raysearch.pretraining.methods.control import ControlCandidate
from raysearch.pretraining.outcomes import Outcome, Scores
from raysearch.runs.folder import RunFolder
from raysearch.runs.manifest import Manifest
from raysearch.runs.records import Record, Selection
from raysearch.search.spaces import load_space
from raysearch.studies.openml.catalogue import PAPER_TABLES
from raysearch.tracking import sync

SPLITS = range(10)
GRID, STAB, CONTROL = load_space("paper-defaults").candidates, load_space("stab").candidates[:11], (ControlCandidate(),)


def made_up(table: str, seed: int) -> list[Record]:
    draw = random.Random(f"{table} {seed}").random
    records = []
    for candidate in (*GRID, *STAB, *CONTROL):
        losses = [tuple((40 * point, 4 + draw() / 20 + 1 / point) for point in range(1, 26)) for _ in range(2)]
        outcome = Outcome("ok", "", Scores(3 * draw(), -draw(), -draw(), 60 * draw()), 1000, 800, *losses)
        judged = {name: draw() for name in ("accuracy", "validation_accuracy", "validation_loss", "probe_accuracy")}
        records.append(Record(table, seed, candidate, outcome, judged | {"fine_tuning_steps": 90}, seconds=2))
    return records


def selections(table: str) -> Iterator[Selection]:
    why = ("JM leads uniformity: mean rank 1.25 of 6 augmentations.",)
    yield Selection("balance", table, tuple(SPLITS), GRID[40:44], why, tuple(each.key for each in GRID[:28]))
    yield Selection("stab", table, tuple(SPLITS), STAB[:1], why, tuple(each.key for each in STAB))
    yield Selection("control", table, tuple(SPLITS), CONTROL, why, (CONTROL[0].key,))
    for seed in SPLITS:
        yield Selection("optuna", table, (seed,), (GRID[20 + seed],), why, tuple(each.key for each in GRID[:28]))
        yield Selection("exhaustive", table, (seed,), (GRID[seed],), why, tuple(each.key for each in GRID))


@contextmanager
def timed(what: str) -> Iterator[None]:
    def cpu() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    wall, before = time.perf_counter(), cpu()
    yield
    print(f"{what}: {time.perf_counter() - wall:.1f} s, {cpu() - before:.1f} s of CPU", flush=True)


def count_runs() -> int:
    with closing(sqlite3.connect("mlflow.db")) as database:
        return database.execute("SELECT count(*) FROM runs").fetchone()[0]


def main(directory: Path, n_tables: int) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    os.chdir(directory)
    os.environ["MLFLOW_TRACKING_URI"] = "sqlite:///mlflow.db"
    folder, tables = RunFolder(Path("run")), list(PAPER_TABLES)[:n_tables]
    with folder.claim(Manifest(command="cc18", tables=dict.fromkeys(tables, ""), settings={}, scope={})):
        for table in tables:
            for seed in SPLITS:
                folder.journal.append(made_up(table, seed))
        folder.finish([selection for table in tables for selection in selections(table)])
    with timed(f"logging {len(folder.journal.latest()):,} models to a new store"):
        sync(folder)
    print(f"{count_runs():,} runs; mlflow.db has {Path('mlflow.db').stat().st_size / 2**20:.0f} MiB", flush=True)
    with timed("finding that all is logged"):
        sync(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else len(PAPER_TABLES))

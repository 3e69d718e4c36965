"""Trials a second that one driver sustains: the real dispatcher, journal and Tune, with trials that train nothing.

python benchmarks/driver_throughput.py --trials 1000 --pack 96
"""

import argparse
import math
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from raysearch.pretraining.outcomes import Outcome, Scores
from raysearch.pretraining.packs import CURVE_POINTS
from raysearch.runs.folder import RunFolder
from raysearch.runs.records import Record
from raysearch.search.dispatch import Dispatcher, Search
from raysearch.search.placement import Placement
from raysearch.search.rules import Exhaustive
from raysearch.search.spaces import Space, load_space
from raysearch.search.work import Pack, TrainedPack, Workload
from raysearch.tables.matrix import Matrix
from raysearch.tune.session import output_to, ray_session


class WholeRequests(Placement):
    def n_pieces(self, candidates: object, matrix: object) -> int:
        return 1


def empty_result(pack: Pack) -> TrainedPack:
    """As large as a study's: scores, two curves and a judge's metrics for each model, and no weights."""
    curve = tuple((step, 1 / step) for step in range(1, CURVE_POINTS + 1))
    judged = dict.fromkeys(("accuracy", "validation_accuracy", "validation_loss", "probe_accuracy"), 1 / 3)
    records = []
    for place, candidate in enumerate(pack.candidates):
        scores = Scores(math.sin(place), -1 / 3, math.cos(place), 10.0)
        outcome = Outcome("ok", "", scores, CURVE_POINTS, CURVE_POINTS, curve, curve)
        records.append(Record(pack.table, pack.seed, candidate, outcome, judged))
    return TrainedPack(records, {})


def finishing_times(n_trials: int, pack_size: int, folder: RunFolder) -> tuple[int, list[tuple[float, float]]]:
    """The number of trials at a time, and the clock and the driver's CPU time as each pack reaches the journal."""
    first = load_space("paper-defaults").candidates[0]
    space = Space("temperatures", tuple(first.replace(temperature=1.0 + each) for each in range(pack_size)))
    searches = [Search("exhaustive", Exhaustive(space), "table", (seed,)) for seed in range(n_trials)]
    rows = np.zeros((8, 2), np.float32)
    workload = Workload(Matrix(rows, rows, np.arange(2), np.ones(2, bool)))
    workloads = {("table", seed): workload for seed in range(n_trials)}
    times: list[tuple[float, float]] = []

    with output_to(folder.ray_log), ray_session(None):
        import ray

        from raysearch.tune import tuning

        class EmptyTrial(tuning.PackTrial):
            def _train(self, packs: list[Pack], workloads: list[Workload]) -> list[TrainedPack]:
                return [empty_result(pack) for pack in packs]

        slots = int(ray.cluster_resources()["CPU"])
        with patch.object(tuning, "PackTrial", EmptyTrial):
            tuning.tune_until_finished(
                Dispatcher(searches, folder),
                workloads,
                WholeRequests(gpus=0, slots=slots, memory=0, spread=1),
                lambda: times.append((time.perf_counter(), time.process_time())),
            )
    return slots, times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--pack", type=int, default=96, help="models in each trial")
    options = parser.parse_args()
    if options.trials < 20 or options.pack < 1:
        parser.error("give at least 20 trials and one model in each")

    with tempfile.TemporaryDirectory() as path:
        folder = RunFolder(Path(path))
        slots, times = finishing_times(options.trials, options.pack, folder)
        statuses = [record.outcome.status for record in folder.journal.latest().values()]
    if statuses != ["ok"] * (options.trials * options.pack):
        raise SystemExit("some trials failed, so the timing means nothing")

    print(f"{options.trials:,} empty trials of {options.pack} models, {slots} at a time")
    # The first quarter holds the start of the processes. Tune slows as its list of trials grows.
    for name, part in (("last three quarters", times[len(times) // 4 :]), ("last quarter", times[-len(times) // 4 :])):
        seconds, cpu = np.subtract(part[-1], part[0]) / (len(part) - 1)
        print(
            f"{name}: {1 / seconds:.1f} trials and {options.pack / seconds:,.0f} models a second; "
            f"{1000 * cpu:.0f} ms of the driver's CPU a trial"
        )


if __name__ == "__main__":
    main()

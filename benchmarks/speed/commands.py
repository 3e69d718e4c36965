"""`embed`'s rate, and what it takes to start."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import torch

from benchmarks.speed import baselines, samples
from benchmarks.speed.processes import python, raysearch
from benchmarks.speed.search import run_search
from benchmarks.speed.setting import Setting
from benchmarks.speed.timing import against_target, rates
from raysearch.encoder.saved import SavedEncoder
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.random_streams import RandomStream
from raysearch.search.spaces import Space
from raysearch.tables.columns import plan_as_stored
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tune.session import output_to, ray_session
from raysearch.workflows.embed import embed as embed_table


def embed(setting: Setting) -> None:
    """`embed` from Parquet to Parquet with one encoder, against the bare forward pass. Both use all cores."""
    n_rows = 1_000 if setting.tiny else 200_000
    rows = torch.randn(n_rows, samples.N_COLUMNS)
    network = baselines.Contrastive(rows, setting.width).encoder

    @torch.inference_mode()
    def forward(batch_size: int) -> int:
        return sum(len(network(batch)) for batch in rows.split(batch_size))

    def embed_to_new_file(folder: Path) -> int:
        n_written = embed_table(folder / "run", folder / "table.parquet", folder / "z.parquet")
        # Renaming over an old file would make the system flush the new one to disk.
        (folder / "z.parquet").unlink()
        return n_written

    with _project(n_rows, setting) as folder:
        contenders = {f"forward pass, {size} rows at a time": partial(forward, size) for size in (512, 4096)}
        contenders["embed"] = partial(embed_to_new_file, folder)
        rate = rates(contenders, "Rows", setting, turns=7)
    against_target("embed", f"{rate.pop('embed') / max(rate.values()):.0%} of the forward pass's rate", "70%")


def startup(setting: Setting) -> None:
    """The seconds of --help, of embedding one row, and of starting Ray and its first trial."""
    with _project(1, setting) as folder:
        commands = {
            "help": partial(raysearch, "--help"),
            "torch": partial(python, "-c", "import torch"),
            "embed": partial(raysearch, "embed", "run", "table.parquet", "-o", "z.parquet"),
        }
        turns = [{name: run(folder=folder).seconds for name, run in commands.items()} for _ in range(3)]
    seconds = {name: median(turn[name] for turn in turns) for name in commands}
    against_target("--help", f"{seconds['help']:.2f} s", "0.3 s")
    against_target("embed of one row", f"{seconds['embed']:.2f} s", f"torch's {seconds['torch']:.2f} s plus 1 s")

    space, times = Space("one", tuple(setting.candidates("paper-defaults", 1, width=8))), [time.perf_counter()]
    with output_to(Path(os.devnull)), ray_session(None):
        times.append(time.perf_counter())
        run_search(space, samples.matrix(tiny=True), [0], 1, setting)
        times.append(time.perf_counter())
    times.append(time.perf_counter())
    for place, part in enumerate(("importing and starting Ray", "Tune and a worker, for one trial", "stopping Ray")):
        print(f"  {part:34} {times[place + 1] - times[place]:.1f} s")


@contextmanager
def _project(n_rows: int, setting: Setting) -> Iterator[Path]:
    """A folder with a table and the papers' encoder for it, which is as fast untrained as trained."""
    frame = samples.table(max(n_rows, 100), samples.N_COLUMNS).drop(columns="target")
    (candidate,) = setting.candidates("paper-defaults", 1)
    weights = encoder_of(candidate, samples.N_COLUMNS).initial_weights(RandomStream(0))
    with tempfile.TemporaryDirectory() as path:
        SavedEncoder.of_model(Preprocessor.fit(frame, plan_as_stored(frame)), candidate, weights).save(
            Path(path, "run")
        )
        frame[:n_rows].to_parquet(Path(path, "table.parquet"))
        yield Path(path)

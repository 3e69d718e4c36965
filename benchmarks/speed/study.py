"""One split of `cc18`, with fine-tuning."""

import os
import tempfile
import time
from pathlib import Path

from benchmarks.speed.setting import Setting
from benchmarks.speed.timing import against_target
from raysearch.runs.folder import RunFolder
from raysearch.studies.cc18.plan import plan_cc18
from raysearch.studies.labelled import load_tables
from raysearch.studies.openml.catalogue import PAPER_TABLES
from raysearch.studies.protocol import Protocol, run_study
from raysearch.tune.running import Compute


def cc18(setting: Setting) -> None:
    """One whole split of the cc18 study, with Ray's start and the report. It takes hours on a CPU."""
    tables = load_tables(["credit-g"] if setting.tiny else PAPER_TABLES, setting.data_dir)
    protocol = Protocol(splits=1, max_rows=100, max_steps=1) if setting.tiny else Protocol(splits=1)
    with tempfile.TemporaryDirectory() as path:
        started, folder = time.perf_counter(), RunFolder(Path(path))
        plan = plan_cc18(tables, setting.space("paper"), protocol)

        def show_progress(n_done: int) -> None:
            # If the section is ended early, this says how far it came.
            progress.write(f"{n_done} of about {plan.n_models} models after {time.perf_counter() - started:.0f} s\n")

        # Standard output goes to Ray's log while a search runs.
        with os.fdopen(os.dup(1), "w", buffering=1) as progress:
            run_study(plan, folder, Compute(gpus_per_trial=None if setting.on_gpu else 0), show_progress, mlflow=False)
        measured = f"{(time.perf_counter() - started) / 60:.1f} minutes for {len(folder.journal.latest()):,} models"
    against_target("One split of cc18", measured, "3 minutes" if setting.on_gpu else "none on a CPU")

"""The real program in a process of its own, on a small table."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from raysearch.runs.folder import RunFolder
from tests.faults.workers import PATIENCE_SECONDS, Workers, wait_until

SPACE = "contrastive: {{augmentations: [JR, MR, JM, MM, GN, DO], corruption_rate: {rates}, width: 16, depth: 2}}"
N_MODELS = 24  # six packs of four


def small_table():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(200, 8)), columns=list("abcdefgh"))


@dataclass(frozen=True)
class Project:
    """A user's folder, with a table and a space."""

    path: Path
    temporary: Path  # short, since Ray's sockets go there

    def create(self, rates=(0.2, 0.4, 0.6, 0.8)):
        small_table().to_csv(self.path / "table.csv", index=False)
        (self.path / "space.yaml").write_text(SPACE.format(rates=list(rates)))
        return self

    @property
    def folder(self):
        return RunFolder(self.path / "run")

    def keys(self):
        return {model.key for model in self.folder.journal.latest()}

    def results(self):
        return pd.read_parquet(self.folder.path / "results.parquet").drop(columns="seconds")


class Command:
    """The default `raysearch select`, in a bare environment: nothing in it tells a library that this is a test."""

    def __init__(self, project, name, *options, wrapper=(), **settings):
        self.project, self.keys_before = project, project.keys()
        self.workers, self._output = Workers(project.path / f"{name}.control"), project.path / f"{name}.txt"
        environment = {"PATH": os.environ["PATH"], "HOME": project.path, "TMPDIR": project.temporary}
        # Two trials at a time on any machine.
        environment |= self.workers.environment | {"LOKY_MAX_CPU_COUNT": "2", "RAY_worker_niceness": "0"} | settings
        program = [sys.executable, "-m", "raysearch", "select", "table.csv", "-o", "run", "--space", "space.yaml"]
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*wrapper, *program, "--max-steps", "4", *options],
                cwd=project.path,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                # A background job inherits an ignored Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self._seen = set()

    @property
    def output(self):
        return self._output.read_text()

    def wait_until(self, condition):
        return wait_until(condition, unless=self._ended)

    def start(self, number):
        return self.workers.start(number, unless=self._ended)

    def let_finish(self, number):
        start = self.start(number)
        self.workers.release(start)
        self.wait_until(lambda: set(start.keys) <= self.project.keys())

    def wait(self):
        self.status = self.process.wait(PATIENCE_SECONDS)
        self.keys_after = self.project.keys()
        return self

    def finish(self):
        self.workers.release_all()
        return self.wait()

    def trained(self):
        return [key for start in self.workers.starts() for key in start.keys]

    def processes(self):
        """The living ones among its session and the descendants that any earlier call saw."""
        living = {}
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, parent, _, session, *rest = path.read_text().rpartition(")")[2].split()
                if state != "Z":
                    living[int(path.parent.name)] = int(parent), int(session), rest[15]
        ours = {
            pid
            for pid, (_, session, born) in living.items()
            if session == self.process.pid or (pid, born) in self._seen
        }
        ours |= {pid for pid, (parent, _, _) in living.items() if parent in ours}
        self._seen |= {(pid, living[pid][2]) for pid in ours}
        return ours

    def kill_all(self):
        for pid in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()

    def _ended(self):
        return self.process.poll() is not None and f"the command ended early:\n{self.output}"

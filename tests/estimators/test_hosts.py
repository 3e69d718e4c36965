"""`fit` in a notebook and beside other threads, in their process and on a Ray that it starts."""

import os
import re
import subprocess
import sys
import tempfile

import nbformat
from nbclient import NotebookClient

from tests.faults.workers import PATIENCE_SECONDS

BEFORE = """
import logging, os, pickle, random, signal, sys
import numpy as np, threadpoolctl, torch
from raysearch import TabularEncoder

def state():
    return {
        **{f"${name}": value for name, value in os.environ.items()},
        **{number.name: signal.getsignal(number) for number in signal.Signals},
        **{pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()},
        "random": random.getstate(),
        "numpy": pickle.dumps(np.random.get_state()),
        "torch": (torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled()),
        "streams": (sys.stdout, sys.stderr, os.fstat(1).st_ino, os.fstat(2).st_ino),
        "excepthook": sys.excepthook,
        "logging": (logging.root.level, list(logging.root.handlers)),
        "folder": (os.getcwd(), sorted(os.listdir())),
    }

torch.set_num_threads(3)
table = np.random.default_rng(0).normal(size=(50, 3))
before = state()
"""
FIT = "TabularEncoder(space={space!r}, searcher='exhaustive', fuse=False, max_steps=3).fit_transform(table).shape"
AFTER = """
after = state()
changed = [name for name in before | after if before.get(name) != after.get(name)]
changed, "ray" in sys.modules and ("running" if sys.modules["ray"].is_initialized() else "stopped")
"""
AS_IF_LONG = """
from raysearch.estimators import compute
compute.MAX_THREADS = compute.RAY_STEPS = 0
"""


def test_a_notebook_shows_the_result_alone_and_keeps_its_state(space, tmp_path):
    fit = FIT.format(space=space)
    cells = [nbformat.v4.new_code_cell(source) for source in (BEFORE, fit, AFTER, AS_IF_LONG + fit, AFTER)]
    client = NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=PATIENCE_SECONDS)
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:  # short, for Ray's sockets
        # A bare environment, or ipykernel would notice pytest and leave the output descriptors alone.
        client.execute(cwd=tmp_path, env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home})
    shown = [output.get("text") or output["data"]["text/plain"] for cell in cells[1:] for output in cell.outputs]
    # On import, Ray and tqdm ask any kernel for ipywidgets.
    lines = [line for text in shown for line in text.splitlines() if not re.search("ipywidgets|import tqdm", line)]
    assert lines == ["(50, 16)", "([], False)", "(50, 16)", "([], 'stopped')"]


MEANWHILE = """
import logging, os, random, sys, threading
import numpy as np
from raysearch import TabularEncoder
from raysearch.estimators import compute

def embedding():
    table = np.random.default_rng(0).normal(size=(50, 3))
    return TabularEncoder(space=sys.argv[1], max_steps=3).fit_transform(table)

def on_error(*error):
    sys.__excepthook__(*error)

def elsewhere():
    os.environ["ADDED"] = os.environ["CHANGED"] = "new"
    del os.environ["REMOVED"]
    sys.excepthook = on_error
    drawn.append(random.random())
    embedded.append(embedding())

def once_ray_is_up(record):
    if record.getMessage().startswith("Training with"):
        (thread := threading.Thread(target=elsewhere)).start()
        thread.join()

logging.getLogger("raysearch.tune.running").addFilter(once_ray_is_up)
logging.getLogger("raysearch").setLevel(logging.INFO)
compute.MAX_THREADS = compute.RAY_STEPS = 0
drawn, embedded, alone = [], [], random.Random(0)
random.seed(0)
np.testing.assert_array_equal([embedding()], embedded)
assert [*drawn, random.random()] == [alone.random(), alone.random()]
assert [os.environ.get(name) for name in ("ADDED", "CHANGED", "REMOVED")] == ["new", "new", None]
assert sys.excepthook is on_error
assert "ray" in sys.modules and "mlflow" not in sys.modules
"""


def test_a_fit_on_ray_keeps_what_another_thread_does_meanwhile(space):
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        variables = {"HOME": home, "TMPDIR": home, "CHANGED": "old", "REMOVED": "old", "LOKY_MAX_CPU_COUNT": "1"}
        command = [sys.executable, "-c", MEANWHILE, space]
        subprocess.run(command, env=os.environ | variables, check=True, timeout=PATIENCE_SECONDS)

"""`fit` on a real Ray, inside programs that have state of their own."""

import os
import re
import tempfile

import nbformat
import numpy as np
import ray
from nbclient import NotebookClient

from raysearch import TabularEncoder
from tests.faults.workers import PATIENCE_SECONDS, wait_until
from tests.samples import tumours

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
[name for name in before | after if before.get(name) != after.get(name)], sys.modules["ray"].is_initialized()
"""


def test_a_notebook_shows_the_result_alone_and_keeps_its_state(space, tmp_path):
    cells = [nbformat.v4.new_code_cell(source) for source in (BEFORE, FIT.format(space=space), AFTER)]
    client = NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=PATIENCE_SECONDS)
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:  # short, for Ray's sockets
        # A bare environment, or ipykernel would notice pytest and leave the output descriptors alone.
        client.execute(cwd=tmp_path, env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home})
    shown = [output.get("text") or output["data"]["text/plain"] for cell in cells[1:] for output in cell.outputs]
    # On import, Ray and tqdm ask any kernel for ipywidgets.
    lines = [line for text in shown for line in text.splitlines() if not re.search("ipywidgets|import tqdm", line)]
    assert lines == ["(50, 16)", "([], False)"]


def test_a_ray_that_is_running_is_used_and_left_as_it_was(ray_here, encoder, monkeypatch):
    frame = tumours(60).drop(columns="target")
    without_ray = encoder.fit_transform(frame)
    monkeypatch.undo()

    users, job = ray.put("mine"), ray.get_runtime_context().get_job_id()
    on_ray = TabularEncoder(**encoder.get_params()).fit_transform(frame)
    np.testing.assert_allclose(on_ray, without_ray, atol=1e-5)
    assert (ray.get(users), ray.get_runtime_context().get_job_id()) == ("mine", job)
    assert wait_until(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"])

"""Loaded by a test's commands and Ray workers. Each pack reports its start and waits for the test's order.

The test's end of this is tests/faults/workers.py.
"""

import gc
import itertools
import json
import os
import sys
import threading
import time
from importlib.machinery import PathFinder
from pathlib import Path
from types import SimpleNamespace

CONTROL = Path(os.environ["TEST_CONTROL"])
CARD_BYTES = 24 * 2**30
memory_fractions = []


def patch_devices(devices):
    """A logical GPU has no CUDA behind it."""
    import torch

    cuda = SimpleNamespace(
        is_available=lambda: bool(os.environ.get("CUDA_VISIBLE_DEVICES")),
        get_device_properties=lambda index: SimpleNamespace(total_memory=CARD_BYTES),
        set_per_process_memory_fraction=memory_fractions.append,
    )
    devices.torch = SimpleNamespace(**vars(torch) | {"cuda": cuda})


def patch_placement(placement):
    """A small search then has enough packs for one fault after another."""
    placement.CPU_PACK = 4


def patch_work(work):
    train_pack = work.train_pack

    def train_on_order(pack, workload, device):
        order = await_order(report_start(pack, workload, device))
        if len(pack.candidates) > order.get("largest", len(pack.candidates)):
            raise work.torch.OutOfMemoryError("CUDA out of memory")
        if "error" in order:
            raise RuntimeError(order["error"])
        return train_pack(pack, workload, work.torch.device("cpu"))

    work.train_pack = train_on_order


def report_start(pack, workload, device):
    import ray

    context = ray.get_runtime_context()
    start = {
        "keys": [candidate.key for candidate in pack.candidates],
        "pid": os.getpid(),
        "thread": threading.current_thread().name,
        "node": context.get_node_id(),
        "device": device.type,
        "gpus": context.get_assigned_resources().get("GPU", 0),
        "memory_fraction": memory_fractions[-1] if memory_fractions else None,
        "table_at": mapped_from(workload.matrix.train.ctypes.data),
    }
    draft = CONTROL / f"{os.getpid()}.draft"
    draft.write_text(json.dumps(start))
    for number in itertools.count():
        try:
            os.link(draft, CONTROL / f"{number}.start")
        except FileExistsError:
            continue
        draft.unlink()
        return number


def mapped_from(address):
    """The file that this memory is mapped from, and the offset in it."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, _, offset, _, _, *file = line.split()
        first, end = (int(each, 16) for each in span.split("-"))
        if first <= address < end:
            return f"{' '.join(file)} {int(offset, 16) + address - first}"


def await_order(number):
    while True:
        for path in (CONTROL / f"{number}.order", CONTROL / "standing.order"):
            if path.exists():
                return json.loads(path.read_text())
        time.sleep(0.02)


class Patcher:
    def __init__(self, patches):
        self._patches = {f"raysearch.search.{name}": patch for name, patch in patches.items()}

    def find_spec(self, name, path, target=None):
        patch = self._patches.get(name)
        if patch is None:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_patch(module):
            if (CONTROL / "no torch").exists():
                raise ModuleNotFoundError("No module named 'torch'")
            execute(module)
            patch(module)

        spec.loader.exec_module = execute_and_patch
        return spec


def hide(folder):
    """As if it were on another machine's disk."""

    def refuse(event, arguments):
        if event in ("open", "os.mkdir", "os.listdir", "os.scandir") and str(arguments[0]).startswith(folder):
            raise FileNotFoundError(arguments[0])

    sys.addaudithook(refuse)


if any(argument.endswith("default_worker.py") for argument in sys.orig_argv[:3]):
    if os.environ.get("TEST_WORKERS_CRASH"):
        os._exit(1)
    gc.set_threshold(200_000)  # as in the workers of an embedded Ray, which then import torch sooner
    sys.meta_path.insert(0, Patcher({"work": patch_work, "devices": patch_devices}))
    if "TEST_HIDDEN" in os.environ:
        hide(os.environ["TEST_HIDDEN"])
else:
    sys.meta_path.insert(0, Patcher({"placement": patch_placement}))

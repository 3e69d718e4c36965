"""The executor without Ray. tests/estimators/test_on_ray.py compares its results with Tune's."""

import _thread
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from raysearch.errors import RaysearchError
from raysearch.pretraining.methods.contrastive import ContrastiveCandidate
from raysearch.runs.folder import RunFolder
from raysearch.search import work
from raysearch.search.dispatch import Search
from raysearch.search.executor import InProcess, run_in_process
from raysearch.search.rules import RULES
from raysearch.search.spaces import Space
from tests.samples import tumour_matrix

CANDIDATES = tuple(
    ContrastiveCandidate(augmentations=("MR",), corruption_rate=(rate,), width=16, depth=1, training_steps=10**7)
    for rate in (0.1, 0.2, 0.3, 0.4)
)
train_pack = work.train_pack


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path)


def search(folder, cpus=2, max_steps=2):
    searches = [Search("exhaustive", RULES["exhaustive"](Space("four", CANDIDATES), 0), "t", (0,))]
    workloads = {("t", 0): work.Workload(tumour_matrix(), max_steps)}
    run_in_process(searches, CANDIDATES, workloads, folder, InProcess(cpus, gpus_per_trial=0))
    return sorted(record.outcome.status for record in folder.journal.latest().values())


def thread_settings():
    flushes_denormals = (torch.tensor(1e-39) * 1).item() == 0
    return torch.get_num_threads(), flushes_denormals


def test_packs_train_at_once_each_on_one_thread_and_no_other_thread_is_changed(folder, monkeypatch):
    all_started, seen = threading.Barrier(4, timeout=60), []

    def train(*arguments):
        all_started.wait()
        seen.append(thread_settings())
        return train_pack(*arguments)

    monkeypatch.setattr(work, "train_pack", train)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert search(folder, cpus=4) == ["ok"] * 4
        with ThreadPoolExecutor(1) as later:
            assert thread_settings() == later.submit(thread_settings).result() == (3, False)
    finally:
        torch.set_num_threads(before)
    assert seen == [(1, True)] * 4


def test_a_pack_that_runs_out_of_memory_is_halved(folder, monkeypatch):
    sizes = []

    def train(pack, *arguments):
        sizes.append(len(pack.candidates))
        if len(pack.candidates) > 1:
            raise MemoryError
        return train_pack(pack, *arguments)

    monkeypatch.setattr(work, "train_pack", train)
    assert search(folder, cpus=1) == ["ok"] * 4
    assert sizes == [4, 2, 1, 1, 2, 1, 1]


def test_a_failed_pack_is_logged_in_the_folder_and_trained_by_the_next_run(folder, monkeypatch, capfd):
    def train(pack, *arguments):
        if CANDIDATES[0] in pack.candidates:
            raise KeyError("a fault")
        return train_pack(pack, *arguments)

    monkeypatch.setattr(work, "train_pack", train)
    assert search(folder) == ["failed", "failed", "ok", "ok"]
    assert "KeyError: 'a fault'" in folder.ray_log.read_text() and capfd.readouterr() == ("", "")
    monkeypatch.undo()
    assert search(folder) == ["ok"] * 4 and len(folder.results()) == 4


def test_a_cuda_error_ends_the_search_with_a_remedy(folder, monkeypatch):
    def train(*arguments):
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nand more")

    monkeypatch.setattr(work, "train_pack", train)
    with pytest.raises(RaysearchError, match=r"illegal memory access was encountered\), .* Restart Python"):
        search(folder)


def test_ctrl_c_stops_the_packs_in_flight_and_keeps_the_finished(folder, monkeypatch):
    def train(pack, workload, device):
        if CANDIDATES[0] in pack.candidates:
            return train_pack(pack, work.Workload(workload.matrix, 2), device)
        while len(folder.journal.latest()) < 2:
            time.sleep(0.01)
        _thread.interrupt_main()
        return train_pack(pack, workload, device)  # ten million steps

    monkeypatch.setattr(work, "train_pack", train)
    with pytest.raises(KeyboardInterrupt):
        search(folder, max_steps=None)
    assert [record.outcome.status for record in folder.journal.latest().values()] == ["ok", "ok"]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("raysearch_")]

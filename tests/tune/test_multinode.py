"""A head without a GPU, and workers with logical GPUs that come and go. The tests share the head."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import ray
import yaml
from ray.autoscaler._private.constants import AUTOSCALER_RESOURCE_REQUEST_CHANNEL
from ray.cluster_utils import Cluster
from ray.experimental.internal_kv import _internal_kv_get

from raysearch.environment import environment
from raysearch.errors import InputError, RaysearchError
from raysearch.pretraining.methods.contrastive import ContrastiveCandidate
from raysearch.runs.folder import RunFolder
from raysearch.search import placement
from raysearch.search.devices import CUDA_CONTEXT_BYTES
from raysearch.search.dispatch import Dispatcher, Search
from raysearch.search.executor import InProcess, run_in_process
from raysearch.search.placement import Placement
from raysearch.search.rules.rule import Pick
from raysearch.search.spaces import load_space
from raysearch.search.work import Workload
from raysearch.tables.matrix import Matrix
from raysearch.tune import capacity, scaling, tuning
from raysearch.tune.capacity import Node
from raysearch.tune.mailbox import open_mailbox
from raysearch.tune.running import Compute, run_searches
from raysearch.tune.searcher import MAX_ATTEMPTS, RuleSearcher
from raysearch.tune.session import on_loopback, ray_session
from tests.extensions.conftest import own  # noqa: F401
from tests.faults.workers import PATIENCE_SECONDS, Workers, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the workers' hook reads /proc")

CARD = 24 * 2**30
ROWS = np.random.default_rng(0).normal(size=(4040, 8)).astype(np.float32)
WORKLOADS = {("table", 0): Workload(Matrix(ROWS[40:], ROWS[:40], np.arange(8), np.ones(8, bool)), max_steps=2)}
SCALING = {"available_node_types": {"gpu": {"resources": {"CPU": 3, "GPU": 1}, "max_workers": 2}}}
OWN_MACHINES = {"available_node_types": {"local.cluster.node": {"resources": {}, "min_workers": 1, "max_workers": 1}}}


def candidates(widths, n_each=1):
    """Each width is a pack of its own."""
    return [
        ContrastiveCandidate(
            augmentations=("MR",), corruption_rate=(0.5,), temperature=1.0 + each, width=width, depth=1
        )
        for width in widths
        for each in range(n_each)
    ]


def searches(*stages):
    class Staged:
        def walk(self):
            for stage in stages:
                scores = yield stage
            return Pick(tuple(scores), ())

    return [Search("staged", Staged(), "table", (0,))]


def in_background(function, *arguments, **options):
    """On a thread that cannot keep the tests from ending."""
    future = Future()

    def call():
        try:
            future.set_result(function(*arguments, **options))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


class Run:
    def __init__(self, site, *stages, share=None, on_progress=lambda n_done: None):
        self.workers, self.folder = site.workers, RunFolder(Path(tempfile.mkdtemp()))
        self.workers.forget()
        compute = Compute(site.cluster.address, share)
        self._future = in_background(
            run_searches, searches(*stages), stages[0], WORKLOADS, self.folder, compute, on_progress
        )

    def wait_until(self, condition):
        return wait_until(condition, unless=lambda: self._future.done() and f"it ended: {self._future.exception()!r}")

    def started(self, n_packs):
        self.wait_until(lambda: len(self.workers.starts()) >= n_packs)
        return self.workers.starts()

    def finish(self, **order):
        self.workers.release_all(**order)
        return self._future.result(PATIENCE_SECONDS)

    def statuses(self):
        return Counter(record.outcome.status for record in self.folder.journal.latest().values())


class Site:
    def __init__(self, settings, workers):
        self._settings, self.workers, self.cluster = settings, workers, Cluster()
        # A removed node is noticed in a second, and a slow one is still given time.
        checks = {"initial_delay_ms": 0, "period_ms": 200, "timeout_ms": 60_000}
        config = {f"health_check_{name}": value for name, value in checks.items()}
        self.add_node(num_cpus=1, include_dashboard=False, _system_config=config)

    def add_node(self, settings=(), **resources):
        with environment(self._settings | dict(settings)):
            return self.cluster.add_node(**resources)

    def add_worker(self, **settings):
        return self.add_node(settings, num_cpus=3, num_gpus=1)

    def remove_workers(self):
        for node in list(self.cluster.worker_nodes):
            self.cluster.remove_node(node, allow_graceful=False)
        wait_until(lambda: len(capacity.alive_nodes()) == 1)

    def launched_from(self, config):
        Path(self._settings["HOME"], "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(config))

    def requested(self):
        """What `request_resources` has left for the autoscaler."""
        return json.loads(_internal_kv_get(AUTOSCALER_RESOURCE_REQUEST_CHANNEL) or "[]")

    def wants_gpus(self):
        """Whether Ray's report to its autoscaler lists a request, a task or a trial that waits for a GPU."""
        load = self.cluster.head_node.get_gcs_client().get_all_resource_usage(60).resource_usage_data
        shapes = [each.shape for each in load.resource_load_by_shape.resource_demands]
        groups = load.placement_group_load.placement_group_data
        shapes += self.requested()
        return any("GPU" in each for each in shapes + [b.unit_resources for group in groups for b in group.bundles])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The driver's files, Tune's among them, are in a folder that workers cannot open."""
    workers, hidden = Workers(tmp_path_factory.mktemp("control")), str(tmp_path_factory.mktemp("driver"))
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short,
        environment({"RAY_TMPDIR": short}),
        on_loopback() as settings,
        pytest.MonkeyPatch.context() as patch,
    ):
        settings |= workers.environment | {"TEST_HIDDEN": hidden, "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/"}
        site = Site(settings, workers)
        patch.setattr(tempfile, "tempdir", hidden)
        try:
            with ray_session(site.cluster.address):
                yield site
        finally:
            site.cluster.shutdown()


@pytest.fixture
def head_alone(site):
    site.remove_workers()
    site.launched_from({})
    return site


@pytest.fixture
def one_worker(site, monkeypatch):
    """The card's size is given, since asking costs a process."""
    monkeypatch.setattr(scaling, "card_memory", lambda n_gpus: CARD)
    if not site.cluster.worker_nodes:
        site.add_worker()
    site.launched_from({})
    return site


@contextmanager
def collected_messages():
    """Not by caplog, since the command line stops this logger from passing its records on."""
    found, logger, handler = [], logging.getLogger("raysearch"), logging.Handler()
    handler.emit, level = lambda record: found.append(record.getMessage()), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    yield lambda: "\n".join(found)
    logger.removeHandler(handler)
    logger.setLevel(level)


@pytest.fixture
def messages():
    with collected_messages() as collected:
        yield collected


def test_a_request_for_gpus_that_can_never_come_fails_at_once(head_alone):
    with pytest.raises(InputError, match="can never be met"):
        Run(head_alone, candidates([8]), share=0.5).finish()


def test_workers_that_never_join_are_an_error_not_a_run_on_cpus(head_alone, monkeypatch):
    head_alone.launched_from(OWN_MACHINES)
    monkeypatch.setattr(scaling, "JOIN_SECONDS", 0)
    with pytest.raises(RaysearchError, match="1 of the cluster's workers did not join"):
        Run(head_alone, candidates([8])).finish()


def test_without_a_quota_the_reason_is_shown_and_the_run_gives_up(head_alone, monkeypatch, messages):
    head_alone.launched_from(SCALING)
    monkeypatch.setattr(scaling, "POLL_SECONDS", 0.1)
    run = Run(head_alone, candidates([8], n_each=3))
    assert run.wait_until(head_alone.requested) == [{"GPU": 1}] * 2
    with Path(head_alone.cluster.head_node.get_logs_dir_path(), "monitor.log").open("a") as log:
        log.write("Failed to launch 2 nodes of type gpu: Node Launch Exception (VcpuLimitExceeded): No quota.\n" * 2)
    run.wait_until(lambda: "No quota" in messages())
    monkeypatch.setattr(scaling, "time", SimpleNamespace(monotonic=lambda: float("inf"), sleep=time.sleep))
    with pytest.raises(RaysearchError, match=r"no GPU worker joined in 20 minutes.*VcpuLimitExceeded.*ray down"):
        run.finish()
    assert messages().count("No quota") == 1
    assert head_alone.requested() == []
    wait_until(lambda: not head_alone.wants_gpus())


def test_the_request_of_a_driver_that_falls_silent_is_withdrawn(head_alone, monkeypatch):
    monkeypatch.setattr(scaling, "LEASE_SECONDS", 1)
    with scaling._requested([{"GPU": 1}]):
        assert head_alone.requested()
        wait_until(lambda: not head_alone.requested())


def test_a_run_whose_workers_are_gone_gives_up(head_alone, monkeypatch):
    head_alone.launched_from(SCALING)
    monkeypatch.setattr(scaling, "card_memory", lambda n_gpus: CARD)
    monkeypatch.setattr(scaling, "JOIN_SECONDS", 0)
    monkeypatch.setattr(scaling, "POLL_SECONDS", 0)
    with pytest.raises(RaysearchError, match="has no GPU worker, and none joined"):
        Run(head_alone, candidates([8])).finish()


def test_a_wrong_token_is_named(site):
    connect = f"from raysearch.tune.session import *\nwith ray_session({site.cluster.address!r}): pass"
    wrong = os.environ | {"RAY_AUTH_TOKEN": "another"}
    errors = subprocess.run([sys.executable, "-c", connect], env=wrong, capture_output=True, text=True).stderr
    assert f"RaysearchError: the Ray cluster at {site.cluster.address} needs its token" in errors


@pytest.fixture(scope="module")
def scaled(site):
    """The test plays the autoscaler, and later takes a node away with two packs on it."""
    site.launched_from(SCALING)
    run = Run(site, candidates([8, 9], n_each=8), share=0.5)
    run.nodes = []
    for n_packs in (2, 4):
        run.wait_until(site.wants_gpus)
        run.nodes.append(site.add_worker())
        run.at_once = run.started(n_packs)
    with collected_messages() as messages:
        site.cluster.remove_node(run.nodes[1], allow_graceful=False)
        # The packs stay held until then, or the node's processes could finish theirs while they are ending.
        run.wait_until(lambda: messages().count("A trial was lost") == 2)
    run.finish()
    run.starts, run.messages = run.workers.starts(), messages()
    return run


def test_a_cluster_at_zero_scales_up_and_trains_on_its_gpus_alone(scaled):
    assert Counter(start.node for start in scaled.at_once) == {node.node_id: 2 for node in scaled.nodes}
    assert {(start.device, start.gpus) for start in scaled.starts} == {("cuda", 0.5)}


def test_each_trial_is_held_to_its_share_of_the_card(scaled):
    (fraction,) = {start.memory_fraction for start in scaled.starts}
    assert fraction * CARD + CUDA_CONTEXT_BYTES == pytest.approx(CARD / 2)


def test_the_trials_of_a_node_read_one_copy_of_the_table_in_its_object_store(scaled):
    copies = defaultdict(set)
    for start in scaled.starts:
        copies[start.node].add(start.table_at)
    assert [len(each) for each in copies.values()] == [1, 1]
    assert all("plasma" in start.table_at for start in scaled.starts)


def test_workers_needed_none_of_the_drivers_files(scaled):
    with pytest.raises(FileNotFoundError):
        ray.get(ray.remote(lambda path: path.read_bytes()).remote(scaled.folder.journal.path))
    assert len(list(scaled.folder.path.glob("weights/*"))) == 16


def test_a_removed_node_costs_its_packs_in_flight_and_changes_no_result(scaled, tmp_path):
    lost = {key for start in scaled.at_once if start.node == scaled.nodes[1].node_id for key in start.keys}
    counts = Counter(key for start in scaled.starts for key in start.keys)
    assert {key for key, count in counts.items() if count > 1} == lost
    assert "A trial was lost (its node is gone)" in scaled.messages

    undisturbed, asked = RunFolder(tmp_path), candidates([8, 9], n_each=8)
    run_in_process(searches(asked), asked, WORKLOADS, undisturbed, InProcess(cpus=4, gpus_per_trial=0))
    assert scaled.folder.results().drop(columns="seconds").equals(undisturbed.results().drop(columns="seconds"))


def test_a_pack_that_runs_out_of_memory_is_halved_until_it_fits(one_worker):
    run = Run(one_worker, candidates([8], n_each=5), share=1)
    run.finish(largest=2)
    assert sorted(len(start.keys) for start in run.workers.starts()) == [1, 2, 2, 3, 5]
    assert run.statuses() == {"ok": 5}


def test_a_cuda_error_gets_a_new_process_and_any_other_fails_its_pack(one_worker):
    run = Run(one_worker, candidates([8], n_each=2), share=1)
    run.workers.release(run.started(1)[0], error="CUDA error: an illegal memory access was encountered")
    run.finish(error="a bug")
    first, second = run.workers.starts()
    assert first.pid != second.pid
    assert [record.outcome.reason for record in run.folder.journal.latest().values()] == 2 * ["RuntimeError: a bug"]


def test_small_packs_share_a_trial_and_one_that_runs_out_of_memory_there_is_tried_alone(one_worker):
    run = Run(one_worker, candidates([8, 9]) + candidates([10], n_each=2), share=1)
    run.finish(largest=1)
    assert sorted(len(start.keys) for start in run.workers.starts()) == [1, 1, 1, 1, 2, 2]
    assert [start.thread.startswith("pack") for start in run.workers.starts()] == 3 * [True] + 3 * [False]
    assert run.statuses() == {"ok": 4}


def test_a_process_that_dies_between_two_stages_does_not_stall_the_search(one_worker, monkeypatch):
    monkeypatch.setattr(placement, "MAX_STREAMS", 1)
    run = Run(one_worker, candidates([8, 9]), candidates([10]))
    first, _ = run.started(2)
    run.workers.release(first)
    run.wait_until(run.statuses)
    os.kill(first.pid, signal.SIGKILL)
    run.finish()
    assert run.statuses() == {"ok": 3}
    assert {start.gpus for start in run.workers.starts()} == {0.25}


def test_a_pack_that_keeps_losing_its_trial_is_halved_and_then_failed(site, tmp_path):
    folder, mailbox, sizes = RunFolder(tmp_path), open_mailbox(), []
    dispatcher = Dispatcher(searches(candidates([8], n_each=2)), folder)
    searcher = RuleSearcher(dispatcher, WORKLOADS, Placement(0, 1, 2**30, 1), mailbox, lambda: None)
    while searcher.suggest("trial") != searcher.FINISHED:
        sizes.append(len(ray.cloudpickle.loads(ray.get(mailbox.read.remote("trial"))[0])[0].candidates))
        searcher.settle("trial", "its process died")
    assert sizes == [2] * MAX_ATTEMPTS + [1] * 2 * MAX_ATTEMPTS
    assert set(folder.results()["reason"]) == {f"its trial was lost {MAX_ATTEMPTS} times (its process died)"}


def test_an_interrupted_search_frees_a_ray_that_lives_on(one_worker):
    def interrupt(n_done):
        if n_done:
            raise KeyboardInterrupt

    run = Run(one_worker, candidates([8, 9, 10]), share=1, on_progress=interrupt)
    with pytest.raises(KeyboardInterrupt) as kept_as_by_a_notebook:
        run.finish()
    assert wait_until(lambda: {group["state"] for group in ray.util.placement_group_table().values()} == {"REMOVED"})
    assert kept_as_by_a_notebook.tb


def test_extensions_reach_a_worker_that_cannot_read_their_files(one_worker, own):  # noqa: F811
    shutil.rmtree(own.path.parent)
    nudged = {"augmentations": "nudge", "corruption_rate": 0.5, "width": 16, "depth": 1}
    space = load_space({"contrastive": nudged, "squash": {"width": 24}, "scores": "spread"})
    run = Run(one_worker, space.candidates, share=1)
    run.finish()
    spreads = run.folder.results().set_index("label")["spread"]
    assert list(spreads.index) == ["nudge 0.5", "Rebuild 0.0"] and spreads.gt(0).all()


def test_workers_without_torch_end_the_run_with_the_reason(one_worker, monkeypatch, messages):
    monkeypatch.setattr(tuning, "SILENT_SECONDS", 0)
    monkeypatch.setattr(one_worker.workers, "forget", (one_worker.workers.control / "no torch").touch)
    run = Run(one_worker, candidates([8]), share=1)
    with pytest.raises(RaysearchError, match=r"cannot start a trial \(ModuleNotFoundError: No module named 'torch'\)"):
        run.finish()
    assert not run.statuses()
    assert messages().count("No trial is running") == 1


def test_a_worker_that_is_still_joining_is_waited_for(head_alone, messages):
    head_alone.launched_from(OWN_MACHINES)
    nodes = in_background(capacity.possible_nodes, wait_for_gpus=True)
    wait_until(lambda: "Waiting for 1 of the cluster's workers" in messages(), unless=nodes.done)
    head_alone.add_worker()
    assert nodes.result(PATIENCE_SECONDS) == [Node(1, 0), Node(3, 1)]


@pytest.mark.parametrize("asking_first", [True, False])
def test_a_node_whose_python_crashes_ends_the_run(head_alone, monkeypatch, asking_first, request):
    request.addfinalizer(head_alone.remove_workers)
    quickly = {"RAY_worker_register_timeout_seconds": "1", "RAY_pop_worker_max_retries": "0"}
    head_alone.add_worker(TEST_WORKERS_CRASH="1", **quickly)
    if not asking_first:
        monkeypatch.setattr(scaling, "card_memory", lambda n_gpus: CARD)
    with pytest.raises(RaysearchError, match="worker") as error:
        Run(head_alone, candidates([8]), share=1).finish()
    assert "same command continues" in str(error.value)

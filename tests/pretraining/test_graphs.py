"""Capture and replay: imitated on a CPU, and real where there is a GPU."""

import gc
import threading
import weakref
from contextlib import closing, nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.speed.recording import Counting, imitated_graphs
from raysearch.pretraining import graphs, schedule, stepper
from raysearch.pretraining.cuda_streams import read, side_by_side
from raysearch.pretraining.methods.vime import Vime
from raysearch.pretraining.packs import Pretraining, pretrain
from raysearch.search.work import Pack, train_pack, train_packs
from raysearch.studies.labelled import labelled_table
from raysearch.studies.protocol import judged_workload
from tests.pretraining.test_acceleration import TRAINED
from tests.samples import tumour_rows, tumours

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def with_graphs(device):
    return imitated_graphs() if device == "cpu" else nullcontext()


def without_graphs():
    return imitated_graphs(enabled=False)


@pytest.fixture(autouse=True)
def no_failures(monkeypatch):
    monkeypatch.setattr(graphs, "failures", {})


@pytest.fixture(scope="module")
def workload():
    return judged_workload(labelled_table("t", tumours(110), "target"), 0, max_rows=None, max_steps=9)


def metrics(trained):
    rows = [record.row() for record in trained.records]
    names = ("uniformity", "alignment", "validation_loss", "probe_accuracy", "kept_step")
    curves = [loss for record in trained.records for _, loss in record.outcome.loss_curve]
    return [row[name] for row in rows for name in names] + curves


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", TRAINED)
def test_replayed_pretraining_fine_tuning_and_probes_equal_eager_ones(name, device, workload):
    pack = Pack("t", 0, tuple(TRAINED[name]))
    with without_graphs():
        eager = train_pack(pack, workload, torch.device(device))
    with with_graphs(device) as counts:
        replayed = train_pack(pack, workload, torch.device(device))
    assert replayed.warnings == ()
    assert metrics(replayed) == pytest.approx(metrics(eager), rel=0 if device == "cpu" else 0.02)
    # The full and the short batch, validation if the method has it, fine-tuning's step and validation, and the probes.
    assert device == "cuda" or counts["captures"] == 5 + (pack.candidates[0].method != "stab")


def test_a_replayed_step_is_one_launch_and_an_epoch_one_wait():
    pack, rows, found = (
        [each.replace(training_steps=99) for each in TRAINED["contrastive"]],
        tumour_rows(n_train=320),
        [],
    )
    for max_steps in (10, 30):
        with imitated_graphs() as counts, Counting(counts):
            pretrain(pack, rows, 0, max_steps)
        found.append(counts)
    assert found[1]["waits"] - found[0]["waits"] == 2
    assert 20 < found[1]["launches"] - found[0]["launches"] <= 20 + 2 * 6


def draws_on_the_host(batch, rng):
    return [batch[0], batch[1] + rng.normal()]


def reads_a_value(batch, rng):
    return [batch[0], batch[1] + 0 * batch[0].sum().item()]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("fault", "cause"), [(draws_on_the_host, "replay differs"), (reads_a_value, "")])
def test_a_step_that_cannot_be_replayed_trains_eagerly_with_one_warning(fault, cause, device, monkeypatch):
    rows, batch, rng, warnings = tumour_rows(device=device), Vime.batch, np.random.default_rng(0), []
    monkeypatch.setattr(Vime, "batch", lambda *arguments: fault(batch(*arguments), rng))
    monkeypatch.setattr(graphs.logger, "warning", lambda _, message: warnings.append(message))
    with with_graphs(device):
        outcomes = [pretrain(TRAINED["vime"], rows, 0, 7)[1] for _ in range(2)]
    assert len(warnings) == 1 and "The CUDA graph of Vime failed" in warnings[0] and cause in warnings[0]
    assert [(each.status, each.steps) for each in outcomes[0]] == [("ok", 7)] * 2
    if fault is reads_a_value and device == "cpu":
        assert outcomes[0] == outcomes[1]


def test_a_capture_that_runs_out_of_memory_leaves_its_memory_to_the_next_pack(workload, monkeypatch):
    held = []

    def capture(self, function):
        temporary = torch.zeros(1)
        held.append(weakref.ref(temporary))
        raise torch.OutOfMemoryError

    monkeypatch.setattr(graphs, "can_capture", lambda device: True)
    monkeypatch.setattr(graphs.Graphs, "capture", capture)
    gc.disable()
    try:
        (failed,) = train_packs([Pack("t", 0, tuple(TRAINED["vime"]))], [workload], torch.device("cpu"))
        assert [each() for each in held] == [None]
    finally:
        gc.enable()
    assert failed.may_fit_in_halves and graphs.failures == {}


@pytest.mark.parametrize("device", DEVICES)
def test_a_diverged_model_does_not_cost_its_pack_the_graph(device):
    sound = TRAINED["contrastive"][1]
    with with_graphs(device):
        broken, neighbour = pretrain([sound.replace(temperature=1e-45), sound], tumour_rows(device=device), 0, 9)[1]
        assert (broken.status, neighbour.status, graphs.failures) == ("diverged", "ok", {})


@pytest.mark.parametrize(("captures", "n_steppers"), [(1e-5, 3), (1.0, 1)])
def test_a_pack_shrinks_once_its_stopped_models_have_cost_a_capture(captures, n_steppers, monkeypatch):
    rows, built, build = tumour_rows(torch.float64), [], stepper.Stepper.__init__
    pack = [each.replace(learning_rate=0.03) for each in TRAINED["contrastive"]]
    expected = [(each.steps, each.kept_step) for each in pretrain(pack, rows, 1, 60)[1]]
    monkeypatch.setattr(schedule, "_CAPTURES", captures / 1e3)
    monkeypatch.setattr(stepper.Stepper, "__init__", lambda *given: built.append(build(*given)))
    with imitated_graphs():
        assert [(each.steps, each.kept_step) for each in pretrain(pack, rows, 1, 60)[1]] == expected
    assert len(set(expected)) > 1 and len(built) == min(n_steppers, len({steps for steps, _ in expected}))


def test_a_gpu_compiles_only_what_runs_long_enough():
    short = schedule.Schedule(max_steps=600, patience=None, batch_size=128, learning_rate=1e-3, precision="auto")
    long, stopping = replace(short, max_steps=20_000), replace(short, max_steps=10**6, patience=5)
    assert not short.compiling_pays(96, 5_000, 0) and replace(short, relative_cost=100).compiling_pays(96, 5_000, 0)
    assert long.compiling_pays(96, 5_000, 0)
    assert not long.compiling_pays(4, 5_000, 0) and not long.compiling_pays(96, 5_000, 15_000)
    assert stopping.compiling_pays(96, 100_000, 0) and not stopping.compiling_pays(96, 5_000, 0)


def test_jobs_take_turns_and_give_way_only_while_they_wait():
    events, started = [], [threading.Event() for _ in range(3)]

    def job(number):
        started[number].set()
        while not all(each.is_set() for each in started):
            read(torch.zeros(()))
        for _ in range(20):
            events.append(number)
            threading.Event().wait(0.0005)
            events.append(number)
            read(torch.zeros(()))
        return number

    assert side_by_side([lambda number=number: job(number) for number in range(3)]) == [0, 1, 2]
    assert events[::2] == events[1::2]


@pytest.mark.parametrize("device", DEVICES)
def test_packs_that_share_a_trial_get_what_they_get_alone_and_fail_alone(device, workload):
    packs = [Pack("t", seed, tuple(TRAINED[name])) for seed, name in enumerate(("contrastive", "gaussian", "vime"))]
    mixed = Pack("t", 0, packs[0].candidates + packs[1].candidates)
    *together, failed = train_packs([*packs, mixed], [workload] * 4, torch.device(device))
    assert "one shape" in failed.reason
    for pack, shared in zip(packs, together, strict=True):
        alone = train_pack(pack, workload, torch.device(device))
        assert metrics(shared) == pytest.approx(metrics(alone), rel=0 if device == "cpu" else 0.02)
        assert shared.warnings == ()


@needs_gpu
@pytest.mark.parametrize("name", TRAINED)
def test_a_compiled_loss_is_captured_too(name):
    rows = tumour_rows(device="cuda")
    plain, compiled = (
        pretrain([each.replace(compiled=flag) for each in TRAINED[name]], rows, 0, 9)[1] for flag in (False, True)
    )
    assert compiled[0].loss_curve == pytest.approx(np.array(plain[0].loss_curve), rel=0.02, abs=0.005)
    assert graphs.failures == {}


@needs_gpu
def test_a_graph_outlives_other_graphs_of_its_stream():
    pack, rows = [each.replace(training_steps=40) for each in TRAINED["contrastive"]], tumour_rows(device="cuda")
    paused = Pretraining(pack, rows, 0)
    with closing(paused.trainer) as trainer:
        trainer.run(20)
        expected = pretrain(pack, rows, 0)[0]
        torch.cuda.empty_cache()
        trainer.run()
    torch.testing.assert_close(paused.result()[0], expected)
    assert graphs.failures == {}

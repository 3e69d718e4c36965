"""What a GPU needs of a step, as far as a CPU can show it."""

from contextvars import Context
from functools import cache, partial

import pytest
import torch

from raysearch.pretraining import acceleration, graphs
from raysearch.pretraining.masks import MASK_CHUNK, MASKS
from raysearch.pretraining.methods import METHODS
from raysearch.pretraining.optimiser import PackAdam
from raysearch.pretraining.packs import pretrain
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.stepper import Stepper
from tests.pretraining.test_packs import PACKS
from tests.samples import tumour_rows

TRAINED = {name: pack for name, pack in PACKS.items() if name not in ("control", "stab")} | {
    mask: [each.replace(mask=mask) for each in PACKS["stab"]] for mask in MASKS
}


@pytest.mark.parametrize("name", TRAINED)
def test_an_epoch_reads_nothing_back_from_the_device(name, monkeypatch):
    """Tensors on the meta device have no values, so any read raises."""
    monkeypatch.setitem(MASK_CHUNK, "meta", 2**30)
    pack, rows = TRAINED[name], tumour_rows(device="meta", n_train=32)
    method = METHODS[pack[0].method](pack, rows, RandomStream(0))
    stepper = Stepper(method, PackAdam(method.initial_weights(), 1e-3), method.schedule(1), method.random_stream)
    assert stepper.run_epoch(0, 1).shape == (len(pack), 2)


@pytest.mark.parametrize("name", ["contrastive", "gaussian", "dropconnect"])
def test_all_steps_of_a_compiled_pack_are_one_graph_with_the_same_result(name, monkeypatch):
    traced = []

    def counting(graph, inputs, **options):
        traced.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=counting))
    acceleration._compiled_call.cache_clear()
    try:
        plain, compiled = (
            pretrain([each.replace(compiled=flag) for each in TRAINED[name]], tumour_rows(torch.float64), 0, 5)[1]
            for flag in (False, True)
        )
    finally:
        acceleration._compiled_call.cache_clear()
    assert len(traced) == 1
    assert compiled[-1].scores.as_dict() == pytest.approx(plain[-1].scores.as_dict(), rel=1e-6)


@pytest.mark.parametrize(("has_instructions", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_auto_precision_is_bfloat16_only_with_instructions_for_it(has_instructions, expected, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_instructions})
    outcomes = {
        precision: pretrain([PACKS["contrastive"][0].replace(precision=precision)], tumour_rows(), 0, 2)[1]
        for precision in ("auto", "bfloat16", "float32")
    }
    assert [precision for precision, each in outcomes.items() if each == outcomes["auto"]] == ["auto", expected]


def test_a_failed_compilation_trains_without_it(monkeypatch):
    def broken(graph, inputs, **options):
        raise RuntimeError("no C++ compiler")

    monkeypatch.setattr(graphs, "failures", {})
    monkeypatch.setattr(acceleration, "_compiled_call", acceleration._compiled_call.__wrapped__)
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=broken))
    plain, compiled = (
        pretrain([each.replace(compiled=flag) for each in PACKS["vime"]], tumour_rows(), 0, 2)[1]
        for flag in (False, True)
    )
    assert plain == compiled and list(graphs.failures) == ["Compiling Vime"]


def test_every_thread_may_compile_many_shapes(monkeypatch):
    monkeypatch.setattr(acceleration, "_compiled_call", cache(acceleration._compiled_call.__wrapped__))
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="eager"))
    sums = [Context().run(lambda n: acceleration.compiled(torch.sum)(torch.ones(n)), n) for n in range(2, 12)]
    assert sums == list(range(2, 12))


def test_a_process_that_has_compiled_too_many_shapes_trains_without_it(monkeypatch):
    monkeypatch.setattr(graphs, "failures", {})
    monkeypatch.setattr(acceleration, "_MAX_GRAPHS", 0)
    (outcome,) = Context().run(pretrain, [PACKS["vime"][0].replace(compiled=True, width=9)], tumour_rows(), 0, 2)[1]
    assert outcome.steps == 2 and list(graphs.failures) == ["Compiling Vime"]


def test_training_leaves_the_precision_of_matrix_products_as_it_was():
    before = torch.backends.cuda.matmul.fp32_precision
    pretrain(PACKS["contrastive"], tumour_rows(), 0, 1)
    assert torch.backends.cuda.matmul.fp32_precision == before != "tf32"

import numpy as np
import pytest
import torch

from raysearch.errors import InputError
from raysearch.pretraining.memory import model_bytes, table_bytes
from raysearch.runs.folder import RunFolder
from raysearch.search import devices
from raysearch.search.dispatch import Dispatcher, Search
from raysearch.search.placement import CPU_PACK, place
from raysearch.search.rules import Exhaustive
from raysearch.search.spaces import Space, load_space
from raysearch.search.work import Pack
from raysearch.tables.matrix import Matrix
from raysearch.tune.capacity import Node
from raysearch.tune.running import Compute

GIB = 2**30
PAPER = load_space("paper").candidates
HEAD, WORKER = Node(4, 0), Node(8, 1)


def matrix(n_rows=1000, n_inputs=30):
    """Its size alone matters, so it takes no memory."""
    train, validation = (np.broadcast_to(np.float32(0), (n, n_inputs)) for n in (n_rows, n_rows // 7))
    return Matrix(train, validation, np.arange(n_inputs), np.ones(n_inputs, bool))


def on_cards(gib, table, share=None, nodes=(HEAD, WORKER)):
    return place(PAPER, [table], nodes, lambda: gib * GIB, share)


def never_asked():
    raise AssertionError("asking for the card's size would launch a worker")


@pytest.mark.parametrize(("nodes", "share", "slots"), [([HEAD], None, 4), ([HEAD, WORKER], 0, 12)])
def test_on_cpus_each_core_takes_a_small_pack(nodes, share, slots):
    placement = place(PAPER, [matrix()], nodes, never_asked, share)
    assert (placement.gpus, placement.slots) == (0, slots)
    n_pieces = placement.n_pieces(PAPER, matrix())
    assert n_pieces % slots == 0 and n_pieces - slots < len(PAPER) / CPU_PACK <= n_pieces


def test_the_share_grows_with_the_table_and_shrinks_with_the_card():
    assert [on_cards(24, matrix(n_rows)).gpus for n_rows in (1000, 30_000, 100_000)] == [0.25, 0.5, 1]
    assert [on_cards(gib, matrix()).gpus for gib in (4, 10, 24)] == [1, 0.5, 0.25]


@pytest.mark.parametrize("share", [None, 0.2, 1 / 3, 1])
@pytest.mark.parametrize("table", [matrix(), matrix(50_000, 784)], ids=["small", "large"])
def test_packs_are_as_large_as_fits_their_share(share, table):
    placement = on_cards(24, table, share)
    assert share in (None, placement.gpus)
    assert placement.memory < devices.tensor_bytes(24 * GIB, placement.gpus)

    def need(n_pieces):
        largest = max(len(pack.candidates) for pack in Pack("table", 0, PAPER).cut(n_pieces))
        return table_bytes(table) + largest * model_bytes(PAPER[0], table)

    n_pieces = placement.n_pieces(PAPER, table)
    assert need(n_pieces) <= placement.memory
    assert n_pieces == 1 or need(n_pieces - 1) > placement.memory


@pytest.mark.parametrize(
    ("node", "share", "slots"),
    [(Node(8, 1), 0.25, 4), (Node(2, 1), 0.25, 2), (Node(16, 2), 0.4, 4), (Node(16, 1), 0.1, 10)],
)
def test_a_trial_needs_a_cpu_and_its_share_of_a_single_card(node, share, slots):
    assert on_cards(80, matrix(), share, [HEAD, node]).slots == slots


@pytest.mark.parametrize(
    ("n_splits", "given", "share", "n_pieces"),
    [(1, None, 1, 4), (3, None, 1, 2), (8, None, 0.5, 1), (210, None, 0.25, 1), (1, 0.5, 0.5, 8)],
)
def test_the_first_packs_ask_for_all_four_cards(n_splits, given, share, n_pieces):
    placement = place(PAPER, [matrix()] * n_splits, [HEAD, *[WORKER] * 4], lambda: 24 * GIB, given)
    assert (placement.gpus, placement.n_pieces(PAPER, matrix())) == (share, n_pieces)
    assert n_splits * n_pieces * share >= 4


@pytest.mark.parametrize(
    ("nodes", "card", "share", "message"),
    [
        ([HEAD], never_asked, 0.5, "can never be met"),
        ([HEAD, Node(0, 1)], never_asked, 0.5, "can never be met"),
        ([Node(0, 0)], never_asked, None, "no node of this cluster offers a CPU"),
        ([WORKER], lambda: None, None, "Install a CUDA build of torch"),
        ([WORKER], lambda: 24 * GIB, 0.02, "Raise --gpus-per-trial"),
        ([WORKER], lambda: GIB // 2, None, "Use a larger card"),
    ],
)
def test_what_can_never_run_is_refused(nodes, card, share, message):
    with pytest.raises(InputError, match=message):
        place(PAPER, [matrix()], nodes, card, share)


@pytest.mark.parametrize("share", [-1, 0.001, 2, float("nan")])
def test_a_share_is_part_of_one_card(share):
    with pytest.raises(InputError, match=r"give 0\.01 to 1"):
        Compute(gpus_per_trial=share)


def test_a_real_failure_to_allocate_is_recognised():
    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**60, dtype=torch.uint8)
    assert devices.is_out_of_memory(failure.value)


@pytest.mark.parametrize(
    ("message", "out_of_memory", "spoils"),
    [
        ("CUDA error: out of memory", True, False),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True, False),
        ("CUDA error: device-side assert triggered", False, True),
        ("mat1 and mat2 shapes cannot be multiplied", False, False),
    ],
)
def test_errors_are_told_apart(message, out_of_memory, spoils):
    error = RuntimeError(message)
    assert (devices.is_out_of_memory(error), devices.spoils_process(error)) == (out_of_memory, spoils)


@pytest.mark.parametrize(
    ("nodes", "n_rows", "sizes", "trials"),
    [
        ([HEAD], 1000, [7] * 3, [[7]] * 3),
        ([WORKER], 1000, [7] * 10, [[7] * 8, [7] * 2]),
        ([WORKER], 1000, [84, 10, 1, 7, 4], [[84, 10, 1], [7, 4]]),
        ([WORKER], 400_000, [4] * 3, [[4]] * 3),
        ([WORKER] * 2, 1000, [7] * 6, [[7] * 3, [7] * 2, [7]]),
    ],
    ids=["CPUs", "streams", "models", "memory", "two cards"],
)
def test_small_packs_share_a_trial_within_its_limits(nodes, n_rows, sizes, trials, tmp_path):
    table = matrix(n_rows)
    placement = place(PAPER, [table] * 99, nodes, lambda: 40 * GIB, 0.25 if nodes[0].gpus else None)
    searches = [Search("", Exhaustive(Space("", PAPER[:size])), "t", (seed,)) for seed, size in enumerate(sizes)]
    dispatcher = Dispatcher(searches, RunFolder(tmp_path))

    def next_sizes():
        packs = dispatcher.next_packs(
            lambda request: placement.n_pieces(request.candidates, table),
            lambda packs, n_queued: placement.share_a_trial([(pack.candidates, table) for pack in packs], n_queued),
        )
        return [len(pack.candidates) for pack in packs]

    assert list(iter(next_sizes, [])) == trials

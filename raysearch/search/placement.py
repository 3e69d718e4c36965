"""How large packs are, and what share of a machine each trial takes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from raysearch.errors import InputError
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.cuda_streams import MAX_STREAMS
from raysearch.pretraining.memory import model_bytes, table_bytes
from raysearch.search.devices import tensor_bytes
from raysearch.tables.matrix import Matrix

# On a CPU the models of a pack share a step's draws and calls. Larger packs gain little, and end less evenly.
CPU_PACK, CPU_BYTES = 12, 2**30
GPU_PACK = 96
GPU_SHARES = (0.25, 0.5, 1.0)
# Left free for the allocator's fragmentation.
USABLE_MEMORY = 0.85


class Node(NamedTuple):
    cpus: float
    gpus: float


@dataclass(frozen=True)
class Placement:
    gpus: float  # for each trial, which also takes one CPU
    slots: int  # trials at one time
    memory: int  # bytes for each trial's tensors
    spread: int  # a request is cut into a multiple of this many packs, so that every device has equal work
    n_cards: int = 0

    @property
    def description(self) -> str:
        return f"up to {self.slots} trials at a time, each on {f'{self.gpus:g} GPU' if self.gpus else 'one CPU'}"

    def n_pieces(self, candidates: Sequence[Candidate], matrix: Matrix) -> int:
        """Return the number of packs into which to cut candidates of one shape."""
        fitting = (self.memory - table_bytes(matrix)) // model_bytes(candidates[0], matrix)
        size = 1 if candidates[0].trains_alone else max(1, min(fitting, GPU_PACK if self.gpus else CPU_PACK))
        return min(len(candidates), self.spread * math.ceil(len(candidates) / size / self.spread))

    def share_a_trial(self, packs: Sequence[tuple[Sequence[Candidate], Matrix]], n_queued: int) -> bool:
        """Return whether one trial should run these packs on several streams, leaving other cards their share.

        A small pack cannot fill a card. Streams of one process overlap, where processes only take turns.
        """
        if not self.n_cards or len(packs) > min(MAX_STREAMS, math.ceil(n_queued / self.n_cards)):
            return False
        need = sum(table_bytes(matrix) + len(pack) * model_bytes(pack[0], matrix) for pack, matrix in packs)
        return need <= self.memory and sum(len(pack) for pack, _ in packs) <= GPU_PACK


def place(
    candidates: Sequence[Candidate],
    matrices: Sequence[Matrix],
    nodes: Sequence[Node],
    card_memory: Callable[[], int | None],
    gpus_per_trial: float | None = None,
) -> Placement:
    """Choose the resources of a trial. They are the same for all trials, so that any process can take the next pack.

    `card_memory` is called only when GPUs will be used, as asking may launch a worker.
    """
    gpu_nodes = [node for node in nodes if node.gpus and node.cpus >= 1]
    if gpus_per_trial == 0 or (gpus_per_trial is None and not gpu_nodes):
        slots = sum(int(node.cpus) for node in nodes)
        if not slots:
            raise InputError("no node of this cluster offers a CPU, and none can be launched. Add one, or use --local.")
        return Placement(0, slots, CPU_BYTES, math.ceil(slots / len(matrices)))

    if not gpu_nodes:
        raise InputError(
            f"--gpus-per-trial {gpus_per_trial:g} can never be met: no node has a GPU and a CPU, "
            "and none can be launched. Leave the option out to train on CPUs."
        )
    card = card_memory()
    if card is None:
        raise InputError(
            "the cluster has GPUs, but torch on its workers cannot use them. "
            "Install a CUDA build of torch there, or pass --gpus-per-trial 0 to train on CPUs."
        )

    def memory(share: float) -> int:
        return int(tensor_bytes(card, share) * USABLE_MEMORY)

    def need(n_models: int) -> int:
        shapes = {candidate.shape: candidate for candidate in candidates}.values()
        return max(
            table_bytes(each) + (1 if shape.trains_alone else n_models) * model_bytes(shape, each)
            for each in matrices
            for shape in shapes
        )

    full_pack = need(min(len(candidates), GPU_PACK))
    n_cards = sum(int(node.gpus) for node in gpu_nodes)
    # Ray fills one card before the next, so with few splits small shares would leave the other cards idle.
    shares = [share for share in GPU_SHARES if n_cards == 1 or n_cards / share <= len(matrices)]
    share = gpus_per_trial or next((share for share in shares if memory(share) >= full_pack), 1.0)
    if need(1) > memory(share):
        remedy = "Raise --gpus-per-trial" if share < 1 else "Use a larger card"
        raise InputError(
            f"one model with its table needs about {need(1) / 2**30:.1f} GiB, more than {share:g} of a "
            f"{card / 2**30:.0f} GiB GPU leaves. {remedy}, or pass --gpus-per-trial 0 to train on CPUs."
        )
    slots = sum(min(int(node.cpus), int(node.gpus) * int(1 / share + 1e-9)) for node in gpu_nodes)
    # Processes that share a card take turns, so cutting finer gains something only by reaching another card.
    return Placement(share, slots, memory(share), 1 if n_cards == 1 else math.ceil(slots / len(matrices)), n_cards)

"""`cc18`: the balance rule against exhaustive ablation, on the augmentation paper's tables."""

from collections.abc import Sequence
from itertools import cycle, islice

from raysearch.errors import InputError
from raysearch.pretraining.candidates import Candidate
from raysearch.search.dispatch import Search
from raysearch.search.rules import Balance, Exhaustive, Optuna
from raysearch.search.spaces import Space, load_space
from raysearch.search.work import Workload
from raysearch.studies.labelled import LabelledTable
from raysearch.studies.openml.catalogue import PAPER_TABLES
from raysearch.studies.protocol import (
    NETWORK_FIELDS,
    Paper,
    Protocol,
    control_for,
    fingerprint,
    judged_workload,
    study_plan,
)
from raysearch.workflows.plan import Plan, space_for

PAPER = Paper("cc18", splits=10, space="paper", tables=PAPER_TABLES)
PRESETS = {"paper": Protocol(PAPER.splits), "quick": Protocol(splits=1, max_rows=2000, max_steps=150)}


def plan_cc18(tables: Sequence[LabelledTable], space: Space, protocol: Protocol, *, command_line: str = "") -> Plan:
    """Plan the `cc18` study.

    `space` may give STab's candidates too; otherwise the bundled grid of drop rates is used.
    """
    contrastive, stab, control = (protocol.applied_to(family) for family in _families(space))
    seeds = protocol.seeds
    searches: list[Search] = []
    workloads: dict[tuple[str, int], Workload] = {}
    expected: dict[str, list[Candidate]] = {}
    for table in tables:
        name = table.name
        for seed in seeds:
            workloads[name, seed] = judged_workload(
                table, seed, max_rows=protocol.max_rows, max_steps=protocol.max_steps
            )
        grid = space_for(contrastive, name, workloads[name, 0].matrix)
        balance = Balance(grid, each_rate=True)
        searches += [
            Search("balance", balance, name, seeds),
            # One for each split, so that more splits leave the earlier walks as they were.
            *(Search("optuna", Optuna(grid, seed, balance.n_candidates), name, (seed,)) for seed in seeds),
            *(Search("exhaustive", Exhaustive(grid), name, (seed,)) for seed in seeds),
            Search("stab", Exhaustive(stab), name, seeds),
            Search("control", Exhaustive(control), name, seeds),
        ]
        n_contrastive = max(len(grid.candidates), balance.n_candidates) + balance.n_candidates
        expected[name] = [*islice(cycle(grid.candidates), n_contrastive), *stab.candidates, *control.candidates]

    on_mlp = contrastive.candidates[0].encoder == "mlp"
    return study_plan(
        PAPER,
        protocol,
        space,
        fingerprints={table.name: fingerprint(table.features, table.labels) for table in tables},
        searches=searches,
        workloads=workloads,
        expected=expected,
        command_line=command_line,
        reductions=[] if on_mlp else ["The encoder is FT-Transformer, except for STab, whose masks need the MLP."],
    )


def _families(space: Space) -> list[Space]:
    methods = space.by_method()
    if "contrastive" not in methods:
        raise InputError(f"cc18 compares augmentations, and the space {space.name} has no contrastive candidates.")
    if others := methods.keys() - {"contrastive", "stab", "control"}:
        raise InputError(f"cc18 cannot use {min(others)}. Remove it from {space.name}, or run it with `stab`.")
    contrastive = Space(space.name, tuple(methods["contrastive"]))
    control = control_for(PAPER, Space(space.name, (*contrastive.candidates, *methods.get("control", ()))))
    if "stab" in methods:
        return [contrastive, Space(space.name, tuple(methods["stab"])), control]
    (network,) = control.candidates
    own = {"batch_norm"} if network.encoder == "mlp" else {"batch_norm", "encoder", "width", "depth"}
    stab = load_space("stab").replace(**{name: getattr(network, name) for name in NETWORK_FIELDS if name not in own})
    return [contrastive, stab, control]

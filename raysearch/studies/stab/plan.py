"""`stab`: Table 1 of Hajiramezanali, Diamant, Scalia and Shen (2022), by logistic regression on frozen encoders."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.methods.stab import StabCandidate
from raysearch.search.dispatch import Search
from raysearch.search.rules import Exhaustive
from raysearch.search.spaces import Space
from raysearch.search.work import Workload
from raysearch.studies.judges import ProbeJudge
from raysearch.studies.labelled import LabelledTable
from raysearch.studies.openml.catalogue import STAB_TABLES
from raysearch.studies.protocol import TEST_SHARE, Paper, Protocol, control_for, fingerprint, study_plan
from raysearch.tables.columns import plan_as_stored
from raysearch.tables.inputs import preprocess_split
from raysearch.tables.splits import split_rows
from raysearch.workflows.plan import Plan, space_for

PAPER = Paper("stab", splits=10, space="stab-table", tables=tuple(STAB_TABLES))
PRESETS = {"paper": Protocol(PAPER.splits), "quick": Protocol(splits=1, max_rows=2000, max_steps=100)}


def plan_stab(tables: Sequence[LabelledTable], space: Space, protocol: Protocol, *, command_line: str = "") -> Plan:
    """Plan the `stab` study. Each method, and each of STab's masks, is one search in each split."""
    control = protocol.applied_to(control_for(PAPER, space, ("encoder", "width", "depth")))
    searches: list[Search] = []
    workloads: dict[tuple[str, int], Workload] = {}
    expected: dict[str, list[Candidate]] = {}
    for table in map(_as_published, tables):
        for seed in protocol.seeds:
            workloads[table.name, seed] = _workload(table, seed, protocol)
        usable = space_for(protocol.applied_to(space), table.name, workloads[table.name, 0].matrix)
        families = _families(usable, protocol.max_steps) | {"control": control}
        searches += [
            # It ranks by shared alignment. STab's own alignment always favours the lowest drop rates.
            Search(name, Exhaustive(family), table.name, (seed,))
            for seed in protocol.seeds
            for name, family in families.items()
        ]
        expected[table.name] = [each for family in families.values() for each in family.candidates]
    return study_plan(
        PAPER,
        protocol,
        space,
        fingerprints={table.name: fingerprint(table.features, table.labels) for table in tables},
        searches=searches,
        workloads=workloads,
        expected=expected,
        command_line=command_line,
    )


def _as_published(table: LabelledTable) -> LabelledTable:
    """Drop Income's incomplete rows, as SubTab does, from which the paper takes its preprocessing."""
    if STAB_TABLES.get(table.name) != "Income":
        return table
    complete = table.features.notna().all(axis=1).to_numpy()
    return replace(table, features=table.features[complete], labels=table.labels[complete])


def _workload(table: LabelledTable, seed: int, protocol: Protocol) -> Workload:
    split = split_rows(len(table.labels), seed, test_share=TEST_SHARE, max_rows=protocol.max_rows)
    _, matrix, test = preprocess_split(table.features, split, table.name, plan_as_stored(table.features))
    judge = ProbeJudge(table.labels[np.concatenate([split.train, split.validation])], test, table.labels[split.test])
    return Workload(matrix, protocol.max_steps, judge)


def _families(space: Space, max_steps: int | None) -> dict[str, Space]:
    """Split a space by method, and STab's by mask.

    Stopping points beyond `max_steps` would be one model, so they become one.
    """
    families: dict[str, dict[Candidate, None]] = {}
    for each in space.candidates:
        if isinstance(each, StabCandidate):
            capped = each.replace(training_steps=min(each.training_steps, max_steps or each.training_steps))
            families.setdefault(f"stab_{each.mask}", {})[capped] = None
        else:
            families.setdefault(each.method, {})[each] = None
    return {name: Space(space.name, tuple(candidates)) for name, candidates in families.items()}

"""The parts that all studies share: the protocol, the splits whose labels only a judge holds, and running a plan."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.errors import InputError, RaysearchError
from raysearch.pretraining.candidates import Candidate, Precision
from raysearch.pretraining.methods.control import ControlCandidate
from raysearch.runs.folder import RunFolder
from raysearch.runs.manifest import Manifest
from raysearch.search.dispatch import Search
from raysearch.search.spaces import Space, load_space
from raysearch.search.work import Workload
from raysearch.studies.judges import AccuracyJudge
from raysearch.studies.labelled import LabelledTable
from raysearch.studies.report import write_report
from raysearch.tables.columns import plan_as_stored
from raysearch.tables.inputs import preprocess_split
from raysearch.tables.splits import split_rows
from raysearch.tune.running import Compute
from raysearch.workflows.plan import Plan, run_plan

TEST_SHARE, LABELLED_SHARE = 0.2, 0.25
NETWORK_FIELDS = tuple(name for name in Candidate.model_fields if name not in ("method", "training_steps"))


@dataclass(frozen=True)
class Protocol:
    splits: int = 10
    max_rows: int | None = None
    max_steps: int | None = None
    precision: Precision | None = None  # None leaves it to the space

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(range(self.splits))

    def applied_to(self, space: Space) -> Space:
        return space.replace(precision=self.precision) if self.precision else space


@dataclass(frozen=True)
class Paper:
    """A published experiment, against which a run lists its reductions."""

    command: str
    splits: int
    space: str
    tables: tuple[str, ...] = ()

    def reductions(self, protocol: Protocol, space: Space, tables: Collection[str]) -> list[str]:
        n_tables = len(set(self.tables).intersection(tables))
        sentences = [
            n_tables < len(self.tables) and f"Tables: {n_tables} of the paper's {len(self.tables)}.",
            protocol.splits < self.splits and f"Splits: {protocol.splits} instead of {self.splits}.",
            protocol.max_rows and f"Each split draws at most {protocol.max_rows:,} of a table's rows.",
            protocol.max_steps and f"Pretraining and any fine-tuning each take at most {protocol.max_steps:,} steps.",
            protocol.precision == "bfloat16"
            and "Training multiplies matrices in bfloat16; weights and scores are float32.",
            space.candidates != load_space(self.space).candidates
            and f"The search space is {space.name}, not the study's own.",
        ]
        return [sentence for sentence in sentences if isinstance(sentence, str)]


def study_plan(
    paper: Paper,
    protocol: Protocol,
    space: Space,
    *,
    fingerprints: Mapping[str, str],
    searches: Sequence[Search],
    workloads: Mapping[tuple[str, int], Workload],
    expected: Mapping[str, Sequence[Candidate]],
    command_line: str,
    settings: Mapping[str, Any] | None = None,
    reductions: Sequence[str] = (),
    **details: Any,
) -> Plan:
    """Build a study's plan and manifest.

    `settings`, `reductions` and `details` add a study's own to those that follow from the protocol.
    """
    fixed = {f"--{name.replace('_', '-')}": value for name, value in asdict(protocol).items() if name != "splits"}
    manifest = Manifest(
        command=paper.command,
        tables=dict(fingerprints),
        settings=fixed | dict(settings or {}),
        scope={
            "splits": list(protocol.seeds),
            "candidates": sorted({each.key for candidates in expected.values() for each in candidates}),
        },
        extensions=space.extension_digests(),
        details={
            "space": space.name,
            "reductions": [*paper.reductions(protocol, space, fingerprints), *reductions],
            "command_line": command_line,
            **details,
        },
    )
    return Plan(manifest, searches, workloads, expected)


def control_for(paper: Paper, space: Space, fields: Sequence[str] = NETWORK_FIELDS) -> Space:
    """Return a space that holds the untrained network of `space`, whose candidates must agree in `fields`."""
    if "control" in space.by_method():
        raise InputError(f"{paper.command} adds its own control. Remove `control:` from the space {space.name}.")
    network = {name: getattr(space.candidates[0], name) for name in fields}
    for name, value in network.items():
        if any(getattr(each, name) != value for each in space.candidates):
            raise InputError(f"{paper.command} compares models of one network. Give {name} one value in {space.name}.")
    return Space("control", (ControlCandidate(**network),))


def judged_workload(table: LabelledTable, seed: int, *, max_rows: int | None, max_steps: int | None) -> Workload:
    split = split_rows(len(table.labels), seed, test_share=TEST_SHARE, max_rows=max_rows)
    _, matrix, test = preprocess_split(table.features, split, table.name, plan_as_stored(table.features))
    judge = AccuracyJudge(
        training_labels=table.labels[split.train[: round(len(split.train) * LABELLED_SHARE)]],
        validation_labels=table.labels[split.validation],
        test_rows=test,
        test_labels=table.labels[split.test],
        n_classes=int(table.labels.max()) + 1,
        seed=seed,
        max_steps=max_steps,
    )
    return Workload(matrix, max_steps, judge)


def fingerprint(features: pd.DataFrame, labels: NDArray[np.int64]) -> str:
    cells = pd.util.hash_pandas_object(features, index=False).to_numpy()
    return hashlib.sha256(cells.tobytes() + labels.tobytes()).hexdigest()[:16]


def run_study(
    plan: Plan, folder: RunFolder, compute: Compute, on_progress: Callable[[int], None], *, mlflow: bool = True
) -> None:
    with run_plan(plan, folder, compute, on_progress, mlflow=mlflow):
        failed = [record for record in folder.journal.latest().values() if record.outcome.status == "failed"]
        if failed:
            first = failed[0]
            raise RaysearchError(
                f"{len(failed)} models failed, such as {first.candidate.label} on {first.table}: "
                f"{first.outcome.reason}. The same command tries them again; {folder.ray_log} has their errors."
            )
        write_report(folder)

"""Run folders of studies with made-up scores, so that the right answers are known."""

from collections.abc import Callable, Sequence
from itertools import combinations, product
from pathlib import Path

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.methods.contrastive import ContrastiveCandidate
from raysearch.pretraining.methods.control import ControlCandidate
from raysearch.pretraining.methods.stab import StabCandidate
from raysearch.pretraining.outcomes import Outcome, Scores
from raysearch.runs.folder import RunFolder
from raysearch.runs.manifest import Manifest
from raysearch.runs.records import Record
from raysearch.search.dispatch import Search
from raysearch.search.rules import Balance, Exhaustive
from raysearch.search.spaces import Space
from raysearch.search.work import Pack, TrainedPack, Workload
from raysearch.studies.analysis.study import Study
from raysearch.studies.cc18.findings import Findings
from tests.in_process import run_made_up
from tests.samples import tumour_matrix

# From a model's table, seed and candidate to whatever it has other than `usual`.
Changes = Callable[[str, int, Candidate], dict | None]

UNIFORMITY = {"JM": 3.0, "MM": 2.0, "GN": 1.0, "JR": 0.9, "MR": 0.8, "DO": 0.7}
ALIGNMENT = {"MM": -0.1, "GN": -0.2, "JM": -0.4, "JR": -0.5, "MR": -0.6, "DO": -0.7}
ACCURACY = {"JM+MM": 0.80, "JM": 0.76, "MM": 0.74, "GN": 0.72, "stab": 0.65, "control": 0.60}
OFF_GRID = ContrastiveCandidate(augmentations=("JM",), corruption_rate=(0.317,))


def name_of(candidate: Candidate) -> str:
    return candidate.columns().get("augmentations", candidate.method)


def grid(augmentations=("JM", "MM", "GN"), rates=(0.2, 0.4), temperatures=(1.0,), *, pairs=True) -> Space:
    names = [*combinations(augmentations, 1), *(combinations(augmentations, 2) if pairs else ())]
    candidates = (
        ContrastiveCandidate(augmentations=name, corruption_rate=(rate,), temperature=temperature)
        for name, rate, temperature in product(names, rates, temperatures)
    )
    return Space("made-up", tuple(candidates))


def usual(candidate: Candidate) -> dict:
    """JM leads uniformity, MM alignment, and their pair accuracy. A pair's scores are the better of its two."""
    members = getattr(candidate, "augmentations", ("GN",))
    accuracy = ACCURACY.get(name_of(candidate), 0.70)
    return {
        "status": "ok",
        "steps": 0 if candidate.method == "control" else 100,
        "uniformity": max(UNIFORMITY[each] for each in members),
        "alignment": max(ALIGNMENT[each] for each in members),
        "accuracy": accuracy,
        "validation_accuracy": accuracy,
        "validation_loss": 1.0,
        "fine_tuning_steps": 10.0,
        "probe_accuracy": accuracy - 0.1,
        **({"raw_probe_accuracy": 0.75} if candidate.method == "control" else {}),
    }


def _record(table: str, seed: int, candidate: Candidate, changes: Changes) -> Record:
    values = usual(candidate) | (changes(table, seed, candidate) or {})
    status, steps, uniformity, alignment = map(values.pop, ("status", "steps", "uniformity", "alignment"))
    if status in ("diverged", "failed"):
        return Record(table, seed, candidate, Outcome(status, steps=steps), device="cpu")
    outcome = Outcome(status, scores=Scores(uniformity, alignment, alignment, 10.0), steps=steps)
    return Record(table, seed, candidate, outcome, values, seconds=1.0, device="cpu")


def finished_study(
    path: Path,
    changes: Changes = lambda table, seed, candidate: None,
    *,
    tables: Sequence[str] = ("a",),
    splits: int = 1,
    space: Space | None = None,
    without_gn: Sequence[str] = (),
    details: dict | None = None,
) -> RunFolder:
    """The real rules walk the made-up scores. In Optuna's place, a search tries one model that is off the grid."""
    seeds, searches = tuple(range(splits)), []
    for table in tables:
        usable = (space or grid()).for_table(has_numeric=table not in without_gn)
        searches += [
            Search("balance", Balance(usable, each_rate=True), table, seeds),
            *(Search("exhaustive", Exhaustive(usable), table, (seed,)) for seed in seeds),
            *(Search("optuna", Exhaustive(Space("", (OFF_GRID,))), table, (seed,)) for seed in seeds),
            Search("stab", Balance(Space("", (StabCandidate(drop_rates=((0.1,), (0.1,))),))), table, seeds),
            Search("control", Exhaustive(Space("", (ControlCandidate(),))), table, seeds),
        ]
    return made_up_run(path, manifest(tables, splits, details), searches, changes)


def made_up_run(path: Path, wanted: Manifest, searches: Sequence[Search], changes: Changes) -> RunFolder:
    def train(pack: Pack) -> TrainedPack:
        return TrainedPack([_record(pack.table, pack.seed, candidate, changes) for candidate in pack.candidates], {})

    folder, workload = RunFolder(path), Workload(tumour_matrix())
    workloads = {(search.table, seed): workload for search in searches for seed in search.seeds}
    with folder.claim(wanted):
        selections, _ = run_made_up(train, searches, [], workloads, folder)
        folder.finish(selections)
    return folder


def findings_of(*arguments, **options) -> Findings:
    return Findings(Study.read(finished_study(*arguments, **options)))


def manifest(tables: Sequence[str], splits: int, details: dict | None = None, command: str = "cc18") -> Manifest:
    return Manifest(
        command=command,
        tables=dict.fromkeys(tables, "fingerprint"),
        settings={},
        scope={"splits": list(range(splits))},
        details=details or {},
    )

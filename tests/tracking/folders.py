"""Run folders with made-up scores, for the tests of MLflow tracking."""

from raysearch.pretraining.methods.contrastive import ContrastiveCandidate
from raysearch.pretraining.outcomes import Outcome, Scores
from raysearch.runs.folder import RunFolder
from raysearch.runs.manifest import Manifest
from raysearch.runs.records import Record, Selection


def manifest(command, tables, space):
    settings, details = {"--max-steps": 30}, {"space": space}
    return Manifest(command=command, tables=dict.fromkeys(tables, "0"), settings=settings, scope={}, details=details)


def contrastive(rate, augmentations=("JM", "GN")):
    return ContrastiveCandidate(augmentations=augmentations, corruption_rate=(rate,))


def trained(candidate, table="sick", seed=0, uniformity=2.5, **judged):
    curve = ((10, 3.0), (20, 2.0), (30, 1.5))
    outcome = Outcome("ok", "", Scores(uniformity, -0.25, -0.5, 12.0), 30, 20, curve, curve[1:])
    return Record(table, seed, candidate, outcome, judged, seconds=1.5)


def failed(candidate):
    return Record("sick", 0, candidate, Outcome("failed", "the worker died"))


def selection(picks, tried, searcher="balance", table="sick", seeds=(0,)):
    return Selection(searcher, table, seeds, tuple(picks), ("It has the best ranks.",), tuple(c.key for c in tried))


def run_folder(path, records=(), selections=None, *, command="select", tables=("sick",), space="paper"):
    """Make or extend a folder. With `selections`, its search has ended."""
    folder = RunFolder(path)
    with folder.claim(manifest(command, tables, space)):
        folder.journal.append(list(records))
        if selections is not None:
            folder.finish(selections)
    return folder


LOW, MIDDLE, HIGH = CANDIDATES = [contrastive(rate) for rate in (0.2, 0.4, 0.8)]

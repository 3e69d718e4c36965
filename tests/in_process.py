"""Searches that train in the test's own process, without the seconds that Ray takes to start."""

from raysearch.search.executor import InProcess, run_in_process

TINY_SPACE = "contrastive: {augmentations: [MR], corruption_rate: [0.3], width: 16, depth: 1, precision: float32}"
# The same packs on every machine, and the other cores for the other tests.
ONE_CPU = InProcess(cpus=1, gpus_per_trial=0)


def train_in_process(monkeypatch):
    """Give the product's executor the searches of code that asks for Ray, such as a command."""

    def run_searches(searches, candidates, workloads, folder, compute, on_progress):
        return run_in_process(searches, candidates, workloads, folder, ONE_CPU, on_progress)

    monkeypatch.setattr("raysearch.workflows.plan.run_searches", run_searches)


def skip_reports(monkeypatch):
    """Drawing the report takes ten times as long as a tiny search."""
    monkeypatch.setattr("raysearch.workflows.select.write_report", lambda folder: None)

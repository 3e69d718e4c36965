"""Searches that train in the test's own process, without the seconds that Ray takes to start."""

from contextlib import suppress

import pytest

from raysearch.search.executor import InProcess, run_in_process

TINY_SPACE = "contrastive: {augmentations: [MR], corruption_rate: [0.3], width: 16, depth: 1, precision: float32}"
# The same packs on every machine, and the other cores for the other tests.
ONE_CPU = InProcess(cpus=1, gpus_per_trial=0)


def train_in_process(monkeypatch):
    """Give the product's executor the searches of code that asks for Ray, such as a command."""

    def run_searches(searches, candidates, workloads, folder, compute, on_progress):
        return run_in_process(searches, candidates, workloads, folder, ONE_CPU, on_progress)

    monkeypatch.setattr("raysearch.workflows.plan.run_searches", run_searches)


class _Stopped(KeyboardInterrupt):
    """A test's own Ctrl-C."""


def run_made_up(train, searches, candidates, workloads, folder, stop_after=None):
    """Run the executor with `train` in place of a pack's training, until a Ctrl-C after `stop_after` packs.

    Returns the selections, or None if it was stopped, and the packs that `train` got.
    """
    selections, trained = None, []

    def train_packs(packs, workloads, device):
        if len(trained) == stop_after:
            raise _Stopped
        trained.extend(packs)
        return [train(pack) for pack in packs]

    with pytest.MonkeyPatch.context() as patch, suppress(_Stopped):
        patch.setattr("raysearch.search.work.train_packs", train_packs)
        selections = run_in_process(searches, candidates, workloads, folder, ONE_CPU)
    return selections, trained


def skip_reports(monkeypatch):
    """Drawing the report takes ten times as long as a tiny search."""
    monkeypatch.setattr("raysearch.workflows.select.write_report", lambda folder: None)

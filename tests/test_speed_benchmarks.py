"""The speed benchmarks compare like with like, and their code for a GPU runs on a CPU. Nothing is timed here."""

import sys

import pytest
import torch

from benchmarks.speed import __main__ as program
from benchmarks.speed import baselines, column, steps
from raysearch.pretraining.augmentations import AUGMENTATIONS
from raysearch.pretraining.info_nce import info_nce


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["speed", *arguments, "--device", "cpu", "--tiny"])
    program.main()


def test_the_baselines_take_our_loss():
    views = torch.randn(3, 8, 5, dtype=torch.float64)
    ours = info_nce(views, torch.ones(3, dtype=torch.float64))
    torch.testing.assert_close([baselines.info_nce(views), baselines.info_nce(views[0])], [ours.sum(), ours[0]])


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_the_baselines_mask_as_many_cells(name):
    x = -torch.arange(1.0, 81, dtype=torch.float64).view(2, 4, 10)
    assert ((baselines.corrupt(x, -x[0], name, 0.4) != x).sum(-1) == 4).all()


@pytest.mark.parametrize("section", ["contrastive", "stab", "agreement"])
def test_a_section_prints_its_targets(section, monkeypatch, capsys):
    # Or this process would keep a trial's settings.
    monkeypatch.setattr(steps, "claim_device", lambda share: torch.device("cpu"))
    run(monkeypatch, section)
    assert "(target: " in capsys.readouterr().out


def test_host_calls_are_counted_for_every_method(monkeypatch, capsys):
    run(monkeypatch, "host")
    rows = [[float(cell) for cell in line.split()[-4:]] for line in capsys.readouterr().out.splitlines()[3:]]
    assert len(rows) == 5 and all(eager > 10 * graph and waits == 0.5 for eager, _, graph, waits in rows)


def test_a_section_that_runs_too_long_is_not_measured(monkeypatch, capsys):
    monkeypatch.setattr(column, "LIMITS", {"stab": 0})
    monkeypatch.setattr(column, "_SECONDS_TO_STOP", 0)
    with pytest.raises(SystemExit, match="1"):
        run(monkeypatch, "gpu")
    assert "stab: NOT MEASURED in full, as it ran past its 0 s" in capsys.readouterr().out

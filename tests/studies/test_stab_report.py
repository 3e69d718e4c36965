"""The report of `stab` on made-up scores, walked by the study's own searches."""

import re
from dataclasses import replace

import pytest

from raysearch.search.spaces import Space, load_space
from raysearch.studies.analysis.study import Study
from raysearch.studies.labelled import labelled_table
from raysearch.studies.protocol import Protocol
from raysearch.studies.report import headline, write_report
from raysearch.studies.stab.findings import Findings, over_splits
from raysearch.studies.stab.plan import plan_stab
from raysearch.studies.stab.sections import page_of
from tests.samples import tumours
from tests.studies.made_up import made_up_run
from tests.studies.test_report import Parsed, summary_of

pytestmark = pytest.mark.filterwarnings("error")
ROBOT, OTHER = "wall-robot-navigation", r"$\other{$"
TABLES = [replace(labelled_table("", tumours(40), "target"), name=name) for name in (OTHER, ROBOT)]
BY_MASK = {"dropconnect": 0.03, "gaussian": 0.02, "dropout": 0.0}


def known(table, seed, candidate):
    """The low rate leads both scores and the test rows, and the high one the validation rows."""
    if candidate.method != "stab":
        return None
    low = candidate.drop_rates[0] == (0.02,)
    accuracy = (0.8 if low else 0.7) + BY_MASK[candidate.mask] * (1 + seed)
    return {
        "uniformity": 1.0 + low,
        "alignment": -2.0 + low,
        "probe_accuracy": accuracy,
        "validation_accuracy": 1 - low,
    }


def finished(path, changes=known, space="stab-masks"):
    plan = plan_stab(TABLES, load_space(space) if isinstance(space, str) else space, Protocol(splits=3))
    return made_up_run(path, plan.manifest, plan.searches, changes)


def test_the_report_sets_both_picks_beside_the_published_figure(tmp_path):
    folder = finished(tmp_path)
    write_report(folder)
    assert headline(folder)[1:3] == [
        f"STab with exact DropConnect: Robot 86.00% (paper: 88.40), {OTHER} 86.00%.",
        f"STab with exact DropConnect, best by validation labels: Robot 76.00% (paper: 88.40), {OTHER} 76.00%.",
    ]
    assert {"86.00 ± 3.00", "88.40 ± 0.82", "81.28 ± 0.85", "0.02/0.02 at 250 steps (3 splits)"} <= set(
        Parsed(folder).texts
    )
    expected = {
        f"accuracy/raw/{ROBOT}": 75,
        f"accuracy/control/{ROBOT}": 50,
        "mask_gain/dropconnect_over_gaussian": 2,
        "mask_gain/gaussian_over_dropout": 4,
        "mask_gain_p/gaussian_over_dropout": 2 / 2**6,
    }
    assert {name: summary_of(folder)[name] for name in expected} == pytest.approx(expected)


def test_masks_are_compared_on_the_candidates_that_both_have(tmp_path):
    def one_diverges(table, seed, candidate):
        return {"status": "diverged"} if candidate.label == "STab dropout 0.2/0.2" else known(table, seed, candidate)

    gain = over_splits(Findings(Study.read(finished(tmp_path, one_diverges))).mask_gains["gaussian", "dropout"])
    assert (gain.mean, gain.n_units) == (4, 6)


@pytest.mark.parametrize("methods", [{"vime"}, {"stab"}])
def test_a_study_in_which_everything_diverged(tmp_path, methods, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *arguments, **options: None)
    space = Space("some", tuple(each for each in load_space("stab-small").candidates if each.method in methods))
    page = page_of(Findings(Study.read(finished(tmp_path, lambda *model: {"status": "diverged"}, space))))
    assert not re.search(r"\bnan\b", page.html())

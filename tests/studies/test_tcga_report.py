"""The report of `tcga` on made-up scores, walked by the study's own searches."""

import re

import pytest

from raysearch.search.spaces import Space
from raysearch.studies.analysis.ranks import CONTROL, PAIR
from raysearch.studies.analysis.study import Study
from raysearch.studies.protocol import Protocol
from raysearch.studies.tcga.findings import Findings
from raysearch.studies.tcga.headline import headline_of
from raysearch.studies.tcga.plan import plan_tcga
from raysearch.studies.tcga.sections import page_of
from tests.studies.made_up import ACCURACY, grid, made_up_run, name_of
from tests.studies.test_tcga import FRAME, SIZES, TASKS

pytestmark = pytest.mark.filterwarnings("error")
SPACE = Space("made-up", grid().candidates + grid().replace(corruption_rate=(0.2, 0.4, 0.6, 0.8)).candidates)


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *arguments, **options: None)


def known(table, seed, candidate):
    """JM+MM leads. The random rate and the 25:75 classes each turn the order round, and there GN leads both scores."""
    auroc, random = ACCURACY.get(name_of(candidate), 0.7), "random" in candidate.label
    scores = {"uniformity": 1e3, "alignment": 0.0} if candidate.label == "GN random" else {}
    return scores | {
        "auroc": 1 - auroc if random else auroc,
        "auroc_task2": auroc + 0.1 * seed,
        "imbalanced_auroc": 1 - auroc,
    }


def findings_of(path, changes):
    plan = plan_tcga(FRAME, "digits", SPACE, Protocol(splits=2), target="kind", tasks=TASKS, sizes=SIZES)
    return Findings(Study.read(made_up_run(path, plan.manifest, plan.searches, changes)))


def test_the_random_rate_stands_apart_and_each_measure_has_its_own_ranks(tmp_path):
    findings = findings_of(tmp_path, known)
    ranks = findings.ranks["auroc"].means
    assert ranks.loc[PAIR].to_dict() == {"0.2": 1, "0.4": 1, "mean": 1, "random": 5}
    assert findings.gains("auroc")[CONTROL].mean == pytest.approx(20)
    assert findings.pairs.rivals == ["JM+GN", "MM+GN", PAIR]
    expected = {"auroc/balance": 0.8, "auroc_random_rate/balance": 0.2, "auroc/JM": 0.76, "place_among_pairs": 1}
    assert {name: findings.summary()[name] for name in expected} == pytest.approx(expected)

    chose, difficulty, _, places, _ = headline_of(findings)
    assert "chose JM+MM (paper: JM+GN), with a mean AUROC of 0.800" in chose
    assert "has 0.600 (paper: 0.714)" in difficulty and difficulty.endswith("harder than the paper's.")
    assert "place 1 of 5 among the singles and Control, and place 5 of 5 with 25:75" in places

    fixed = page_of(findings).sections[1].blocks[1]
    rows = {row[0]: dict(zip(fixed.header, row, strict=True)) for row in fixed.rows}
    assert [rows["JM"][name] for name in ("Task 2", "Mean", "Paper")] == ["0.810 ± 0.058", "0.760 ± 0.000", "0.765"]


def test_a_study_in_which_everything_diverged(tmp_path):
    findings = findings_of(tmp_path, lambda *model: {"status": "diverged"})
    assert headline_of(findings)[0].endswith("the balance rule found no usable model.")
    assert not re.search(r"\bnan\b", page_of(findings).html())
    assert findings.summary()["models/diverged"] == 2 * (18 + 1)

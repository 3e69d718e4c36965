"""One contract for every searcher, on real Ray Tune."""

import json
import math

import pytest

from raysearch.pretraining.methods.contrastive import ContrastiveCandidate
from raysearch.runs.folder import RunFolder
from raysearch.search.dispatch import Search
from raysearch.search.executor import run_in_process
from raysearch.search.rules import RULES
from raysearch.search.rules.rule import replay
from raysearch.search.spaces import Space
from raysearch.search.work import Workload
from raysearch.tune.running import Compute, run_searches
from raysearch.tune.tuning import _Watch
from tests.in_process import ONE_CPU
from tests.samples import tumour_matrix

SPACE = Space(
    "small",
    tuple(
        ContrastiveCandidate(augmentations=names, corruption_rate=(rate,), width=32, depth=2)
        for names in [("MR",), ("JM",), ("GN",), ("JM", "GN")]
        for rate in (0.2, 0.6)
    ),
)
WORKING, FAILING = 0, 1
every_searcher = pytest.mark.parametrize("name", RULES)


def search(folder, run, compute):
    """All searchers side by side, on a sound table and on one whose every trial raises."""
    searches = [Search(name, RULES[name](SPACE, 0), "t", (seed,)) for name in RULES for seed in (WORKING, FAILING)]
    workloads = {
        ("t", WORKING): Workload(tumour_matrix(), max_steps=3),
        # `divmod` takes two arguments, so as a judge it raises in every trial.
        ("t", FAILING): Workload(tumour_matrix(), max_steps=1, judge=divmod),
    }
    selections = run(searches, SPACE.candidates, workloads, folder, compute, lambda done: None)
    return {(each.searcher, *each.seeds): each for each in selections}


@pytest.fixture(scope="module")
def reported():
    """What the trials told Tune."""
    results = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_Watch, "on_trial_result", lambda *_, result, **__: results.append(result), raising=False)
        yield results


@pytest.fixture(scope="module")
def finished(ray_here, reported, tmp_path_factory):
    folder = RunFolder(tmp_path_factory.mktemp("run"))
    return folder, search(folder, run_searches, Compute())


def test_each_trial_reports_the_best_scores_of_its_pack(finished, reported):
    lines = [json.loads(line) for line in finished[0].journal.path.read_text().splitlines()]
    packs = [[model["outcome"]["scores"] for model in pack] for pack in lines if pack[0]["seed"] == WORKING]
    for name in ("uniformity", "alignment", "shared_alignment"):
        best = [(len(pack), max(scores[name] for scores in pack)) for pack in packs]
        assert sorted((each["models"], each[name]) for each in reported if each["models"]) == sorted(best)
        assert {each[name] for each in reported if not each["models"]} == {-math.inf}


@every_searcher
def test_the_live_pick_is_the_rule_replayed_on_the_journal(finished, name):
    folder, selections = finished
    records, selection = folder.journal.latest(), selections[name, WORKING]
    pick = replay(RULES[name](SPACE, 0), lambda each: [records["t", WORKING, each.key].outcome.usable_scores])
    assert selection.picks and selection.picks == pick.candidates and selection.why == pick.why
    assert folder.weights_path(selection.picks[0].key).exists()


@every_searcher
def test_failed_trials_do_not_hang_the_barrier(finished, name):
    folder, selections = finished
    records, selection = folder.journal.latest(), selections[name, FAILING]
    outcomes = [records["t", FAILING, key].outcome for key in selection.tried]
    assert selection.picks == () and len(outcomes) >= 6
    assert all(each.status == "failed" and "divmod" in each.reason for each in outcomes)


def test_searchers_share_models_and_none_is_trained_twice(finished):
    folder, selections = finished
    trained = [record.id.key for record in folder.journal.read_from(0)[0] if record.seed == WORKING]
    asked = [key for name in RULES for key in selections[name, WORKING].tried]
    assert sorted(trained) == sorted(set(asked)) and len(asked) > len(trained)


def test_a_second_run_without_ray_picks_the_same_and_retrains_only_what_failed(finished):
    folder, selections = finished
    _, end = folder.journal.read_from(0)
    assert search(folder, run_in_process, ONE_CPU) == selections
    assert {record.seed for record in folder.journal.read_from(end)[0]} == {FAILING}

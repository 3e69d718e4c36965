"""`BalanceSearcher` as Tune calls it, with made-up results. test_own_tuner.py runs it on Ray."""

import itertools
import pickle
import random

import pytest

from raysearch.errors import InputError, RaysearchError
from raysearch.pretraining.outcomes import Outcome, Scores
from raysearch.runs.records import Record
from raysearch.search.rules.balance import Balance
from raysearch.search.rules.rule import replay
from raysearch.search.spaces import candidate_of, load_space
from raysearch.tune import BalanceSearcher
from raysearch.tune.metrics import metrics_of

IDS = map(str, itertools.count())
MIXED = {
    "contrastive": {"augmentations": ["MR", "DO"], "corruption_rate": [0.3, "random"], "width": [16, 256]},
    "stab": {"drop_rates": {"first_view": [0.02], "second_view": [0.1, [0.02, 0.05, 0.1, 0.2]]}},
    "vime": {"encoder": "ft-transformer"},
    "control": {},
}


def outcome_of(candidate):
    draw = random.Random(candidate.key).random
    scores = Scores(draw(), None if candidate.method == "control" else -draw(), -draw(), 9.0)
    return Outcome(random.Random(draw()).choice(["ok", "ok", "ok", "collapsed", "failed"]), "", scores)


def suggestions(searcher):
    """All trials that can start now."""
    trials = {}
    while isinstance(config := searcher.suggest(trial_id := next(IDS)), dict):
        trials[trial_id] = candidate_of(config)
    return trials


def complete(searcher, trials):
    for trial_id, candidate in reversed(trials.items()):
        if (outcome := outcome_of(candidate)).status == "failed":
            searcher.on_trial_complete(trial_id, error=True)
        else:
            searcher.on_trial_complete(trial_id, metrics_of(Record("t", 0, candidate, outcome)))


def finish(searcher):
    trained = []
    while trials := suggestions(searcher):
        complete(searcher, trials)
        trained += trials.values()
    assert searcher.suggest("last") == searcher.FINISHED
    return trained


def assert_picks_as_the_rule(searcher, space):
    expected = replay(Balance(load_space(space)), lambda each: [outcome_of(each).usable_scores])
    assert ((candidate_of(searcher.pick),), searcher.why) == (expected.candidates, expected.why)


@pytest.mark.parametrize("space", ["paper", "stab-layers", MIXED])
def test_it_picks_as_the_rule_does_whatever_fails_and_in_whatever_order_trials_end(space):
    searcher = pickle.loads(pickle.dumps(BalanceSearcher(space)))
    trained = finish(searcher)
    assert len(trained) == len(set(trained)) and {outcome_of(each).status for each in trained} != {"ok"}
    assert_picks_as_the_rule(searcher, space)


def test_the_singles_run_side_by_side_and_the_pair_waits_for_the_last():
    searcher = BalanceSearcher()
    singles = suggestions(searcher)
    last = dict([singles.popitem()])
    complete(searcher, singles)
    assert len(singles) == 23 and searcher.suggest("early") is None
    with pytest.raises(RaysearchError, match=r"23 of up to 25 trials .* num_samples=-1"):
        _ = searcher.pick
    complete(searcher, last)
    (pair,) = suggestions(searcher).values()
    assert pair.corruption_rate == (0.2, 0.4, 0.6, 0.8)


@pytest.mark.parametrize("resumed", [True, False])
def test_a_restored_searcher_repeats_only_the_trials_that_never_end(resumed, tmp_path):
    first, second = BalanceSearcher(), BalanceSearcher()
    singles = suggestions(first)
    running = dict(singles.popitem() for _ in range(3))
    complete(first, singles)
    first.save_to_dir(str(tmp_path))
    second.restore_from_dir(str(tmp_path))
    second.on_trial_complete("of another search", error=True)
    if resumed:
        complete(second, running)
    assert set(finish(second)[:-1]) == (set() if resumed else set(running.values()))
    assert_picks_as_the_rule(second, "paper")


def test_a_search_in_which_every_trial_fails_ends_without_a_pick():
    searcher = BalanceSearcher()
    for number, trial_id in enumerate(suggestions(searcher)):
        # Without a result or an error, Tune stopped the trial before it began.
        searcher.on_trial_complete(trial_id, error=bool(number))
    assert searcher.suggest("last") == searcher.FINISHED
    with pytest.raises(RaysearchError, match="no trial can be picked"):
        _ = searcher.pick


def test_a_param_space_cannot_change_the_candidates_behind_the_rule():
    BalanceSearcher().set_search_properties(None, None, {"seed": 1})
    with pytest.raises(InputError, match="param_space sets width"):
        BalanceSearcher().set_search_properties(None, None, {"width": 32})

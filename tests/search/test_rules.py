"""The rules on score tables made for the test."""

import pytest

from raysearch.errors import InputError
from raysearch.pretraining.outcomes import Scores
from raysearch.search.rules import RULES, Balance, BestFew, Exhaustive, Optuna
from raysearch.search.rules.rule import replay
from raysearch.search.spaces import Space, load_space

PAPER, STAB = load_space("paper"), load_space("stab")


def scores(uniformity=0.0, alignment=0.0, shared=0.0):
    return Scores(uniformity, alignment, shared, effective_rank=10.0)


def labels(candidates):
    return [candidate.label for candidate in candidates]


def run(rule, score):
    """The picks' labels, and the candidates asked for."""
    asked = []
    pick = replay(rule, lambda candidate: asked.append(candidate) or score(candidate))
    return labels(pick.candidates), asked


def by_augmentation(uniformity, alignment):
    """Each table gives an augmentation's score at the four rates; the others score 0."""

    def score(candidate):
        if len(candidate.augmentations) > 1 or len(candidate.corruption_rate) > 1:
            return [scores()]
        name, place = candidate.augmentations[0], round(candidate.corruption_rate[0] * 5) - 1
        values = [table.get(name, [0] * 4)[place] for table in (uniformity, alignment)]
        return [None if None in values else scores(*values)]

    return score


def test_balance_pairs_the_leaders_by_mean_rank_not_by_mean_score():
    score = by_augmentation({"JM": [2, 2, 2, 2], "MR": [1, 1, 1, 99]}, {"GN": [1, 1, 1, 1], "DO": [50, -1, -1, -1]})
    picks, asked = run(Balance(PAPER), score)
    assert picks == ["JM+GN random"]
    assert len(asked) == Balance(PAPER).n_candidates == 25
    assert all(len(candidate.augmentations) == 1 for candidate in asked[:24])

    picks, asked = run(Balance(PAPER, each_rate=True), score)
    assert picks == ["JM+GN 0.2", "JM+GN 0.4", "JM+GN 0.6", "JM+GN 0.8"] and len(asked) == 28


def test_a_tie_in_rank_goes_to_the_better_mean_score():
    score = by_augmentation({"JM": [2, 2, 1, 1], "MM": [1, 1, 3, 3]}, {"DO": [1] * 4})
    assert run(Balance(PAPER), score)[0] == ["MM+DO random"]


def test_one_leader_of_both_is_trained_alone():
    assert run(Balance(PAPER), by_augmentation({"MR": [1] * 4}, {"MR": [1] * 4}))[0] == ["MR random"]


def test_an_unusable_model_ranks_last():
    score = by_augmentation({"JM": [9, 9, None, None], "MM": [1] * 4}, {"GN": [1] * 4})
    assert run(Balance(PAPER), score)[0] == ["MM+GN random"]


def test_ranks_are_taken_within_each_split():
    def score(candidate):
        uniformity = {"JM": [2, 2, 2], "MR": [1, 1, 99]}.get(candidate.augmentations[0], [0, 0, 0])
        return [scores(each, alignment=candidate.augmentations == ("DO",)) for each in uniformity]

    assert run(Balance(PAPER), score)[0] == ["JM+DO random"]


def test_a_single_stands_in_for_an_unusable_pair():
    singles = by_augmentation({"JM": [1, 2, 1, 1]}, {"GN": [1] * 4})
    assert run(Balance(PAPER), lambda each: [None] if len(each.augmentations) > 1 else singles(each))[0] == ["JM 0.4"]


def test_balance_needs_singles():
    with pytest.raises(InputError, match="lists none"):
        Balance(Space("pairs", PAPER.candidates[24:]))


def test_on_stab_the_best_sum_of_ranks_wins_and_even_ranks_break_a_tie():
    space = Space("four", STAB.candidates[:4])
    table = dict(zip(space.candidates, [scores(4, 2, 9), scores(3, 3), scores(2, 4), scores(1, 1)], strict=True))
    assert run(Balance(space), lambda each: [table[each]])[0] == [space.candidates[1].label]


def test_exhaustive_and_comparisons_across_methods_use_shared_positives():
    def score(candidate):
        return [scores(alignment=-1, shared=1) if candidate == STAB.candidates[0] else scores(alignment=-2)]

    space = Space("both", PAPER.candidates + STAB.candidates)
    assert run(Balance(space), score)[0] == [STAB.candidates[0].label]
    table = {PAPER.candidates[5]: scores(alignment=9), PAPER.candidates[50]: scores(shared=1)}
    picks, asked = run(Exhaustive(PAPER), lambda each: [table.get(each, scores())])
    assert picks == [PAPER.candidates[50].label] and tuple(asked) == PAPER.candidates


def test_optuna_asks_for_continuous_rates_and_learns_from_what_it_is_told():
    def towards(best):
        def score(candidate):
            closeness = -abs(candidate.corruption_rate[0] - best)
            return [scores(closeness, shared=closeness)]

        return [candidate.corruption_rate[0] for candidate in run(Optuna(PAPER), score)[1]]

    low, high = towards(0.25), towards(0.75)
    assert len(low) == 28 and len(set(low)) > 20 and all(0.2 <= rate <= 0.8 for rate in low + high)
    assert low[:7] == high[:7]
    assert sum(high[7:]) / 21 - sum(low[7:]) / 21 > 0.2


def test_optuna_varies_stab_rates_by_view_and_layer():
    asked = run(Optuna(load_space("stab-layers")), lambda each: [scores()])[1]
    assert all(len(view) == 4 and 0.02 <= min(view) <= max(view) <= 0.2 for each in asked for view in each.drop_rates)


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("space", [PAPER, STAB, load_space("temperature")], ids=lambda space: space.name)
def test_every_rule_is_repeatable_keeps_its_budget_and_never_picks_an_unusable_model(name, space):
    def score(candidate):
        number = int(candidate.key, 16)
        return [None if number % 3 == 0 else scores(number % 101, number % 103, number % 107)]

    rule = RULES[name](space, 1)
    assert run(rule, score) == run(rule, score)
    assert len(run(rule, score)[1]) <= rule.n_candidates
    picks = replay(rule, score).candidates
    assert len(picks) == 1 and all(score(picked) != [None] for picked in picks)
    assert replay(rule, lambda candidate: [None]).candidates == ()


def test_the_uniformity_searcher_keeps_the_most_uniform_and_no_more_than_are_usable():
    lopsided, even, unusable, worst, best = STAB.candidates[:5]
    table = {
        lopsided: scores(9, 0, 2),
        even: scores(5, 0, 6),
        unusable: None,
        worst: scores(1, 0, 3),
        best: scores(7, 0, 8),
    }

    def kept(keep):
        return replay(BestFew(Space("five", tuple(table)), keep=keep), lambda each: [table[each]]).candidates

    assert kept(1) == (lopsided,) and kept(2) == (lopsided, best) and kept(9) == (lopsided, best, even, worst)


def test_a_model_that_is_unusable_in_one_split_does_not_remove_its_candidate():
    def score(candidate):
        best = candidate in (STAB.candidates[3], *PAPER.candidates[:4])
        return [None if seed == int(candidate.key, 16) % 10 else scores(best, best) for seed in range(10)]

    assert run(Balance(STAB), score)[0] == [STAB.candidates[3].label]
    assert run(Balance(PAPER, each_rate=True), score)[0] == labels(PAPER.candidates[:4])


def test_optuna_keeps_to_the_budget_that_it_is_given():
    assert len(run(Optuna(PAPER, n_candidates=10), lambda each: [scores()])[1]) == 10

"""Where Optuna looks."""

import hashlib

import pytest

from raysearch.pretraining.outcomes import Scores
from raysearch.search.rules import Optuna
from raysearch.search.rules.rule import replay
from raysearch.search.spaces import load_space

MR = {"augmentations": "MR", "corruption_rate": 0.3}
TWO_NETWORKS = {"contrastive": {**MR, "encoder": ["mlp", "ft-transformer"]}}


def asked(space, **options):
    found = []

    def score(candidate):
        found.append(candidate)
        number = int(candidate.key, 16)
        return [Scores(number % 101, 0, number % 107, 10)]

    replay(Optuna(load_space(space, ranges=True), **options), score)
    return found


def test_it_tries_only_the_networks_of_the_space():
    assert set(asked(TWO_NETWORKS)) == set(load_space(TWO_NETWORKS).candidates)


@pytest.mark.parametrize(
    ("space", "digest"),
    [
        ("paper-defaults", "91c04bf0862c"),
        ("default", "2ca585caa7a2"),
        ("stab-table", "01f0f666a764"),
        ("stab-layers", "87469d9d2047"),
    ],
)
def test_it_asks_for_what_it_did_in_0_1(space, digest):
    keys = " ".join(each.key for each in asked(space))
    assert hashlib.sha256(keys.encode()).hexdigest()[:12] == digest


def test_a_run_of_0_1_that_left_its_space_resumes_as_it_went():
    keys = ["5ad579ccad0f", "181b9c1a1929", "4ee5a19880b9", "9b827c90565c", "959d828c4a74", "7c0b8067784c"]
    assert list(dict.fromkeys(each.key for each in asked(TWO_NETWORKS, trained=keys))) == keys


def test_ranges_are_sampled_between_their_ends_on_their_scale():
    ranges = {
        "corruption_rate": {"uniform": [0.1, 0.2]},
        "learning_rate": {"log_uniform": [1e-6, 1]},
        "width": {"uniform": [16, 64]},
    }
    found = asked({"contrastive": {**MR, **ranges, "encoder": ["mlp", "ft-transformer"]}})
    assert all(0.1 <= each.corruption_rate[0] <= 0.2 and 16 <= each.width <= 64 for each in found)
    assert len({each.width for each in found}) > 6 and len({each.corruption_rate for each in found}) > 12
    assert any(1e-6 < each.learning_rate < 1e-3 for each in found[:7])
    assert {(each.encoder, each.depth) for each in found} == {("mlp", 4), ("ft-transformer", 3)}


def test_each_of_stabs_views_keeps_to_its_own_range():
    found = asked({"stab": {"drop_rates": {"first_view": {"uniform": [0.02, 0.3]}, "second_view": 0.1}}})
    assert all((0.1,) in each.drop_rates for each in found)
    assert min(each.drop_rates[0] for each in found) < (0.1,) < max(each.drop_rates[1] for each in found) <= (0.3,)

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.preprocessing import scale

from raysearch.prediction import rivals
from raysearch.prediction.comparison import Comparison, Standing, compare, sample_rows
from raysearch.prediction.folds import Interval, folds, label_counts
from raysearch.prediction.verdict import verdict_on

pytestmark = pytest.mark.filterwarnings("error")
WINE, CULTIVAR = scale(load_wine().data), load_wine().target
PATIENTS, PROGRESSION = load_diabetes(return_X_y=True)


def test_folds_score_each_row_once_and_every_start_has_the_rare_class():
    strata = np.repeat([0, 1, 2], [150, 48, 5])
    splits = list(folds(strata, 1, np.random.default_rng(0)))
    assert sorted(np.concatenate([scored for _, scored in splits])) == list(range(203))
    for rest, scored in splits:
        assert sorted([*rest, *scored]) == list(range(203))
        assert set(strata[rest[:3]]) == set(strata[scored]) == {0, 1, 2}
        assert np.bincount(strata[rest[:40]]) == pytest.approx([30, 9, 1], abs=1)


def test_a_sample_keeps_enough_of_a_rare_class_for_every_fold():
    labels = np.repeat([0, 1], [10_000, 6])
    assert np.bincount(labels[sample_rows(labels, 2, 100, seed=0)]).tolist() == [95, 5]


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "counts"),
    [(1797, 10, [100, 359, 1437]), (500, 2, [100, 400]), (150, 3, [30, 120]), (30, 0, [24]), (2000, 60, [400, 1600])],
)
def test_label_counts_are_those_that_the_table_allows(n_rows, n_classes, counts):
    assert label_counts(n_rows, n_classes) == counts


def test_the_interval_allows_for_overlapping_folds():
    interval = Interval.over_folds(np.array([1.0, 2, 3, 4, 5]))
    margin = 2.7764 * (2.5 * (1 / 5 + 1 / 4)) ** 0.5
    assert (interval.low, interval.high) == pytest.approx((3 - margin, 3 + margin), abs=1e-3)


def test_all_contenders_learn_from_the_same_rows_and_never_from_scored_ones(monkeypatch):
    calls = []

    def spy(known, labels, new, n_classes):
        calls.append((frozenset(known[:, 0]), frozenset(new[:, 0])))
        np.testing.assert_array_equal(labels, PROGRESSION[known[:, 0]])
        return PROGRESSION[new[:, 0]]

    for rival in ("linear", "trees", "extra_trees"):
        monkeypatch.setattr(rivals, rival, spy)
    rows = np.arange(len(PROGRESSION))[:, None]
    few, full = compare({"a": (rows, rows), "b": (rows, rows)}, rows, PROGRESSION, 0, seed=0).standings
    assert not any(known & new for known, new in calls)
    assert {len(known) for known, _ in calls} == {few.n_labels, full.n_labels} == {100, 353}
    assert {calls.count(each) for each in calls} == {7}
    assert full.score("embedding").mean == 1 and full.score("guess").mean == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(("rows", "labels", "n_classes"), [(WINE, CULTIVAR, 3), (PATIENTS, PROGRESSION, 0)])
def test_the_linear_model_ignores_scale_width_and_the_other_scored_rows(rows, labels, n_classes):
    def predict(features, new=slice(1, None, 4)):
        return rivals.linear(features[::4], labels[::4], features[new], n_classes)

    plain, close = predict(rows), {"atol": 0.02, "rtol": 1e-3}
    np.testing.assert_allclose(predict(rows * 1e-3 + 5), plain, **close)
    np.testing.assert_allclose(predict(np.tile(rows, 30)), plain, **close)
    np.testing.assert_allclose(predict(rows, slice(1, 2)), plain[:1], rtol=1e-4)


def test_the_penalty_is_strong_on_noise_and_weak_on_signal():
    shuffled = np.random.default_rng(0).permutation(CULTIVAR)
    assert rivals.linear(WINE, shuffled, WINE, 3).max() < 0.6
    assert np.median(rivals.linear(WINE, CULTIVAR, WINE, 3).max(axis=1)) > 0.95


def test_the_linear_model_takes_a_class_of_one_row_and_a_constant_embedding():
    known = [*range(30), 177]
    assert rivals.linear(WINE[known], CULTIVAR[known] // 2, WINE[:5], 2).argmax(axis=1).tolist() == [0] * 5
    assert rivals.linear(np.ones((4, 3)), np.array([0, 1, 1, 1]), np.ones((1, 3)), 2).tolist() == [[0.25, 0.75]]


def test_trees_on_a_wide_table_keep_the_columns_that_matter(monkeypatch):
    monkeypatch.setattr(rivals, "max_tree_inputs", lambda n_classes: 5)
    wide, labels = np.column_stack([np.zeros((len(WINE), 50)), WINE]), (CULTIVAR == 0).astype(int)
    assert (rivals.trees(wide[::2], labels[::2], wide[1::2], 2).argmax(axis=1) == labels[1::2]).mean() > 0.9


def standing(n_labels, scatter=0.01, **means):
    """Every contender's folds scatter equally, and in another order."""
    means = dict.fromkeys(["embedding", "raw_linear", "raw_trees", "raw_extra_trees", "untrained"], 0.6) | means
    noise = np.linspace(-scatter, scatter, 5)
    by_fold = {name: mean + np.roll(noise, n) for n, (name, mean) in enumerate(means.items())}
    return Standing(n_labels, {"guess": np.full(5, 0.5)} | by_fold)


@pytest.mark.parametrize(
    ("means", "use", "clear", "words"),
    [
        ({"embedding": 0.9, "raw_linear": 0.8}, "embedding", True, "with a linear model by 0.100 in accuracy."),
        ({"embedding": 0.9, "untrained": 0.9}, "embedding", True, "does not clearly beat untrained encoders."),
        ({"embedding": 0.985, "raw_trees": 0.973}, "embedding", False, "by 0.012 in accuracy. The labels are too few"),
        ({"embedding": 0.8, "raw_trees": 0.9}, "raw", True, "Use the raw features with boosted trees: given 400"),
        ({"embedding": 0.8, "raw_extra_trees": 0.81}, "raw", False, "Use the raw features with extra trees"),
        ({"embedding": 0.7, "raw_linear": 0.8}, "raw", True, "With only 100 labels, the embedding wins."),
        ({"embedding": 1, "raw_linear": 1, "scatter": 0}, "raw", False, "They do equally well."),
        ({"embedding": 0.62, "scatter": 0.2}, "neither", False, "that of the embedding, but the labels are too few"),
    ],
)
def test_the_verdict_names_the_best_score_and_says_how_sure_that_is(means, use, clear, words):
    verdict = verdict_on(Comparison("accuracy", 1, ["run"], [standing(100, embedding=0.7), standing(400, **means)]))
    assert (verdict.use, verdict.clear) == (use, clear) and words in verdict.sentence
    assert verdict.sentence.startswith("Use the raw features") == (use == "raw")


def test_of_several_runs_the_verdict_names_the_best_and_checks_its_own_control():
    full = standing(400, embedding=0.8, embedding_2=0.9, untrained_2=0.9)
    verdict = verdict_on(Comparison("accuracy", 1, ["first", "second"], [full]))
    assert verdict.best == "embedding_2" and verdict.sentence.startswith("Use the embedding of second:")
    assert "untrained" in verdict.sentence

"""The default recipe of `select`, and what --searcher, --keep and --no-fuse change in it."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.pretraining.methods import METHODS
from raysearch.runs.folder import RunFolder
from raysearch.search.budget import Budget
from raysearch.search.rules import RULES
from raysearch.search.spaces import load_space
from raysearch.tables.columns import ColumnChoices
from raysearch.tune.running import Compute
from raysearch.workflows.select import select
from raysearch.workflows.select_plan import plan_select
from tests.in_process import skip_reports, train_in_process
from tests.samples import tumours


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    train_in_process(monkeypatch)
    skip_reports(monkeypatch)


def run(frame, path, **options):
    plan = plan_select(frame, "table", ColumnChoices(), run=path, **options)
    select(plan, RunFolder(path), Compute(), lambda done: None, mlflow=False)
    return SavedEncoder.load(path)


def embed(encoder, frame):
    return encoder.embed(encoder.preprocessor.transform(frame))


def test_with_few_labels_the_default_beats_raw_features_on_unseen_digits(tmp_path):
    digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
    encoder, labels = run(digits[:1200], tmp_path, max_steps=200), digits["target"].to_numpy()

    def accuracy(rows):
        draws = np.arange(500).reshape(10, 50)
        return np.mean([LogisticRegression().fit(rows[d], labels[d]).score(rows[1200:], labels[1200:]) for d in draws])

    assert (len(encoder.models), encoder.width) == (4, 256)
    assert accuracy(embed(encoder, digits)) > accuracy(encoder.preprocessor.transform(digits)) + 0.03


def test_the_seed_fixes_the_encoder_and_a_rows_embedding_is_its_own(tmp_path):
    frame = tumours(560)
    first, same, other = (
        run(frame, tmp_path / name, max_steps=2, seed=seed) for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    np.testing.assert_array_equal(embed(first, frame)[[7, 555]], embed(same, frame.iloc[[7, 555]]))
    assert not np.allclose(embed(first, frame), embed(other, frame), atol=0.01)


def test_members_are_embedded_with_the_inputs_that_they_were_trained_on(tmp_path):
    encoder, plan = run(tumours(), tmp_path, max_steps=1), plan_select(tumours(), "table", ColumnChoices())
    scaled = encoder.fusion.rank_scaler.scale(torch.from_numpy(plan.sample))
    np.testing.assert_array_equal(scaled, plan.matrix.train)
    assert not np.allclose(plan.sample, plan.matrix.train, atol=0.1)


def test_keep_1_gives_a_single_encoder(tmp_path):
    assert len(run(tumours(), tmp_path, max_steps=2, keep=1).models) == 1


def test_the_defaults_steps_do_not_grow_with_the_table():
    (candidates,) = plan_select(tumours(), "table", ColumnChoices()).expected.values()
    small, large = ([METHODS[each.method].limits(each, n_rows) for each in candidates] for n_rows in (27, 10**7))
    assert small == large and sum(steps for steps, _ in large) <= 15_000


def test_a_budget_picks_from_its_last_round_and_resumes_to_the_same_encoder(tmp_path):
    encoder = run(tumours(), tmp_path, budget=Budget(3600), max_steps=12)
    assert pd.read_parquet(tmp_path / "results.parquet")["steps"].value_counts().to_dict() == {10: 4, 12: 4}
    assert [each.candidate.training_steps for each in encoder.models] == [12] * 4
    journal, again = (
        (tmp_path / "journal.jsonl").read_bytes(),
        run(tumours(), tmp_path, budget=Budget(3600), max_steps=12),
    )
    assert (tmp_path / "journal.jsonl").read_bytes() == journal
    np.testing.assert_array_equal(embed(encoder, tumours()), embed(again, tumours()))


@pytest.mark.parametrize(
    ("options", "message"), [({"keep": 33}, "from 1 to 32"), ({"keep": 2, "fuse": False}, "cannot keep 2")]
)
def test_a_keep_that_cannot_be_met_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        plan_select(tumours(), "table", ColumnChoices(), **options)


@pytest.mark.parametrize("code", [999_999_999, -1e12, 1e300])
def test_one_outlier_leaves_the_rest_of_its_column_distinct(code):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["a", "b"])
    frame.loc[[5, 6], "a"] = code
    plan = plan_select(frame, "table", ColumnChoices())
    assert len(np.unique(plan.matrix.train[:, 0].round(4))) > 100
    assert np.abs(plan.preprocessor.transform(frame)).max() < 10


def test_lost_weights_are_named(tmp_path):
    run(tumours(), tmp_path, max_steps=1)
    next((tmp_path / "weights").iterdir()).write_bytes(b"cut")
    with pytest.raises(InputError, match="missing or damaged"):
        run(tumours(), tmp_path, max_steps=1, keep=4)


SMALL = load_space("default").replace(width=16, depth=1)


@pytest.mark.parametrize("searcher", RULES)
def test_a_searcher_changes_neither_the_space_nor_the_scaling(searcher):
    for fuse, space in [(True, "default"), (False, "paper")]:
        usual, plan = (plan_select(tumours(), "t", ColumnChoices(), searcher=s, fuse=fuse) for s in (None, searcher))
        assert plan.manifest.details["space"] == space and plan.manifest.scope == usual.manifest.scope
        np.testing.assert_array_equal(plan.matrix.train, usual.matrix.train)
        assert np.array_equal(plan.sample, plan.matrix.train) != fuse


@pytest.mark.parametrize("searcher", RULES)
def test_every_searchers_pick_is_fused_unless_that_is_turned_off(searcher, tmp_path):
    fused, alone = (
        run(tumours(), tmp_path / str(fuse), space=SMALL, searcher=searcher, fuse=fuse, max_steps=1)
        for fuse in (True, False)
    )
    assert fused.fusion and len(fused.models) == (4 if searcher == "uniformity" else 1)
    assert alone.input_scaler is None and (len(alone.models), alone.width) == (1, 16)


def test_keep_adds_the_most_uniform_models_to_a_searchers_pick(tmp_path):
    options = {"space": SMALL, "searcher": "exhaustive", "max_steps": 1}
    (pick,), kept = (
        [each.candidate.key for each in run(tumours(), tmp_path / str(keep), keep=keep, **options).models]
        for keep in (None, 3)
    )
    others = pd.read_parquet(tmp_path / "3/results.parquet").set_index("key").drop(pick)
    assert kept == [pick, *others.nlargest(2, "uniformity").index]


def test_fusion_is_another_name_for_the_default_searcher():
    usual, named = (plan_select(tumours(), "t", ColumnChoices(), searcher=name) for name in (None, "fusion"))
    assert named.manifest.settings == usual.manifest.settings


@pytest.mark.parametrize(("fuse", "word"), [(True, "without"), (False, "with")])
def test_a_folder_is_resumed_only_as_it_was_fused(tmp_path, fuse, word):
    options = {"space": SMALL, "searcher": "exhaustive", "max_steps": 1}
    run(tumours(), tmp_path, fuse=fuse, **options)
    with pytest.raises(InputError, match=f"it was made {word} --no-fuse"):
        run(tumours(), tmp_path, fuse=not fuse, **options)

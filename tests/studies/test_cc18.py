from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raysearch.errors import InputError
from raysearch.runs.folder import RunFolder
from raysearch.search.dispatch import Dispatcher
from raysearch.search.spaces import Space, load_space
from raysearch.studies.cc18.plan import PRESETS, plan_cc18
from raysearch.studies.labelled import labelled_table
from raysearch.studies.openml.catalogue import PAPER_TABLES
from raysearch.studies.protocol import Protocol, judged_workload, run_study
from raysearch.tables.splits import split_rows
from raysearch.tune.running import Compute
from raysearch.workflows.estimate import estimate
from tests.in_process import ONE_CPU
from tests.samples import tumours
from tests.tune.test_searchers import SPACE

TABLE = labelled_table("tumours", tumours(), "target")
SMALL = Space("small", SPACE.candidates + load_space("stab").replace(width=32, depth=2).candidates[:2])
BRIEF = Protocol(splits=1, max_steps=3)


def study(table, path):
    folder = RunFolder(path)
    run_study(plan_cc18([table], SMALL, BRIEF), folder, ONE_CPU, lambda done: None, mlflow=False)
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return study(TABLE, tmp_path_factory.mktemp("study"))


def test_a_study_judges_every_model_once_and_reports(finished):
    results = finished.results()
    assert len(results) == len(finished.journal.read_from(0)[0])
    assert set(results["method"]) == {"contrastive", "stab", "control"}
    assert results[["accuracy", "validation_accuracy", "probe_accuracy"]].notna().all(axis=None)
    assert {each.searcher for each in finished.selections()} == {"balance", "optuna", "exhaustive", "stab", "control"}
    (control,) = results[results["method"] == "control"].itertuples()
    assert min(control.default_accuracy, control.extra_trees_accuracy) > 0.8
    assert control.default_steps == 3 * control.default_models
    assert "at most 3 steps" in (finished.path / "report.html").read_text()
    assert not (finished.path / "weights").exists()


def test_permuting_the_labels_changes_no_pick_and_no_score(finished, tmp_path):
    permuted = study(replace(TABLE, labels=np.random.default_rng(0).permutation(TABLE.labels)), tmp_path)
    assert permuted.selections() == finished.selections()
    label_free = ["key", "status", "steps", "uniformity", "alignment", "shared_alignment", "effective_rank"]
    pd.testing.assert_frame_equal(permuted.results()[label_free], finished.results()[label_free], check_exact=True)
    assert permuted.results()["probe_accuracy"].mean() < finished.results()["probe_accuracy"].mean() - 0.2


def test_the_estimate_counts_only_what_is_left(finished, tmp_path):
    plan = plan_cc18([TABLE], SMALL, replace(BRIEF, splits=2))
    fresh, resumed = (estimate(plan, folder, Compute()) for folder in (RunFolder(tmp_path / "new"), finished))
    assert fresh.n_models == 2 * (8 + 8 + 2 + 1) and resumed.n_models == fresh.n_models - len(finished.results())
    assert not (tmp_path / "new").exists()


def test_test_rows_reach_neither_training_nor_preprocessing():
    split = split_rows(200, 0, test_share=0.2)
    changed = TABLE.features.copy()
    changed.loc[split.test, "mean texture"] = 1e6
    before, after = (
        judged_workload(table, 0, max_rows=None, max_steps=1) for table in (TABLE, replace(TABLE, features=changed))
    )
    assert before.matrix.fingerprint() == after.matrix.fingerprint()
    assert not np.array_equal(before.judge.test_rows, after.judge.test_rows)
    parts = before.matrix.train, before.matrix.validation, before.judge.test_rows, before.judge.training_labels
    assert [len(part) for part in parts] == [140, 20, 40, 35]
    assert sorted([*split.train, *split.validation, *split.test]) == list(range(200))


def test_the_default_is_the_papers_whole_protocol():
    plan = plan_cc18([replace(TABLE, name=name) for name in PAPER_TABLES], load_space("paper"), PRESETS["paper"])
    assert plan.n_models == 21 * 10 * (84 + 28 + 10 + 1)
    assert plan.manifest.details["reductions"] == []
    assert {workload.max_steps for workload in plan.workloads.values()} == {None}


def test_one_tables_barrier_does_not_hold_up_another(tmp_path):
    plan = plan_cc18([TABLE, replace(TABLE, name="other")], SMALL, replace(BRIEF, splits=2))
    dispatcher = Dispatcher(plan.searches, RunFolder(tmp_path))
    trials = iter(lambda: dispatcher.next_packs(lambda request: 1, lambda packs, n_queued: False), [])
    at_once = {pack.split for (pack,) in trials}
    assert at_once == set(plan.workloads)


def test_a_space_with_several_networks_is_refused():
    space = Space("wide", SPACE.candidates + SPACE.replace(width=64).candidates)
    with pytest.raises(InputError, match="Give width one value in wide"):
        plan_cc18([TABLE], space, BRIEF)


def test_ft_transformer_is_pretrained_and_fine_tuned_beside_stab_on_the_mlp(tmp_path, monkeypatch):
    monkeypatch.setattr("raysearch.studies.protocol.write_report", lambda folder: None)
    monkeypatch.setattr(
        "raysearch.studies.cc18.plan.load_space", lambda name: Space(name, load_space(name).candidates[:1])
    )
    space = Space("transformer", load_space("ft-transformer").replace(width=8, depth=1).candidates[:1])
    plan, folder = plan_cc18([TABLE], space, BRIEF), RunFolder(tmp_path)
    assert estimate(plan, folder, Compute()).seconds > 0
    run_study(plan, folder, ONE_CPU, lambda done: None, mlflow=False)
    results = folder.results()
    networks = set(zip(results["method"], results["encoder"], results["width"], strict=True))
    assert networks == {("contrastive", "ft-transformer", 8), ("control", "ft-transformer", 8), ("stab", "mlp", 256)}
    assert results["accuracy"].notna().all()


def test_a_method_that_the_study_would_not_train_is_refused():
    with pytest.raises(InputError, match="cc18 cannot use subtab"):
        plan_cc18([TABLE], load_space("stab-table"), BRIEF)


def test_a_large_table_is_still_split_70_10_20():
    assert [len(part) for part in vars(split_rows(70_000, 0, test_share=0.2)).values()] == [49_000, 7_000, 14_000]

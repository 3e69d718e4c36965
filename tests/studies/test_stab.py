import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from raysearch.errors import InputError
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.packs import pretrain
from raysearch.runs.folder import RunFolder
from raysearch.search.spaces import Space, load_space
from raysearch.studies.labelled import labelled_table
from raysearch.studies.openml.catalogue import STAB_TABLES
from raysearch.studies.protocol import Protocol, run_study
from raysearch.studies.stab.plan import PRESETS, plan_stab
from raysearch.tables.splits import split_rows
from raysearch.tune.running import Compute
from tests.in_process import train_in_process
from tests.pretraining.plain import plain_network
from tests.samples import tumours

TABLE = labelled_table("tumours", tumours(), "target")
SMALL = load_space("stab-small").replace(width=16, depth=2)
BRIEF = Protocol(splits=1, max_steps=3)


def study(table, path, *, report):
    with pytest.MonkeyPatch.context() as monkeypatch:
        train_in_process(monkeypatch)
        if not report:
            monkeypatch.setattr("raysearch.studies.protocol.write_report", lambda folder: None)
        run_study(plan_stab([table], SMALL, BRIEF), RunFolder(path), Compute(), lambda done: None, mlflow=False)
    return RunFolder(path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return study(TABLE, tmp_path_factory.mktemp("stab"), report=True)


def test_every_row_of_the_table_is_measured_and_capped_stopping_points_are_one_model(finished):
    summary = json.loads((finished.path / "summary.json").read_bytes())
    rows = ["raw", "control", "vime", "subtab", "contrastive", "stab_dropout", "stab_gaussian", "stab_gaussian_tuned"]
    assert all(summary[f"accuracy/{row}/tumours"] > 70 for row in rows)
    assert finished.results()["method"].value_counts()["stab"] == 2 * 3


def test_permuting_the_labels_changes_no_pick_and_no_score(finished, tmp_path):
    labels = np.random.default_rng(0).permutation(TABLE.labels)
    permuted = study(replace(TABLE, labels=labels), tmp_path, report=False)
    assert permuted.selections() == finished.selections()
    label_free = ["key", "status", "steps", "uniformity", "alignment", "shared_alignment"]
    pd.testing.assert_frame_equal(permuted.results()[label_free], finished.results()[label_free], check_exact=True)
    assert permuted.results()["probe_accuracy"].mean() < finished.results()["probe_accuracy"].mean() - 0.2


def test_the_probe_learns_from_80_percent_and_validates_without_the_validation_labels():
    # Noisy labels, so that which rows a probe learns from shows in its accuracy.
    noise = np.random.default_rng(0).random(500) < 0.3
    table = labelled_table("tumours", tumours(500), "target")
    table = replace(table, labels=table.labels ^ noise)
    workload, split = plan_stab([table], SMALL, BRIEF).workloads["tumours", 0], split_rows(500, 0, test_share=0.2)
    pack = [SMALL.by_method()["vime"][0].replace(width=64, swap_rate=rate, learning_rate=0.1) for rate in (0.1, 0.9)]
    rows = DeviceMatrix.from_matrix(workload.matrix, torch.device("cpu"))
    weights, _ = pretrain(pack, rows, 0, 3)
    inputs = torch.cat([rows.train, rows.validation, torch.tensor(workload.judge.test_rows)])
    labels = table.labels[np.concatenate([split.train, split.validation, split.test])]

    for model, figures in enumerate(workload.judge(pack[0], weights, rows)):
        z = plain_network(weights, "encoder", model, linear_output=False)(inputs).detach().numpy()
        for name, known, end in (("validation_accuracy", 350, 400), ("probe_accuracy", 400, 500)):
            probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=200)).fit(z[:known], labels[:known])
            assert figures[name] == pytest.approx(probe.score(z[known:end], labels[known:end]), abs=0.011)


def test_the_default_is_the_whole_protocol_and_only_income_drops_incomplete_rows():
    plan = plan_stab([replace(TABLE, name=name) for name in STAB_TABLES], load_space("stab-table"), PRESETS["paper"])
    assert plan.n_models == 4 * 10 * (3 + 2 * 10 * 4 + 1)
    assert plan.manifest.details["reductions"] == []
    judges = [plan.workloads[name, 0].judge for name in STAB_TABLES]
    assert [len(each.labels) + len(each.test_labels) for each in judges] == [200 - 23, 200, 200, 200]


@pytest.mark.parametrize(
    ("more", "message"), [({"width": 32}, "Give width one value in mine"), (None, "adds its own control")]
)
def test_a_space_that_cannot_be_compared_is_refused(more, message, tmp_path):
    (tmp_path / "control.yaml").write_text("control: {}")
    others = SMALL.replace(**more) if more else load_space(str(tmp_path / "control.yaml"))
    with pytest.raises(InputError, match=message):
        plan_stab([TABLE], Space("mine", SMALL.candidates + others.candidates), BRIEF)

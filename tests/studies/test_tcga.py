import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from rich.console import Console
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from raysearch.cli.app import app
from raysearch.errors import InputError
from raysearch.prediction.finetuning import Labelled, fine_tune
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.packs import pretrain
from raysearch.runs.folder import RunFolder
from raysearch.search.spaces import load_space
from raysearch.studies.protocol import Protocol
from raysearch.studies.tcga.plan import PRESETS, plan_tcga
from raysearch.studies.tcga.tasks import TaskRows, draw_tasks, read_questions
from tests.in_process import train_in_process

DIGITS = load_digits(as_frame=True).frame[:400]
FRAME = DIGITS.drop(columns="target").assign(kind="d" + DIGITS["target"].astype(str), odd=np.arange(400) // 7 % 2)
SPACE = "contrastive: {augmentations: [MR, JM, GN], pairs: true, corruption_rate: [0.4, random], width: 16, depth: 1}"
SIZES, TASKS = TaskRows(8, 4, 8), ("d0", "d1:odd")


def plan(frame=FRAME, space="tcga", protocol=PRESETS["quick"], **changes):
    options = {"target": "kind", "tasks": TASKS, "sizes": SIZES} | changes
    return plan_tcga(frame, "digits", load_space(space), protocol, **options)


def test_the_command_on_a_csv_with_an_id_column(tmp_path, monkeypatch):
    FRAME.assign(sample=[f"TCGA-{row:04}" for row in range(400)]).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "space.yaml").write_text(SPACE)
    said = Console(record=True, soft_wrap=True)
    train_in_process(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("raysearch.cli.terminal.console", lambda: said)
    monkeypatch.setattr("raysearch.cli.terminal.show_messages", lambda: None)
    command = "tcga t.csv --target Kind --task d0 --task d1:odd --space space.yaml --splits 1 --max-steps 3 --local"

    done = CliRunner().invoke(app, f"{command} --no-mlflow --task-rows 8,4,8", catch_exceptions=False)
    assert done.exit_code == 0 and "the balance rule chose" in said.export_text()
    results = RunFolder(tmp_path / "runs/tcga").results()
    assert len(results) == 6 * 2 + 1
    for measure in ("auroc", "accuracy", "imbalanced_auroc", "imbalanced_accuracy"):
        assert results[measure].tolist() == pytest.approx(results.filter(regex=f"^{measure}_task").mean(axis=1))
    assert json.loads((tmp_path / "runs/tcga/summary.json").read_bytes())["auroc/raw_features"] > 0.5
    page = (tmp_path / "runs/tcga/report.html").read_text()
    assert "The table is not the paper" in page and "d0 against the rest" in page

    with pytest.raises(InputError, match="its --task-rows is 8,4,8, not 8,8,8"):
        CliRunner().invoke(app, f"{command} --task-rows 8,8,8", catch_exceptions=False)


def test_neither_task_rows_nor_answers_reach_pretraining_or_preprocessing():
    task_rows, _ = draw_tasks(read_questions(FRAME, "kind", TASKS, "digits")[0], SIZES, 0)
    changed = FRAME.copy()
    changed.loc[task_rows, "pixel_3_3"] = 1e6
    before, after = (plan(frame).workloads["digits", 0] for frame in (FRAME, changed))
    assert before.matrix.fingerprint() == after.matrix.fingerprint()
    assert not np.array_equal(before.judge.task_rows, after.judge.task_rows)
    assert len(before.matrix.train) + len(before.matrix.validation) + len(task_rows) == len(FRAME)
    assert before.matrix.train.shape[1] == (DIGITS.drop(columns="target").nunique() > 1).sum()


def test_a_tasks_metrics_are_those_of_its_own_fine_tuned_model_on_its_test_rows():
    workload = plan(sizes=TaskRows(8, 4, 16)).workloads["digits", 0]
    rows, pack = (
        DeviceMatrix.from_matrix(workload.matrix, torch.device("cpu")),
        load_space("tcga").replace(width=16).candidates[:2],
    )
    encoders, _ = pretrain(pack, rows, 0, 2)
    judge = replace(workload.judge, max_steps=2)
    task = next(each for each in judge.tasks if (each.number, each.balanced) == (2, False))
    train, validation, test = (Labelled(torch.tensor(judge.task_rows[x]), torch.tensor(y)) for x, y in task.parts)
    objective, tuned, _ = fine_tune(pack[0], encoders, train, validation, n_classes=2, seed=0, max_steps=2)
    for figures, logits in zip(judge(pack[0], encoders, rows), objective.logits(tuned, test.rows), strict=True):
        assert figures["imbalanced_auroc_task2"] == pytest.approx(roc_auc_score(test.labels, logits.diff()[:, 0]))
        assert figures["imbalanced_accuracy_task2"] == (logits.argmax(1) == test.labels).double().mean()


def test_the_default_is_the_papers_grid_and_the_rule_sees_fixed_rates_only():
    whole = plan(protocol=PRESETS["paper"], tasks=())
    assert whole.n_models == 5 * (21 * 5 + 1) and len(whole.manifest.details["tasks"]) == 5
    assert whole.searches[0].rule.n_candidates == 24 + 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"space": "stab"}, "Remove `stab:` from the space stab"),
        ({"tasks": [f"d{digit}" for digit in range(10)], "sizes": TaskRows(32, 12, 32)}, "pretraining needs 30"),
    ],
)
def test_what_cannot_run_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        plan(protocol=Protocol(1), **changes)


def test_numeric_clinical_columns_are_named(caplog):
    rng = np.random.default_rng(0)
    genes = pd.DataFrame(rng.normal(8, 2, (400, 120)), columns=[f"C{number}orf1" for number in range(120)])
    clinical = {
        "OS.time": rng.normal(8, 2, 400),
        "Gleason": rng.normal(8, 2, 400),
        "ECOG": rng.integers(0, 5, 400),
        "PSA": np.where(rng.random(400) < 0.3, np.nan, rng.normal(8, 2, 400)),
        "LDH": rng.normal(200, 30, 400),
    }
    frame = genes.assign(**clinical, age=rng.integers(30, 80, 400), kind=FRAME["kind"], odd=FRAME["odd"])
    plan(frame, ignore=["age"])
    assert "like genes: 'OS.time', 'Gleason', 'ECOG', 'PSA', 'LDH'. " in caplog.text

"""The program as a user runs it, in a process of its own."""

import io
import json
import os
import shlex
import subprocess
import sys

import pandas as pd
import pytest
from mlflow import MlflowClient
from rich.console import Console
from typer.testing import CliRunner

from raysearch.cli.app import app
from raysearch.cli.terminal import progress_line
from tests.in_process import skip_reports, train_in_process
from tests.samples import tumours

SPACE = "contrastive:\n  augmentations: [MR, JM, GN]\n  corruption_rate: [0.2, 0.6]\n  width: 32\n  depth: 2\n"


def raysearch(folder, command, program=("-m", "raysearch")):
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    arguments = [sys.executable, *program, *command.split()]
    return subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True, timeout=400)


def test_select_then_embed_then_mlflow(tmp_path):
    frame = tumours().rename(columns={"target": "outcome"})
    frame.insert(0, "patient", [f"{row:04}" for row in range(len(frame))])
    frame.to_csv(tmp_path / "table.csv", index=False)
    frame.drop(columns="outcome").iloc[::-1, ::-1].to_parquet(tmp_path / "reversed.parquet")

    done = raysearch(tmp_path, "select table.csv --id patient --ignore outcome -o run --max-steps 5 --local")
    assert (done.returncode, done.stderr) == (0, "")
    results = pd.read_parquet(tmp_path / "run/results.parquet")
    running, searching, *rest = done.stdout.splitlines()
    assert "space 'default'" in searching and running.startswith("Running on this machine")
    assert "4 of 4 models done" in done.stdout and "Fused 4 encoders with the table's columns." in rest
    assert all(f"  {label}" in rest for label in results["label"])
    assert len(done.stdout.splitlines()) < 25 and (tmp_path / "run/ray.log").exists()
    assert json.loads((tmp_path / "run/selection.json").read_text())["searches"][0]["searcher"] == "uniformity"

    assert raysearch(tmp_path, "embed run reversed.parquet -o z.parquet").returncode == 0
    embedding = pd.read_parquet(tmp_path / "z.parquet")
    assert list(embedding) == ["patient", *(f"z{unit}" for unit in range(256))]
    assert embedding["patient"].tolist() == frame["patient"][::-1].tolist()
    assert len(embedding.drop(columns="patient").dropna().drop_duplicates()) == len(frame)

    client = MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    assert len(runs) == 5
    assert sorted(run.data.metrics["uniformity"] for run in children) == pytest.approx(
        sorted(results["uniformity"]), rel=1e-5
    )


def test_no_fuse_gives_the_papers_network_and_any_other_model_can_embed(tmp_path, monkeypatch):
    train_in_process(monkeypatch)
    skip_reports(monkeypatch)
    said = Console(file=io.StringIO(), record=True, markup=False, soft_wrap=True)
    monkeypatch.setattr("raysearch.cli.terminal.console", lambda: said)
    monkeypatch.setattr("raysearch.cli.terminal.show_messages", lambda: None)
    monkeypatch.chdir(tmp_path)
    tumours().to_csv("table.csv", index=False)
    (tmp_path / "space.yaml").write_text(SPACE)

    def succeeds(command):
        done = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return said.export_text()

    output = succeeds("select table.csv -o run --space space.yaml --no-fuse --local --no-mlflow")
    results = pd.read_parquet("run/results.parquet")
    (pick,) = results.query("corruption_rate == '0.2|0.6'")["label"]
    assert all(part in output for part in ("Picked 1 of 7 models", f"  {pick}\n", "leads uniformity"))
    assert "Fused" not in output and results["steps"].nunique() > 1
    assert json.loads((tmp_path / "run/selection.json").read_text())["searches"][0]["searcher"] == "balance"

    embeddings = []
    for option in ("", f"--candidate '{pick}'", "--candidate 'MR 0.2'"):
        succeeds(f"embed run table.csv -o z.parquet {option}")
        embeddings.append(pd.read_parquet("z.parquet"))
    picked, named, other = embeddings
    assert picked.shape == other.shape == (200, 32) and picked.equals(named) and not picked.equals(other)


def test_a_dry_run_of_a_long_study_names_the_quick_preset_and_writes_nothing(tmp_path):
    tumours(500).to_parquet(tmp_path / "sick.parquet")
    (tmp_path / "space.yaml").write_text(SPACE)
    # What is long must not depend on this machine's speed.
    program = "-c", "from raysearch.cli import app, studies; studies.LONG_RUN_SECONDS = 0; app.main()"
    done = raysearch(
        tmp_path, "cc18 --datasets sick --data-dir . --space space.yaml --splits 3 --dry-run --local", program
    )
    assert done.returncode == 0
    assert f"Up to {3 * (8 + 8 + 10 + 1):,} models" in done.stdout and "--preset quick" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sick.parquet", "space.yaml"]


def test_bad_input_gets_one_message_and_status_2(tmp_path):
    (tmp_path / "space.yaml").write_text(SPACE.replace("0.6", "6"))
    done = raysearch(tmp_path, "select table.csv --space space.yaml --local")
    assert done.returncode == 2 and not (tmp_path / "runs").exists()
    assert (
        done.stderr
        == "error: space.yaml: contrastive.corruption_rate: Input should be less than or equal to 1 (got 6)\n"
    )


def test_help_imports_no_heavy_library():
    script = "import sys, raysearch.cli.app; print({'torch', 'pandas', 'ray', 'mlflow'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_time_left_ignores_models_from_an_earlier_run():
    assert progress_line(50, 100, done_at_start=40, seconds=60) == "50 of 100 models done, about 5 min left"
    assert progress_line(40, 100, done_at_start=40, seconds=60) == "40 of 100 models done"

"""Runs that use extensions, and their folders where the extensions are unknown."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from typer.testing import CliRunner

from raysearch import TabularEncoder
from raysearch.cli.app import app
from raysearch.cluster import transfer
from raysearch.cluster.destination import Destination
from raysearch.errors import InputError
from raysearch.runs.folder import RunFolder
from raysearch.tracking.models import model_entry
from tests.in_process import skip_reports, train_in_process
from tests.predicting import quick_comparisons
from tests.samples import tumours

SMALL = {"width": 16, "depth": 1, "precision": "float32", "training_steps": 5}
SPACE = {
    "scores": "spread",
    "contrastive": {"augmentations": "nudge", "corruption_rate": 0.5, **SMALL},
    "rebuild": {"penalty": 0.01, **SMALL},
}
TABLE = tumours(120)


@pytest.fixture(autouse=True)
def without_ray(monkeypatch):
    train_in_process(monkeypatch)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.setattr("raysearch.cli.terminal.console", Console)
    monkeypatch.setattr("raysearch.cli.terminal.show_messages", lambda: None)
    monkeypatch.chdir(tmp_path)
    TABLE.to_parquet("table.parquet")

    def run(line, *more):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == 0, result.output

    return run


def fit(run, space=SPACE, **options):
    return TabularEncoder(space=space, ignore="target", run=run, **options).fit(TABLE)


def test_a_run_embeds_evaluates_and_reports_without_its_extensions(own, command, tmp_path, monkeypatch):
    quick_comparisons(monkeypatch)
    own.forget()
    select = "select table.parquet -o run --ignore target --local --no-mlflow --searcher widest --extensions"
    command(select, own.path.parent, "--space", json.dumps(SPACE))
    expected, folder = TabularEncoder.load("run").transform(TABLE), RunFolder(tmp_path / "run")
    results = folder.results()
    assert results["label"].tolist() == ["nudge 0.5", "Rebuild 0.01"] and results["spread"].gt(0).all()
    assert [each.key for each in folder.selections()[0].picks] == results.nlargest(2, "spread")["key"].tolist()

    own.forget()
    np.testing.assert_array_equal(TabularEncoder.load("run").save("copy").load("copy").transform(TABLE), expected)
    pd.testing.assert_frame_equal(folder.results(), results)
    for record in folder.journal.latest().values():
        logged = model_entry(record, "", 0, (), in_study=False).metrics
        assert logged["spread"] == pytest.approx(record.outcome.scores["spread"], rel=1e-4)
    command("evaluate run table.parquet --target target --no-mlflow")
    page = (folder.path / "report.html").read_text()
    assert "Rebuild 0.01" in page and "Spread" in page


def test_a_study_compares_an_own_augmentation_on_a_table_of_any_name(own, command, tmp_path):
    (tmp_path / "data").mkdir()
    TABLE.to_parquet("data/Ward 7.parquet")
    contrastive = {"augmentations": ["nudge", "MR"], "pairs": True, "corruption_rate": 0.5, **SMALL}
    (tmp_path / "space.yaml").write_text(json.dumps({"contrastive": contrastive, "scores": "spread"}))
    command("cc18 -o run --data-dir data --space space.yaml --splits 1 --max-steps 2 --local --no-mlflow")
    own.forget()
    (tmp_path / "run" / "report.html").unlink()
    command("report run --no-mlflow")
    page = (tmp_path / "run" / "report.html").read_text()
    assert "Ward 7" in page and "nudge" in page
    assert list(RunFolder(tmp_path / "run").manifest().extensions) == ["augmentation 'nudge'", "score 'spread'"]


def test_a_network_of_its_own_embeds_only_with_its_method(own, tmp_path, monkeypatch):
    skip_reports(monkeypatch)
    expected = fit(tmp_path / "run", {"squash": SMALL}).transform(TABLE)
    own.forget()
    with pytest.raises(InputError, match=r"only the method 'squash' can build.*--extensions"):
        TabularEncoder.load(tmp_path / "run").transform(TABLE)
    own.load()
    np.testing.assert_array_equal(TabularEncoder.load(tmp_path / "run").transform(TABLE), expected)


def test_a_run_resumes_with_another_rule_but_not_with_other_training_code(own, tmp_path, monkeypatch):
    skip_reports(monkeypatch)
    run = tmp_path / "run"
    first = fit(run, searcher="widest")
    journal = (run / "journal.jsonl").read_bytes()

    module = own.load("-scores[candidate]", "scores[candidate]")
    assert [each.key for each in fit(run, searcher=module.widest).pick_] == [each.key for each in first.pick_[::-1]]
    own.load("SIZE = 0.5", "SIZE = 0.1")
    with pytest.raises(InputError, match="the code of the augmentation 'nudge' has changed"):
        fit(run, searcher="widest")
    assert (run / "journal.jsonl").read_bytes() == journal


def test_a_pickled_encoder_holds_names_in_place_of_code(own):
    module = own.load()
    encoder = fit(None, {module.Rebuild: SMALL, "scores": module.spread}, searcher=module.widest)
    pickled = pickle.dumps(encoder)
    own.forget()
    loaded = pickle.loads(pickled)
    assert b"own_extensions" not in pickled
    assert (loaded.searcher, loaded.space) == ("widest", {"rebuild": SMALL, "scores": "spread"})
    np.testing.assert_array_equal(loaded.transform(TABLE), encoder.transform(TABLE))


def test_only_optuna_takes_a_range(tmp_path, monkeypatch):
    skip_reports(monkeypatch)
    space = {"contrastive": {"augmentations": "MR", "corruption_rate": {"uniform": [0.2, 0.3]}, **SMALL}}
    with pytest.raises(InputError, match="only the optuna searcher"):
        fit(None, space)
    encoder = fit(tmp_path / "run", space, searcher="optuna")
    rates = encoder.results_["corruption_rate"].astype(float)
    assert len(rates) > 10 and rates.between(0.2, 0.3).all()
    assert TabularEncoder.load(tmp_path / "run").space == space


def test_the_head_gets_the_extensions_and_runs_the_command_with_its_own_copy(own, command, monkeypatch):
    skip_reports(monkeypatch)
    sent = []
    with pytest.MonkeyPatch.context() as laptop:
        head = Destination("On a head.", cluster_file=Path("cluster.yaml"))
        laptop.setattr("raysearch.cluster.destination.find_destination", lambda **given: head)
        laptop.setattr("raysearch.cluster.head.Head", lambda file: None)
        laptop.setattr("raysearch.cluster.remote_run.run_on_head", lambda head, command: sent.append(command) or 0)
        select = "select table.parquet -o run --ignore target --no-mlflow --searcher widest --extensions"
        command(select, own.path.parent, "--space", json.dumps(SPACE))

    for place, file in transfer.input_files(sent[0].inputs).items():
        Path(place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, place)
    there = {name: transfer.place_of(name, path) for name, path in sent[0].inputs.items()}
    shutil.rmtree(own.path.parent)
    own.forget()
    _, _, name, *arguments = sent[0].arguments(there)
    command(f"{name} --local", *arguments)
    assert "The rule widest picked" in Path("run/selection.json").read_text()

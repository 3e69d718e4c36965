"""`suggest`, `train` and `predict` on files."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.pyfunc import load_model
from sklearn.datasets import load_diabetes, load_digits

from raysearch.cli import prediction as commands
from raysearch.cli.demo import label_and_predict
from raysearch.errors import InputError
from raysearch.runs.folder import RunFolder
from raysearch.tracking import sync
from raysearch.workflows.evaluate import evaluate
from raysearch.workflows.predict import predict
from raysearch.workflows.suggest import suggest
from raysearch.workflows.train import train
from tests.predicting import fused_run, small_forests
from tests.samples import tumours
from tests.selected import selected

FRAME = tumours(300).assign(patient=[f"{row:04}" for row in range(300)])
FRAME["size"] = FRAME["size"].replace({"s": "-", "xl": "=big"})
TRUTH = FRAME.pop("target").map({0: "Malignant", 1: "Benign"})


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    small_forests(monkeypatch)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    fused_run(path := tmp_path_factory.mktemp("run"), FRAME, ids=("patient",))
    return path


@pytest.fixture
def table(tmp_path):
    FRAME.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.fixture(scope="module")
def model(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    FRAME.assign(outcome=TRUTH[:60]).to_csv(folder / "table.csv", index=False)
    with pytest.MonkeyPatch.context() as monkeypatch:
        small_forests(monkeypatch)
        train(run, folder / "table.csv", "outcome", folder / "model")
    return folder / "model"


def fill_in(sheet):
    """As a spreadsheet does: rows are sorted, numbers rounded, and the file is saved in its own dialect."""
    cells = pd.read_csv(sheet).sort_values("mean area").round(3)
    cells.assign(outcome=TRUTH[cells["row"]].to_numpy()).to_csv(sheet, index=False, sep=";", decimal=",")
    return cells["row"].tolist()


def test_rounds_of_suggestions_lead_to_predictions(run, table, tmp_path):
    first, second, output = tmp_path / "1.csv", tmp_path / "2.csv", tmp_path / "predictions.parquet"
    assert not suggest(run, table, first, 24, target="outcome").by_doubt
    sheet = pd.read_csv(first, dtype={"patient": str})
    assert list(sheet) == ["row", *FRAME, "outcome"] and sheet["outcome"].isna().all()
    assert sheet["patient"].tolist() == FRAME["patient"][sheet["row"]].tolist() and "'=big" in set(sheet["size"])
    labelled = fill_in(first)
    found = suggest(run, table, second, 16, target="outcome", labels=[first])
    assert found.by_doubt and found.n_labelled == 24
    labelled += fill_in(second)
    assert len(set(labelled)) == 40

    predictor, _ = train(run, table, "outcome", tmp_path / "model", labels=[first, second])
    assert predictor.ensemble.n_labels == 40 and predict(tmp_path / "model", table, output) == 300
    predicted = pd.read_parquet(output)
    assert list(predicted) == ["patient", "prediction", "probability_Benign", "probability_Malignant"]
    assert predicted["patient"].tolist() == FRAME["patient"].tolist()
    assert (predicted["prediction"] == TRUTH).drop(labelled).mean() > 0.9
    assert ((predicted["probability_Benign"] > 0.5) == (predicted["prediction"] == "Benign")).all()


def test_evaluate_takes_the_filled_in_files_too(run, table, tmp_path, monkeypatch):
    monkeypatch.setattr("raysearch.prediction.comparison.MAX_REPEATS", 1)
    suggest(run, table, sheet := tmp_path / "sheet.csv", 24, target="outcome")
    fill_in(sheet)
    found = evaluate(run, table, "outcome", labels=[sheet])
    assert (found.n_scored, found.target.classes) == (24, ("Benign", "Malignant"))
    assert "no fair sample" in found.notes[0] and found.comparison.standings[-1].score("embedding").mean > 0.8


def test_ten_filled_in_rows_go_straight_to_train_without_their_apostrophes(run, table, tmp_path):
    suggest(run, table, sheet := tmp_path / "sheet.csv", 10)
    fill_in(sheet)
    predictor, notes = train(run, sheet, "outcome", tmp_path / "model")
    assert not any("does not know" in note for note in notes)
    assert (predictor.columns(predictor.scores(FRAME))["prediction"] == TRUTH).mean() > 0.75


@pytest.mark.parametrize("labels", [TRUTH[:290], TRUTH[:290].str[:0] + "Benign", "kind " + FRAME["patient"][:290]])
def test_a_labelled_row_is_never_suggested(run, tmp_path, labels):
    FRAME.assign(outcome=labels).to_parquet(tmp_path / "table.parquet")
    found = suggest(run, tmp_path / "table.parquet", tmp_path / "next.csv", 40, target="Outcome")
    assert sorted(found.rows) == list(range(290, 300)) and "Only 10 rows" in found.notes[0]


def test_suggest_replaces_its_own_file_only_until_it_is_filled_in(run, table, tmp_path):
    for _ in range(2):
        suggest(run, table, sheet := tmp_path / "sheet.csv", 5, target="outcome")
    fill_in(sheet)
    with pytest.raises(InputError, match="--force"):
        suggest(run, table, sheet, 5, target="outcome")
    with pytest.raises(InputError, match="would change the input"):
        suggest(run, table, sheet, 5, target="outcome", labels=[sheet], force=True)


def test_labels_for_a_table_that_has_changed_are_refused(run, table, tmp_path):
    suggest(run, table, sheet := tmp_path / "sheet.csv", 20, target="outcome")
    fill_in(sheet)
    for changed, cause in ((FRAME[::-1], "differ from those of"), (FRAME[:50], "are 0 to 49")):
        changed.to_csv(table, index=False)
        with pytest.raises(InputError, match=cause):
            train(run, table, "outcome", tmp_path / "model", labels=[sheet])


@pytest.mark.parametrize(
    ("first", "second", "classes", "n_labels"),
    [
        (["NA", "APAC"], ["EU", "APAC"], ("APAC", "EU", "NA"), 12),
        (["YES", "NO"], ["NA", "NO"], ("NO", "YES"), 9),
        (["red", "blue"], ["", ""], ("blue", "red"), 6),
    ],
)
def test_na_means_the_same_in_every_file_of_labels(run, table, tmp_path, first, second, classes, n_labels):
    sheets = [tmp_path / "1.csv", tmp_path / "2.csv"]
    pd.DataFrame({"row": range(6), "outcome": first * 3}).to_csv(sheets[0], index=False)
    pd.DataFrame({"row": range(6, 12), "outcome": second * 3}).to_csv(sheets[1], index=False)
    predictor, _ = train(run, table, "outcome", tmp_path / "model", labels=sheets)
    assert (predictor.classes, predictor.ensemble.n_labels) == (classes, n_labels)


def test_a_row_that_one_file_labels_in_two_ways_is_refused(run, table, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("row,outcome\n3,yes\n3,Yes\n7,yes\n7,no\n")
    with pytest.raises(InputError, match="row 7 more than once"):
        suggest(run, table, tmp_path / "next.csv", 5, target="outcome", labels=[sheet])


def test_a_table_with_its_own_row_column_keeps_it(run, tmp_path):
    FRAME.assign(Row="A").to_csv(table := tmp_path / "table.csv", index=False)
    rows = suggest(run, table, sheet := tmp_path / "sheet.csv", 8).rows
    cells = pd.read_csv(sheet)
    assert cells["table_row"].tolist() == rows.tolist() and set(cells["Row"]) == {"A"}
    with pytest.raises(InputError, match="numbers the rows"):
        suggest(run, table, tmp_path / "other.csv", 8, target="table_row")
    cells[["table_row"]].assign(outcome=TRUTH[rows].to_numpy()).to_csv(sheet, index=False)
    assert train(run, table, "outcome", tmp_path / "model", labels=[sheet])[0].ensemble.n_labels == 8


@pytest.mark.parametrize(
    ("target", "labels", "cause"),
    [
        ("outcome", TRUTH[:4], "at least 5|only one value"),
        ("outcome", TRUTH[:0], "is empty"),
        ("outcom", TRUTH, "Did you mean 'outcome'"),
        ("size", TRUTH, "contains the answer"),
        ("patient", TRUTH, "looks like an identifier"),
    ],
)
def test_train_names_what_is_wrong_with_the_target_and_writes_nothing(run, tmp_path, target, labels, cause):
    FRAME.assign(outcome=labels).to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match=cause):
        train(run, tmp_path / "table.csv", target, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_regression_on_an_encoder_without_fusion(tmp_path):
    frame = load_diabetes(as_frame=True).frame
    selected(tmp_path / "run", frame)
    frame.assign(target=frame["target"][:150]).to_csv(table := tmp_path / "table.csv", index=False)
    assert suggest(tmp_path / "run", table, tmp_path / "next.csv", 5, target="target").rows.min() >= 150
    expected = train(tmp_path / "run", table, "target", tmp_path / "model")[0].ensemble.expectation
    predict(tmp_path / "model", table, tmp_path / "out.csv")
    ((name, predicted),) = pd.read_csv(tmp_path / "out.csv")[150:].items()
    r2 = 1 - np.square(predicted - frame["target"][150:]).mean() / frame["target"].var()
    assert name == "prediction" and expected.metric == "r2" and 0.4 < r2 < 0.6


def test_train_replaces_only_a_model_and_leaves_other_files_in_it(run, model, tmp_path):
    table = model.parent / "table.csv"
    for taken in (run, run / "encoder", table):
        with pytest.raises(InputError, match="is not a model"):
            train(run, table, "outcome", taken)
    (shutil.copytree(model, tmp_path / "model") / "notes.txt").write_text("mine")
    train(run, table, "outcome", tmp_path / "model", seed=1)
    assert (tmp_path / "model/notes.txt").read_text() == "mine"
    assert (tmp_path / "model/model.json").read_bytes() != (model / "model.json").read_bytes()
    assert {file.suffix for file in model.rglob("*.*")} == {".json", ".safetensors"}


def test_predictions_do_not_depend_on_batches_column_order_or_format(model, table, tmp_path, monkeypatch):
    predict(model, table, tmp_path / "whole.parquet")
    FRAME.iloc[:, ::-1].to_parquet(tmp_path / "other.parquet")
    FRAME[:0].to_parquet(tmp_path / "empty.parquet")
    monkeypatch.setattr("raysearch.tables.preprocessing.STEP_VALUES", 10_000)
    for _ in range(2):
        predict(model, tmp_path / "other.parquet", tmp_path / "steps.parquet")
    pd.testing.assert_frame_equal(*(pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("whole", "steps")))
    assert predict(model, tmp_path / "empty.parquet", tmp_path / "none.csv") == 0
    with pytest.raises(InputError, match="--force"):
        predict(model, table, tmp_path / "other.parquet")


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("model.json", lambda text: json.dumps(json.loads(text) | {"format": 99}).encode(), "format 99.*Upgrade"),
        ("model.json", lambda text: text[:50], "model.json is missing or damaged"),
        ("model.json", lambda text: text.replace(b'"kind": "', b'"kind": "x'), "model.json is missing or damaged"),
        ("model.safetensors", lambda content: content[:-1], "model.safetensors is missing or damaged"),
        ("encoder/encoder.json", lambda text: text.replace(b"mean radius", b"radius"), "encoder.json is missing or"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model, table, tmp_path, file, change, cause):
    copy = shutil.copytree(model, tmp_path / "model")
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    with pytest.raises(InputError, match=cause):
        predict(copy, table, tmp_path / "out.csv")


def test_a_run_is_not_a_model(run, table, tmp_path):
    with pytest.raises(InputError, match="holds an encoder: `train` makes a model"):
        predict(run, table, tmp_path / "out.csv")


def test_the_command_says_what_to_expect_and_logs_a_model_that_predicts_the_same(run, model, tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr("raysearch.cli.terminal.say", said.append)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path / 'mlflow.db'}")
    sync(RunFolder(shutil.copytree(run, tmp_path / "run")))
    commands.train(tmp_path / "run", model.parent / "table.csv", "outcome", tmp_path / "model")
    assert all(
        words in said[0] for words in ("'Benign', 'Malignant'", "from 60 labels", "Expected accuracy", "no fair sample")
    )
    client = MlflowClient(uri)
    (step,) = client.search_runs([each.experiment_id for each in client.search_experiments()], "tags.level = 'step'")
    expected = json.loads((model / "model.json").read_text())["expected"]["score"]
    assert step.data.metrics["expected_accuracy"] == pytest.approx(expected)  # logged to six digits
    (logged,) = step.outputs.model_outputs
    served = load_model(client.get_logged_model(logged.model_id).artifact_location).predict(FRAME)
    predict(model, model.parent / "table.csv", tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(served, pd.read_parquet(tmp_path / "out.parquet").drop(columns="patient"))


def test_the_demo_ends_in_predictions_from_100_suggested_labels(tmp_path, monkeypatch):
    said, digits = [], load_digits(as_frame=True).frame[:400]
    monkeypatch.setattr("raysearch.cli.terminal.say", said.append)
    fused_run(tmp_path, digits)
    (tmp_path / "round1.csv").write_text("from an earlier demo")
    label_and_predict(tmp_path, digits, no_mlflow=True)
    assert "From 100 labels" in said[-1] and "of the other 300 rows" in said[-1]
    assert (pd.read_csv(tmp_path / "predictions.csv")["prediction"] == digits["target"]).mean() > 0.95

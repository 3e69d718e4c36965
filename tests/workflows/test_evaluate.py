import json

import pytest
from sklearn.datasets import load_diabetes

from raysearch.cli.evaluate import evaluate as command
from raysearch.errors import InputError
from raysearch.workflows.evaluate import evaluate
from tests.samples import tumours
from tests.selected import selected

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def one_draw_of_folds(monkeypatch):
    monkeypatch.setattr("raysearch.prediction.comparison.MAX_REPEATS", 1)


def test_classes_as_json_with_the_rows_that_pretraining_saw(tmp_path, capfd):
    frame = tumours(100)
    selected(tmp_path / "run", frame[:70])
    frame["Diagnosis"] = frame.pop("target").map({0: "malignant", 1: "benign"}).mask(frame.index < 10)
    frame.iloc[:, ::-1].to_csv(tmp_path / "labelled.csv", index=False)
    command([tmp_path / "run"], tmp_path / "labelled.csv", "diagnosis", as_json=True)
    found = json.loads(capfd.readouterr().out)
    assert (found["target"], found["task"], found["metric"]) == ("Diagnosis", "classification", "accuracy")
    assert found["rows"] == {"table": 100, "empty_label": 10, "scored": 90, "seen_in_pretraining": 60}
    (result,) = found["results"]
    means = {name: score["mean"] for name, score in result["scores"].items()}
    assert means.pop("guess") < 0.7 and min(means.values()) > 0.8
    assert result["embedding_lead"]["raw_trees"]["mean"] == pytest.approx(means["embedding"] - means["raw_trees"])
    assert found["best"] == max(means.keys() - {"untrained"}, key=lambda name: (means[name], name != "embedding"))
    assert "raw_extra_trees" in means and found["use"] == ("embedding" if found["best"] == "embedding" else "raw")


def test_several_runs_share_one_table_and_none_may_have_read_the_target(tmp_path, capfd):
    frame = tumours(40)
    for name, ignored in (("all", ()), ("fewer", ("size",))):
        selected(tmp_path / name, frame, ignore=ignored)
    frame.to_csv(table := tmp_path / "table.csv", index=False)
    command([tmp_path / "all", tmp_path / "fewer"], table, "target")
    text = capfd.readouterr().out
    for name in ("all", "fewer"):
        assert f"embedding of {tmp_path / name} + linear" in text and f"{name} minus the best raw" in text
    assert "reads other columns" in text and text.count("raw features + extra trees") == 1
    with pytest.raises(InputError, match="trained on column 'size'"):
        evaluate(tmp_path / "fewer", table, "size", other_runs=[tmp_path / "all"])


def test_a_sampled_regression_as_text_ends_in_the_verdict(tmp_path, capfd):
    frame = load_diabetes(as_frame=True).frame
    selected(tmp_path / "run", frame[:100])
    frame[100:].assign(target=frame["bmi"] * 3).to_parquet(tmp_path / "new.parquet")
    command([tmp_path / "run"], tmp_path / "new.parquet", "target", max_rows=60)
    lines = capfd.readouterr().out.splitlines()
    assert lines[0].startswith("Predicting 'target' (regression) in 60 rows")
    assert "a sample of 60 of the 342 labelled rows" in lines[1] and "saw none" in lines[2]
    assert any(line.startswith("raw features + linear model") and "1.000" in line for line in lines)
    assert lines[-1].startswith("Use the raw features with a linear model")


def test_a_lopsided_target_is_scored_by_roc_auc(tmp_path):
    frame = tumours(60)
    selected(tmp_path / "run", frame)
    frame.assign(large=frame["mean area"].rank() > 52).to_parquet(tmp_path / "table.parquet")
    comparison = evaluate(tmp_path / "run", tmp_path / "table.parquet", "large").comparison
    (standing,) = comparison.standings
    assert comparison.metric == "roc_auc"
    assert standing.score("guess").mean == 0.5 and standing.score("raw_linear").mean > 0.9


@pytest.mark.parametrize(
    ("target", "change", "cause"),
    [
        ("SIZE", lambda frame: frame, "trained on column 'size'.*--ignore 'size'"),
        ("Size", lambda frame: frame.rename(columns={"size": "Size"}), "trained on column 'Size'"),
        ("targe", lambda frame: frame, "no column 'targe', which --target names. Did you mean 'target'"),
        ("target", lambda frame: frame.drop(columns="size"), "no column 'size', which the encoder was trained on"),
        (
            "target",
            lambda frame: frame.assign(
                target=frame["target"].mask(frame.index < 50),
                **{"mean area": frame["mean area"].astype("str").mask(frame.index == 179, "big")},
            ),
            "row 180 of column 'mean area'",
        ),
    ],
)
def test_refusals_name_the_cause(tmp_path, target, change, cause):
    selected(tmp_path / "run", tumours())
    change(tumours()).to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match=cause):
        evaluate(tmp_path / "run", tmp_path / "table.csv", target)

import numpy as np
import pandas as pd
import pytest
import torch

from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError, RaysearchError
from raysearch.pretraining.methods.stab import StabCandidate
from raysearch.pretraining.scores import uniformity
from raysearch.runs.fingerprints import count_seen
from raysearch.runs.folder import RunFolder
from raysearch.search.spaces import load_space
from raysearch.tables.columns import ColumnChoices
from raysearch.tables.splits import split_rows
from raysearch.workflows.select import select
from raysearch.workflows.select_plan import plan_select
from tests.in_process import ONE_CPU
from tests.samples import tumours
from tests.tune.test_searchers import SPACE


def plan(frame, space=SPACE, ignore=(), **options):
    return plan_select(
        frame, "tumours", ColumnChoices(ignore=ignore), space, max_steps=4, **{"searcher": "balance"} | options
    )


def run(frame, path, space=SPACE, **options):
    return select(plan(frame, space, **options), RunFolder(path), ONE_CPU, lambda done: None, mlflow=False)


def test_changing_an_ignored_column_changes_nothing(tmp_path):
    frame = tumours().rename(columns={"target": "outcome"})
    changed = frame.assign(outcome=frame["outcome"][::-1].to_numpy())
    assert plan(frame).manifest.tables != plan(changed).manifest.tables
    first, second = tmp_path / "first", tmp_path / "second"
    run(frame, first, ignore=("outcome",))
    run(changed, second, ignore=("outcome",))
    for name in ("encoder/encoder.json", "encoder/weights.safetensors", "selection.json", "table.json", "rows.npy"):
        assert (first / name).read_bytes() == (second / name).read_bytes()
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(path / "results.parquet").drop(columns="seconds") for path in (first, second))
    )


def test_the_saved_encoder_is_the_picked_model(tmp_path):
    frame = tumours()
    selection, (model,) = run(frame, tmp_path, load_space("stab").replace(width=32), seed=5, fuse=False)
    encoder = SavedEncoder.load(tmp_path)
    embedding = encoder.embed(encoder.preprocessor.transform(frame.iloc[split_rows(len(frame), 5).validation]))
    assert [each.candidate for each in encoder.models] == [*selection.picks] == [model.candidate]
    assert isinstance(model.candidate, StabCandidate)
    assert uniformity(torch.from_numpy(embedding)[None]).item() == pytest.approx(model.outcome.scores.uniformity, 1e-4)
    assert f"picked {model.candidate.label}" in (tmp_path / "report.html").read_text()
    assert count_seen(tmp_path, frame, encoder.preprocessor) == len(frame)


def test_a_run_without_a_usable_model_fails_and_says_why(tmp_path):
    with pytest.raises(RaysearchError, match=r"no model can be picked: 6 diverged .*the loss stopped being finite"):
        run(tumours(), tmp_path, SPACE.replace(temperature=1e-45))
    assert set(pd.read_parquet(tmp_path / "results.parquet")["status"]) == {"diverged"}
    assert not (tmp_path / "encoder").exists()
    assert "found none usable" in (tmp_path / "report.html").read_text()


def test_preprocessing_is_fitted_on_the_training_rows_alone():
    frame = tumours()
    changed = frame.copy()
    changed.loc[split_rows(len(frame), 0).validation, ["mean texture", "size"]] = [1e6, "huge"]
    before, after = plan(frame), plan(changed)
    assert before.preprocessor == after.preprocessor
    np.testing.assert_array_equal(*(each.workloads["tumours", 0].matrix.train for each in (before, after)))


def test_a_categorical_table_leaves_out_gaussian_noise_and_says_so(caplog):
    with caplog.at_level("INFO", "raysearch"):
        categorical = plan(tumours()[["texture", "size", "target"]], load_space("paper"))
    assert categorical.n_models == 5 * 4 + 1 and "GN would change nothing" in caplog.text


def test_too_few_rows_and_unknown_searchers_are_refused():
    with pytest.raises(InputError, match="12 rows, too few"):
        plan(tumours(12))
    with pytest.raises(InputError, match=r"Choose from .*balance, exhaustive"):
        plan(tumours(), searcher="best")

"""Folders that raysearch 0.1.0 wrote (see make.py) open whole, and give the embeddings that they gave then."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from raysearch import TabularEncoder
from raysearch.encoder.embedding import embed_frame
from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.pretraining.outcomes import Scores
from raysearch.pretraining.scores import uniformity
from raysearch.reporting.report import write_report
from raysearch.runs.fingerprints import count_seen
from raysearch.runs.folder import RunFolder
from raysearch.search.recipe import Recipe
from raysearch.search.rules.rule import replay
from raysearch.search.spaces import load_space
from raysearch.tables.columns import ColumnChoices
from raysearch.tables.files.reading import read_table
from raysearch.tables.splits import split_rows
from raysearch.tune.running import Compute
from raysearch.workflows.candidates import load_encoder
from raysearch.workflows.embed import embed
from raysearch.workflows.evaluate import evaluate
from raysearch.workflows.select import select
from raysearch.workflows.select_plan import plan_select
from tests.in_process import skip_reports, train_in_process
from tests.predicting import quick_comparisons

pytestmark = pytest.mark.filterwarnings("ignore:.*3 cells in .falls.")
HERE = Path(__file__).parent
CSV = HERE / "visits.csv"
OPTIONS = {"ids": ("patient",), "ignore": ("outcome",), "categorical": ("dose",)}
EXPECTED = dict(np.load(HERE / "embeddings.npz"))


def assert_as_released(embedding, name):
    np.testing.assert_allclose(embedding, EXPECTED[name], atol=2e-5)


@pytest.fixture
def visits():
    return pd.read_parquet(HERE / "visits.parquet")


@pytest.fixture
def fused(tmp_path):
    return shutil.copytree(HERE / "fused", tmp_path / "fused")


def test_embed_gives_the_released_embedding(tmp_path):
    embed(HERE / "fused", CSV, tmp_path / "z.parquet")
    written = pd.read_parquet(tmp_path / "z.parquet")
    assert written.pop("patient").tolist() == pd.read_csv(CSV)["patient"].tolist()
    assert_as_released(written, "fused")


@pytest.mark.parametrize("folder", ["single", "saved"])
def test_transform_gives_the_released_embedding_also_after_saving_again(folder, visits, tmp_path):
    loaded = TabularEncoder.load(HERE / folder)
    assert len(loaded.results_) == 2 and len(loaded.pick_) == 1
    assert_as_released(loaded.transform(visits), "single")
    loaded.save(tmp_path)
    assert_as_released(TabularEncoder.load(tmp_path).transform(visits), "single")


def test_the_report_is_drawn(fused):
    write_report(RunFolder(fused))
    page = (fused / "report.html").read_text()
    assert "MR 0.3" in page and "weight" in page


def test_evaluate_recognises_the_rows(monkeypatch):
    quick_comparisons(monkeypatch)
    evaluation = evaluate(HERE / "fused", CSV, "outcome")
    assert evaluation.n_seen == evaluation.n_scored == 90


@pytest.fixture
def without_ray(monkeypatch):
    train_in_process(monkeypatch)
    skip_reports(monkeypatch)


def select_again(run, table, **options):
    space = load_space(str(HERE / "space.yaml"))
    plan = plan_select(table, "visits.csv", ColumnChoices(**OPTIONS | options), space, max_steps=3, run=run)
    select(plan, RunFolder(run), Compute(), lambda done: None, mlflow=False)


def kept_files(run):
    files = [*run.glob("encoder/*"), *run.glob("weights/*"), run / "journal.jsonl", run / "rows.npy"]
    return {path.relative_to(run): path.read_bytes() for path in files}


def test_the_same_select_resumes_and_changes_no_encoder(fused, without_ray):
    for _ in range(2):
        select_again(fused, read_table(CSV))
        assert kept_files(fused) == kept_files(HERE / "fused")


@pytest.mark.parametrize("fuse", [True, False])
def test_the_same_fit_resumes_unfused(visits, tmp_path, without_ray, caplog, fuse):
    run = shutil.copytree(HERE / "single", tmp_path / "single")
    encoder = TabularEncoder(searcher="exhaustive", space=HERE / "space.yaml", max_steps=3, seed=1, run=run, **OPTIONS)
    for _ in range(2):
        with pytest.warns(UserWarning):
            assert_as_released(encoder.set_params(fuse=fuse).fit_transform(visits), "single")
        assert kept_files(run) == kept_files(HERE / "single")
        assert RunFolder(run).manifest().settings == RunFolder(HERE / "single").manifest().settings
        assert RunFolder(run).selections() == RunFolder(HERE / "single").selections()
    assert ("resumes as with --no-fuse" in caplog.text) == fuse


def test_a_fused_folder_is_not_resumed_as_unfused(fused):
    space = load_space(str(HERE / "space.yaml"))
    plan = plan_select(read_table(CSV), "visits.csv", ColumnChoices(**OPTIONS), space, fuse=False, run=fused)
    with pytest.raises(InputError, match="it was made without --no-fuse"):
        RunFolder(fused).continued_by(plan.manifest)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("folder", "seed"), [("fused", 0), ("single", 1)])
def test_every_model_embeds_as_when_it_was_scored(folder, seed, visits):
    validation = (read_table(CSV) if folder == "fused" else visits).iloc[split_rows(90, seed).validation]
    for label, measured in pd.read_parquet(HERE / folder / "results.parquet")[["label", "uniformity"]].to_numpy():
        embedding = embed_frame(load_encoder(HERE / folder, label), validation)
        assert uniformity(torch.from_numpy(embedding)[None]).item() == pytest.approx(measured, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda table: table.rename(columns={"age": "years"}), {}),
        (lambda table: table.assign(age=table["age"].astype(int) * 2), {}),
        (lambda table: table, {"ignore": ()}),
        (lambda table: table, {"ignore": ("outcome", "age")}),
        (lambda table: table, {"categorical": ("dose", "age")}),
    ],
)
def test_another_select_is_refused_and_changes_nothing(fused, without_ray, change, options):
    with pytest.raises(InputError, match="holds a different search"):
        select_again(fused, change(read_table(CSV)), **options)
    assert kept_files(fused) == kept_files(HERE / "fused")


@pytest.mark.parametrize("folder", ["single", "saved"])
def test_a_refit_trains_on_no_column_that_was_left_out(folder, visits, without_ray, tmp_path):
    TabularEncoder.load(HERE / folder).save(tmp_path)
    assert count_seen(tmp_path, visits, SavedEncoder.load(tmp_path).preprocessor) == 90
    for path in (HERE / folder, tmp_path):
        loaded = TabularEncoder.load(path).set_params(space=HERE / "space.yaml", max_steps=1)
        columns = loaded.columns_
        assert loaded.ids == ("patient",) and "dose" in loaded.categorical
        assert (loaded.ignore, loaded.seed) == ((("outcome",), 1) if folder == "single" else (None, 0))
        with pytest.warns(UserWarning):
            assert loaded.fit(visits).columns_ == columns


def test_a_fused_folder_keeps_the_ranking_that_it_was_picked_by():
    space = load_space("default")
    lopsided, even = space.candidates[:2]
    table = dict(zip(space.candidates, [(4, 1), (3, 4), (2, 3), (1, 2)], strict=True))

    def pick(recipe):
        return replay(recipe.rule(space, 0), lambda each: [Scores(table[each][0], 0, table[each][1], 10)]).candidates

    new = Recipe.of("fusion", keep=1)
    assert pick(new) == (lopsided,) and pick(new.resuming(RunFolder(HERE / "fused").manifest())) == (even,)

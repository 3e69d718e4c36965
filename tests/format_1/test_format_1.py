"""Folders that raysearch 0.1.0 wrote (see make.py) open whole, and give the embeddings that they gave then."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raysearch import TabularEncoder
from raysearch.reporting.report import write_report
from raysearch.runs.folder import RunFolder
from raysearch.workflows.embed import embed
from raysearch.workflows.evaluate import evaluate

pytestmark = pytest.mark.filterwarnings("ignore:.*3 cells in .falls.")
HERE = Path(__file__).parent
CSV = HERE / "visits.csv"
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


def test_evaluate_recognises_the_rows():
    evaluation = evaluate(HERE / "fused", CSV, "outcome")
    assert evaluation.n_seen == evaluation.n_scored == 90

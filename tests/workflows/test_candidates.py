"""Embedding with a model that was trained but need not have been picked."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch

from raysearch import TabularEncoder
from raysearch.encoder.embedding import embed_frame
from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.pretraining.scores import uniformity
from raysearch.search.spaces import Space
from raysearch.tables.splits import split_rows
from raysearch.workflows.candidates import load_encoder
from raysearch.workflows.embed import embed
from tests.predicting import fused_run
from tests.samples import tumours
from tests.selected import contrastive

SMALL = {"depth": 1, "precision": "float32"}
NARROW, WIDE, OTHER = (contrastive(name, width=width, **SMALL) for name, width in [("MR", 8), ("MR", 16), ("DO", 8)])
DIVERGING = contrastive("JM", width=8, temperature=1e-45, **SMALL)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("run")
    fused_run(path, tumours(), space=Space("four", (NARROW, WIDE, OTHER, DIVERGING)), keep=1)
    return path


@pytest.mark.parametrize(
    ("name", "candidate"), [("MR 0.2, width 16", WIDE), ("DO 0.2", OTHER), (NARROW.key, NARROW)], ids=str
)
def test_a_named_model_has_the_uniformity_that_the_search_measured(run, tmp_path, name, candidate):
    tumours().iloc[split_rows(200, 0).validation].to_parquet(tmp_path / "table.parquet")
    embed(run, tmp_path / "table.parquet", tmp_path / "z.parquet", candidate=name)
    embedding = torch.tensor(pd.read_parquet(tmp_path / "z.parquet").to_numpy())
    measured = pd.read_parquet(run / "results.parquet").set_index("key")["uniformity"][candidate.key]
    assert embedding.shape[1] == candidate.width
    assert uniformity(embedding[None]).item() == pytest.approx(measured, rel=1e-4)


def test_a_saved_candidate_keeps_its_rank_scaling(run, tmp_path):
    encoder = load_encoder(run, "DO 0.2")
    encoder.save(tmp_path)
    rows = encoder.preprocessor.transform(tumours())
    for loaded in (SavedEncoder.load(tmp_path), load_encoder(tmp_path, "DO 0.2")):
        np.testing.assert_array_equal(loaded.embed(rows), encoder.embed(rows))
    with pytest.raises(InputError, match="keeps only the pick, has no model"):
        load_encoder(tmp_path, WIDE.key)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("MR 0.2", r"2 models labelled 'MR 0.2'.*'MR 0.2, width 16' \(key "),
        ("DO 0.3", "has no model 'DO 0.3'. The closest names are 'DO 0.2"),
        (DIVERGING.label, "diverged .* weights were not kept"),
    ],
)
def test_a_name_that_gives_no_single_usable_model_is_refused(run, name, message):
    with pytest.raises(InputError, match=message):
        load_encoder(run, name)


def test_the_estimator_loads_saves_and_pickles_a_candidate(run, tmp_path):
    loaded = TabularEncoder.load(run, candidate="MR 0.2, width 16").save(tmp_path)
    expected = embed_frame(load_encoder(run, WIDE.key), tumours())
    for each in (loaded, TabularEncoder.load(tmp_path), pickle.loads(pickle.dumps(loaded))):
        assert each.pick_ == (WIDE,) and len(each.results_) == 4
        np.testing.assert_array_equal(each.transform(tumours()), expected)
    with pytest.raises(InputError, match="has its own encoder"):
        loaded.save(run)

"""`pickled_by_0_1.joblib` holds the encoders of tests/format_1, as `joblib.dump` wrote them under raysearch 0.1.0."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from raysearch import TabularEncoder

FORMAT_1 = Path(__file__).parents[1] / "format_1"


@pytest.fixture(scope="module")
def pickled():
    return joblib.load(Path(__file__).with_name("pickled_by_0_1.joblib"))


@pytest.mark.filterwarnings("ignore:.*3 cells in .falls.")
@pytest.mark.parametrize("name", ["fused", "single"])
def test_it_embeds_as_it_did_also_after_pickling_again(pickled, name):
    table = pd.read_parquet(FORMAT_1 / "visits.parquet") if name == "single" else pd.read_csv(FORMAT_1 / "visits.csv")
    for model in (pickled[name], pickle.loads(pickle.dumps(pickled[name]))):
        np.testing.assert_allclose(model.transform(table), np.load(FORMAT_1 / "embeddings.npz")[name], atol=2e-5)


def test_it_keeps_its_search_and_the_meaning_of_its_parameters(pickled):
    single = pickled["single"][0]
    assert type(single) is TabularEncoder and (len(single.results_), len(single.pick_)) == (2, 1)
    assert single.get_params() == TabularEncoder(searcher="exhaustive", fuse=False, seed=1).get_params()
    assert pickled["unfitted"].get_params() == TabularEncoder(searcher="fusion", seed=3).get_params()

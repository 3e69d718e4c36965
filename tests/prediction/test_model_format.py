"""A saved model of format 1 keeps giving the probabilities that it gave when it was written.

format_1/ was trained on tests/format_1's `fused` run and `visits.csv`, with tiny forests and every learner kept.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from raysearch.prediction.predictor import Predictor
from raysearch.workflows.predict import predict

HERE = Path(__file__).parent


def test_a_model_of_format_1_predicts_as_it_did(tmp_path):
    model = HERE / "format_1" / "model"
    assert len({type(each.part) for each in Predictor.load(model).ensemble.members}) == 4
    predict(model, HERE.parent / "format_1" / "visits.csv", tmp_path / "out.csv")
    found, expected = (pd.read_csv(path) for path in (tmp_path / "out.csv", HERE / "format_1" / "predictions.csv"))
    assert list(found) == list(expected)
    np.testing.assert_allclose(found.filter(like="probability_"), expected.filter(like="probability_"), atol=1e-3)

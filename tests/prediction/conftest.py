import pytest
from sklearn.datasets import load_digits

from raysearch.prediction.views import Representation
from tests.predicting import fused_run, small_forests

DIGITS = load_digits(as_frame=True).frame.sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    small_forests(monkeypatch)


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """The representation of a briefly pretrained default, the inputs of all rows, and their classes."""
    encoder = fused_run(tmp_path_factory.mktemp("digits"), DIGITS[:1000], max_steps=30)
    inputs = encoder.preprocessor.transform(DIGITS)
    return Representation.fit(encoder, inputs[:1000]), inputs, DIGITS["target"].to_numpy()

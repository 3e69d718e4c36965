"""The MLflow loader of a logged predictor. Logged models name this module, so it cannot move."""

from pathlib import Path

import pandas as pd

from raysearch.prediction.predictor import Predictor
from raysearch.tracking.serving import ServedModel


def _load_pyfunc(path: str) -> ServedModel:
    """Load a logged predictor from `path`, the logged copy of the model's folder.

    Its predictions have `predict`'s columns, under the table's index.
    """
    predictor = Predictor.load(Path(path))
    return ServedModel(lambda frame: pd.DataFrame(predictor.columns(predictor.scores(frame)), frame.index))

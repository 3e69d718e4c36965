"""The MLflow loader of a logged encoder. Logged models name this module, so it cannot move."""

from pathlib import Path

import pandas as pd

from raysearch.encoder.embedding import embed_frame, output_names
from raysearch.encoder.saved import SavedEncoder
from raysearch.tracking.serving import ServedModel


def _load_pyfunc(path: str) -> ServedModel:
    """Load the logged copy of a run's `encoder/`. It predicts z0, z1, ... under the table's own index."""
    encoder = SavedEncoder.load(Path(path).parent)
    return ServedModel(
        lambda frame: pd.DataFrame(embed_frame(encoder, frame), frame.index, output_names(encoder), copy=False)
    )

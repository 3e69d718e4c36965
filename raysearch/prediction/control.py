"""The control for an embedding: the same networks at their initial weights, fused in the same way."""

from dataclasses import replace

import torch

from raysearch.encoder.fusion import Fusion
from raysearch.encoder.saved import SavedEncoder, SavedModel
from raysearch.prediction.views import FloatRows
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.random_streams import RandomStream


@torch.no_grad()
def untrained(pick: SavedEncoder, sample: FloatRows, seed: int) -> SavedEncoder:
    """Return the pick with its networks at their initial weights.

    `sample` holds preprocessed rows, on which the fusion is fitted.
    """
    source, random_stream = pick.preprocessor.source, RandomStream(seed)
    models = tuple(
        SavedModel(
            each.candidate, encoder_of(each.candidate, len(source), source).initial_weights(random_stream.of(number))
        )
        for number, each in enumerate(pick.models)
    )
    members = [model.as_function(source) for model in models]
    fusion = pick.fusion and Fusion.fit(pick.fusion.rank_scaler, members, torch.from_numpy(sample), random_stream)
    return replace(pick, models=models, fusion=fusion)

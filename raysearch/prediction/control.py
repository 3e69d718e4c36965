"""The control for an embedding: the same networks at their initial weights, fused in the same way."""

from dataclasses import replace

import torch

from raysearch.prediction.views import Matrix
from raysearch.pretraining.draws import Draws
from raysearch.pretraining.fusion import Fusion
from raysearch.pretraining.method import encoder_of
from raysearch.runs.encoder import Model, SavedEncoder


@torch.no_grad()
def untrained(pick: SavedEncoder, sample: Matrix, seed: int) -> SavedEncoder:
    """`sample` holds preprocessed rows, on which the fusion is fitted."""
    source, draws = pick.preprocessor.source, Draws(seed)
    models = tuple(
        Model(each.candidate, encoder_of(each.candidate, len(source), source).initial_weights(draws.of(number)))
        for number, each in enumerate(pick.models)
    )
    members = [model.as_function(source) for model in models]
    fusion = pick.fusion and Fusion.fit(pick.fusion.quantiles, members, torch.from_numpy(sample), draws)
    return replace(pick, models=models, fusion=fusion)

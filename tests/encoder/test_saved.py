import json

import numpy as np
import pytest
import torch

from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.pretraining.networks import take_models
from raysearch.pretraining.packs import pretrain
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.scores import effective_rank
from raysearch.tables.columns import plan_as_stored
from raysearch.tables.preprocessing import Preprocessor
from tests.pretraining.plain import plain_network
from tests.pretraining.test_packs import PACKS
from tests.samples import tumour_rows, tumours


@pytest.fixture(params=["contrastive", "stab"])
def saved(request, tmp_path):
    frame, candidates = tumours(95).drop(columns="target"), PACKS[request.param]
    weights, _ = pretrain(candidates, tumour_rows(), seed=0, max_steps=4)
    encoder = SavedEncoder.of_model(
        Preprocessor.fit(frame[:70], plan_as_stored(frame)), candidates[1], take_models(weights, [1])
    )
    encoder.save(tmp_path)
    return encoder


def test_a_loaded_encoder_is_the_trained_network_without_masks(saved, tmp_path):
    loaded = SavedEncoder.load(tmp_path)
    assert loaded.preprocessor == saved.preprocessor
    matrix = loaded.preprocessor.transform(tumours(560))
    plain = plain_network(saved.models[0].weights, "encoder", 0, linear_output=False).eval()
    np.testing.assert_allclose(loaded.embed(matrix), plain(torch.from_numpy(matrix)).detach(), atol=1e-5)


@pytest.mark.parametrize(
    "candidate",
    [PACKS["vime"][0], PACKS["subtab"][0], PACKS["contrastive"][0].replace(encoder="ft-transformer", width=8)],
)
def test_a_loaded_encoder_of_any_kind_embeds_as_the_one_that_was_scored(candidate, tmp_path):
    frame, rows = tumours(95).drop(columns="target"), tumour_rows()
    weights, (outcome,) = pretrain([candidate], rows, seed=0, max_steps=2)
    SavedEncoder.of_model(Preprocessor.fit(frame[:70], plan_as_stored(frame)), candidate, weights).save(tmp_path)
    loaded = SavedEncoder.load(tmp_path)
    embedding = torch.from_numpy(loaded.embed(loaded.preprocessor.transform(frame[70:])))
    assert effective_rank(embedding[None]).item() == pytest.approx(outcome.scores.effective_rank, rel=1e-3)


def test_a_rows_embedding_does_not_depend_on_the_others(saved):
    matrix = saved.preprocessor.transform(tumours(560))
    np.testing.assert_array_equal(saved.embed(matrix)[[7, 555]], saved.embed(matrix[[7, 555]]))


def test_damage_and_newer_formats_are_named(saved, tmp_path):
    weights, description = tmp_path / "encoder/weights.safetensors", tmp_path / "encoder/encoder.json"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    with pytest.raises(InputError, match=r"weights\.safetensors is damaged"):
        SavedEncoder.load(tmp_path)
    description.write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match=r"encoder\.json is damaged"):
        SavedEncoder.load(tmp_path)
    description.write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="has format 3"):
        SavedEncoder.load(tmp_path)
    with pytest.raises(InputError, match="holds no encoder"):
        SavedEncoder.load(tmp_path / "elsewhere")


def test_at_full_width_a_row_embeds_alike_in_any_place_layout_and_autocast():
    frame, candidate = tumours(560).drop(columns="target"), PACKS["control"][0].replace(width=256, depth=4)
    preprocessor = Preprocessor.fit(frame, plan_as_stored(frame))
    matrix = preprocessor.transform(frame)
    weights = candidate.mlp(matrix.shape[1]).initial_weights(RandomStream(0))
    encoder = SavedEncoder.of_model(preprocessor, candidate, weights)
    whole = encoder.embed(matrix)
    with torch.autocast("cpu", torch.bfloat16):
        for first in (1, 53, 511, 559):
            np.testing.assert_array_equal(encoder.embed(matrix[first:], "F"), whole[first:])

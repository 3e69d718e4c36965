"""FT-Transformer against its authors' own model, and on the way from a space to a saved encoder."""

import numpy as np
import pytest
import torch
from rtdl_revisiting_models import FTTransformer

from raysearch.errors import InputError
from raysearch.pretraining import ft_transformer
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.methods.control import ControlCandidate
from raysearch.pretraining.networks import take_models
from raysearch.pretraining.packs import pretrain
from raysearch.pretraining.random_streams import RandomStream
from raysearch.search.placement import Placement
from raysearch.search.spaces import load_space
from tests.pretraining.test_packs import PACKS
from tests.samples import tumour_matrix, tumour_rows

PACK = [each.replace(encoder="ft-transformer", width=16, depth=2) for each in PACKS["contrastive"][:2]]


def authors_model(weights):
    """With their defaults. Categorical columns come last in the sample table, as they do in their tokens."""
    model = FTTransformer(n_cont_features=8, cat_cardinalities=[3, 4], d_out=192, **FTTransformer.get_default_kwargs())
    own = {name.removeprefix("encoder."): tensor[0] for name, tensor in weights.items()}
    inputs, columns = own.pop("inputs"), own.pop("columns")
    own |= {
        "cls_embedding.weight": own.pop("cls")[0],
        "cont_embeddings.weight": inputs[:8],
        "cont_embeddings.bias": columns[:8],
        "cat_embeddings.embeddings.0.weight": inputs[8:11],
        "cat_embeddings.embeddings.1.weight": inputs[11:],
        "cat_embeddings.bias": columns[8:],
    }
    model.load_state_dict({name: own[name] for name in model.state_dict()})
    return model


@pytest.mark.parametrize("training", [False, True])
def test_it_is_the_authors_default_model_with_their_dropout(training, monkeypatch):
    monkeypatch.setattr(RandomStream, "generator", lambda self, device: torch.Generator().manual_seed(7))
    rows = tumour_rows()
    encoder = encoder_of(ControlCandidate(encoder="ft-transformer"), rows.n_inputs, rows.source)
    weights, x = encoder.initial_weights(RandomStream(0)), rows.validation
    with torch.random.fork_rng(devices=[]):
        model = authors_model(weights).train(training)
        torch.default_generator.manual_seed(7)
        theirs = model(x[:, :8], torch.stack([x[:, 8:11].argmax(1), x[:, 11:].argmax(1)], dim=1))
    torch.testing.assert_close(encoder(weights, x, training=training)[0], theirs)


def test_the_seed_decides_whatever_the_pack_and_the_global_generator_is_left_alone():
    rows, state = tumour_rows(), torch.get_rng_state()
    together, outcomes = pretrain(PACK, rows, seed=1, max_steps=3)
    alone, other = (pretrain(PACK[1:], rows, seed, max_steps=3) for seed in (1, 2))
    assert outcomes[1].loss_curve == pytest.approx(np.array(alone[1][0].loss_curve), rel=1e-4)
    assert outcomes[1].loss_curve != pytest.approx(np.array(other[1][0].loss_curve), rel=1e-4)
    torch.testing.assert_close(
        take_models(together, [1])["encoder.inputs"], alone[0]["encoder.inputs"], atol=1e-4, rtol=0
    )
    assert torch.equal(state, torch.get_rng_state())


def test_each_step_has_new_dropout():
    rows = tumour_rows()
    encoder = encoder_of(PACK[0], rows.n_inputs, rows.source)
    weights = encoder.initial_weights(RandomStream(0))
    assert not torch.equal(*(encoder(weights, rows.validation, training=True) for _ in range(2)))


def test_chunks_change_no_embedding_and_are_recomputed_under_the_same_dropout(monkeypatch):
    rows = tumour_rows()

    def embedding_and_gradient():
        encoder = encoder_of(PACK[0], rows.n_inputs, rows.source)
        weights = {name: each.requires_grad_() for name, each in encoder.initial_weights(RandomStream(0)).items()}
        loss = encoder(weights, rows.validation, training=True).square().sum()
        return encoder(weights, rows.validation), torch.autograd.grad(loss, weights["encoder.inputs"])

    whole, _ = embedding_and_gradient()
    monkeypatch.setattr(ft_transformer, "CHUNK_FLOATS", 2**17)
    chunked, recomputed = embedding_and_gradient()
    stored_chunks = []
    monkeypatch.setattr(ft_transformer, "checkpoint", lambda run, *given, **_: stored_chunks.append(1) or run(*given))
    torch.testing.assert_close((chunked, recomputed), (whole, embedding_and_gradient()[1]))
    assert len(stored_chunks) > 1


def test_the_bundled_space_has_the_authors_sizes_and_packs_of_one():
    candidates = load_space("ft-transformer").candidates
    assert {(each.width, each.depth) for each in candidates} == {(192, 3)}
    assert Placement(0.25, 4, 2**40, 1).n_pieces(candidates, tumour_matrix()) == 84
    assert all(FTTransformer.get_default_kwargs(n)["d_block"] == width for n, width in ft_transformer.WIDTHS.items())


@pytest.mark.parametrize(
    ("method", "field", "message"),
    [
        ("vime", "width: 100", "vime.width: FT-Transformer needs a multiple of its 8"),
        ("vime", "depth: 7", "vime.depth: FT-Transformer has defaults for at most 6 blocks"),
        ("vime", "depth: [[1]]", "vime.depth: Input should be a valid integer"),
        ("vime", "compiled: true", "vime.compiled: this is a setting of the MLP"),
        ("subtab", "width: 64", "subtab.encoder: Input should be 'mlp'"),
    ],
)
def test_what_it_cannot_do_is_refused(tmp_path, method, field, message):
    (tmp_path / "mine.yaml").write_text(f"{method}:\n  encoder: ft-transformer\n  {field}\n")
    with pytest.raises(InputError, match=message):
        load_space(str(tmp_path / "mine.yaml"))

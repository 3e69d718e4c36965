"""What every method must do. A new method adds its candidates to `PACKS`."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.methods import METHODS, candidate_from_json
from raysearch.pretraining.methods.contrastive import ContrastiveCandidate
from raysearch.pretraining.methods.control import ControlCandidate
from raysearch.pretraining.methods.stab import StabCandidate
from raysearch.pretraining.methods.subtab import SubtabCandidate
from raysearch.pretraining.methods.vime import VimeCandidate
from raysearch.pretraining.networks import take_models
from raysearch.pretraining.packs import pretrain, shared_positives
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.scores import alignment, uniformity
from tests.samples import tumour_rows

SMALL = {"width": 32, "depth": 2, "batch_size": 32, "precision": "float32"}
PACKS = {
    "contrastive": [
        ContrastiveCandidate(augmentations=names, corruption_rate=(rate,), temperature=temperature, patience=1, **SMALL)
        for names, rate, temperature in [(("MR",), 0.8, 0.05), (("JM", "GN"), 0.2, 1.0), (("DO",), 0.8, 0.3)]
    ],
    "stab": [StabCandidate(drop_rates=((0.05,), (rate,)), **SMALL) for rate in (0.05, 0.3)],
    "vime": [VimeCandidate(swap_rate=rate, max_epochs=8, **SMALL) for rate in (0.1, 0.5)],
    "subtab": [SubtabCandidate(swap_rate=rate, max_epochs=8, **SMALL) for rate in (0.1, 0.5)],
    "control": [ControlCandidate(**SMALL)],
}
every_method = pytest.mark.parametrize("method", METHODS)


@every_method
def test_a_model_does_not_depend_on_its_pack(method):
    rows = tumour_rows(torch.float64)
    together, outcomes = pretrain(PACKS[method], rows, seed=1, max_steps=150)
    for place, (candidate, outcome) in enumerate(zip(PACKS[method], outcomes, strict=True)):
        alone, (own,) = pretrain([candidate], rows, seed=1, max_steps=150)
        assert (own.status, own.steps, own.kept_step) == ("ok", outcome.steps, outcome.kept_step)
        assert own == outcome or own.scores.as_dict() == pytest.approx(outcome.scores.as_dict(), rel=1e-5)
        torch.testing.assert_close(take_models(together, [place]), alone, atol=1e-5, rtol=1e-5)
    if method == "contrastive":
        assert len({outcome.steps for outcome in outcomes}) > 1


@every_method
def test_scores_are_those_of_the_returned_encoder_on_the_validation_rows(method):
    rows = tumour_rows()
    weights, outcomes = pretrain(PACKS[method], rows, seed=1, max_steps=4)
    encoder = encoder_of(PACKS[method][0], rows.n_inputs)
    clean = encoder(weights, rows.validation)
    shared = torch.stack(
        [alignment(clean, encoder(weights, each)) for _, each in shared_positives(rows, RandomStream(1))]
    )
    assert [each.scores.uniformity for each in outcomes] == pytest.approx(uniformity(clean).tolist())
    assert [each.scores.shared_alignment for each in outcomes] == pytest.approx(shared.mean(0).tolist())
    assert outcomes[0].steps == (0 if method == "control" else 4)


@every_method
def test_the_seed_decides_and_the_global_generator_is_left_alone(method):
    rows, state = tumour_rows(), torch.get_rng_state()
    first, again, other = (pretrain(PACKS[method], rows, seed, max_steps=2)[1] for seed in (0, 0, 1))
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


@every_method
def test_a_candidate_survives_json(method):
    for candidate in PACKS[method]:
        assert candidate_from_json(candidate.model_dump(mode="json")) == candidate


@every_method
def test_bfloat16_stays_close_to_float32(method):
    rows = tumour_rows()
    exact, rough = (
        pretrain([each.replace(precision=precision) for each in PACKS[method]], rows, seed=0, max_steps=3)[1]
        for precision in ("float32", "bfloat16")
    )
    assert [each.scores.uniformity for each in rough] == pytest.approx([each.scores.uniformity for each in exact], 0.02)
    # bfloat16 keeps 8 bits, so its rounding moves a loss by far more than float32's does.
    gaps = np.abs(np.subtract(rough[0].loss_curve, exact[0].loss_curve))
    assert method == "control" or 1e-5 < gaps.max() < 0.05


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu():
    cpu, cuda = (pretrain(PACKS["contrastive"], tumour_rows(torch.float64, each), 0, 9)[0] for each in ("cpu", "cuda"))
    # The noise is drawn in float32, which the two devices round differently.
    torch.testing.assert_close(cpu, cuda, check_device=False, rtol=0, atol=1e-4)


def test_keys_are_stable_and_ignore_the_order_of_a_pair():
    assert ContrastiveCandidate(augmentations=("GN", "JM"), corruption_rate=(0.4,)).key == "02155e4530f2"


@pytest.mark.parametrize("method", ["contrastive", "stab"])
def test_training_lowers_the_loss(method):
    curve = pretrain(PACKS[method], tumour_rows(n_train=192), seed=0, max_steps=150)[1][1].loss_curve
    assert curve[-1][1] < curve[0][1] - 0.3


def test_own_alignment_is_on_ten_fixed_positives_of_each_validation_row():
    rows, candidates = tumour_rows(n_validation=40), PACKS["contrastive"]
    weights, outcomes = pretrain(candidates, rows, seed=0, max_steps=3)
    method = METHODS["contrastive"](candidates, rows, RandomStream(0))
    anchors, positives = (torch.cat(views, 1) for views in zip(*method.own_pairs(weights), strict=True))
    assert anchors.shape[1] == 400
    assert [each.scores.alignment for each in outcomes] == pytest.approx(alignment(anchors, positives).tolist(), 1e-5)


def test_a_diverged_model_is_marked_and_leaves_its_neighbour_alone():
    rows, sound = tumour_rows(), PACKS["contrastive"][1]
    broken, neighbour = pretrain([sound.replace(temperature=1e-45), sound], rows, seed=0, max_steps=6)[1]
    assert (broken.status, broken.usable_scores, broken.steps) == ("diverged", None, 3)
    assert neighbour.usable_scores.as_dict() == pytest.approx(
        pretrain([sound], rows, 0, 6)[1][0].scores.as_dict(), 1e-4
    )


def test_stab_without_batch_norm_is_marked_collapsed():
    candidate = PACKS["stab"][0].replace(batch_norm=False, depth=4, learning_rate=0.01)
    (outcome,) = pretrain([candidate], tumour_rows(), seed=0, max_steps=150)[1]
    assert (outcome.status, outcome.usable_scores) == ("collapsed", None)


def test_a_table_of_one_column_is_not_taken_for_a_collapse():
    rows = tumour_rows()
    rows = replace(
        rows,
        train=rows.train[:, 1:2],
        validation=rows.validation[:, 1:2],
        source=rows.source[:1],
        numeric=rows.numeric[:1],
        n_columns=1,
    )
    (outcome,) = pretrain(PACKS["contrastive"][1:2], rows, seed=0, max_steps=20)[1]
    assert outcome.status == "ok" and outcome.scores.effective_rank < 4

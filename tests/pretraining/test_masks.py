import pytest
import torch

from raysearch.pretraining import masks
from raysearch.pretraining.random_streams import RandomStream
from tests.pretraining.test_scores import random

RATES = torch.tensor([0.1, 0.4], dtype=torch.float64)


def masked(name, x, weight, rates):
    return masks.MASKS[name](x, weight, rates, noise(name, x.shape[1], *weight.shape[1:]))


def noise(name, *sizes):
    return masks.draw_noise(name, *sizes, RandomStream(0).on(torch.device("cpu")))


def test_each_weight_is_dropped_at_its_rate_and_independently_of_its_neighbours():
    dropped = ~masks.kept_weights(noise("dropconnect", 4000, 16, 16), 16, RATES)
    first, right, below, across = (dropped[:, :, i::2, o::2] for i in (0, 1) for o in (0, 1))
    # The four corners of a rectangle share their keys, so a weak hash would show there.
    together = [dropped, first & right, first & below, first & right & below & across, dropped[:, 1:] & dropped[:, :-1]]
    for cells, power in zip(together, (1, 2, 2, 4, 2), strict=True):
        expected = RATES**power
        assert ((cells.double().mean((1, 2, 3)) - expected).abs() < 4 * (expected / cells[0].numel()).sqrt()).all()


def test_dropconnect_and_its_gradients_equal_a_stored_mask_for_each_row(monkeypatch):
    monkeypatch.setitem(masks.MASK_CHUNK, "cpu", 80)
    x, weight, outside = random(2, 7, 4).requires_grad_(), random(2, 4, 3, seed=1).requires_grad_(), random(2, 7, 3)
    stored = masks.kept_weights(noise("dropconnect", 7, 4, 3), 4, RATES)
    assert len(stored[1].unique(dim=0)) == 7

    ours, naive = masked("dropconnect", x, weight, RATES), torch.einsum("mri,mrio->mro", x, stored * weight[:, None])
    torch.testing.assert_close(ours, naive)
    torch.testing.assert_close(*(torch.autograd.grad(each, (x, weight), outside) for each in (ours, naive)))


@pytest.mark.parametrize("name", masks.MASKS)
def test_mean_and_variance_are_those_of_a_bernoulli_mask(name):
    row, weight, drop = random(2, 1, 12), random(2, 12, 3, seed=1), RATES[:, None]
    out = masked(name, row.expand(-1, 40_000, -1), weight, RATES)
    torch.testing.assert_close(out.mean(1), (1 - drop) * (row @ weight)[:, 0], atol=0.04, rtol=0)
    torch.testing.assert_close(out.var(1), drop * (1 - drop) * (row**2 @ weight**2)[:, 0], atol=0, rtol=0.05)


@pytest.mark.parametrize(("name", "whole_units"), [("dropout", True), ("dropconnect", False)])
def test_only_dropout_drops_a_unit_for_all_outputs(name, whole_units):
    out = masked(name, torch.ones(1, 50, 8), torch.ones(1, 8, 5), RATES[1:].float())
    assert bool((out == out[..., :1]).all()) == whole_units


@pytest.mark.parametrize("name", masks.MASKS)
def test_a_rate_of_zero_is_a_plain_layer_and_a_row_of_zeros_has_a_gradient(name):
    x, weight = random(1, 5, 4), random(1, 4, 3).requires_grad_()
    x[0, 0] = 0
    torch.testing.assert_close(masked(name, x, weight, RATES[:1] * 0), x @ weight)
    assert torch.autograd.grad(masked(name, x, weight, RATES[:1]).sum(), weight)[0].isfinite().all()

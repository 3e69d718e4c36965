import pytest
import torch

from raysearch.pretraining import products


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("n_models", [1, 3])
@pytest.mark.parametrize("relu", [False, True])
def test_onednn_gives_torchs_product_and_gradients_for_any_layout(n_models, relu, monkeypatch):
    monkeypatch.setattr(products, "_MIN_SIZE", 0)
    monkeypatch.setattr(products, "_has_avx512", lambda: True)
    random = torch.Generator().manual_seed(0)
    leaves = [torch.randn(shape, generator=random).requires_grad_() for shape in ((7, 5), (n_models, 12, 5))]
    bias, outside = torch.randn(n_models, 1, 6, generator=random).requires_grad_(), torch.randn(7, 6, generator=random)
    left, right = leaves[0].expand(n_models, -1, -1), leaves[1][:, ::2].mT

    ours, plain = products.product(left, right, bias, relu=relu), left @ right + bias
    assert "OneDnn" in ours.grad_fn.name()
    plain = plain.relu() if relu else plain
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad((each * outside).sum(), [*leaves, bias]) for each in (ours, plain))
    )

from unittest.mock import Mock

import numpy as np
import pytest
import torch
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from raysearch.encoder.fusion import MAX_WIDTH, Fusion
from raysearch.encoder.rank_scaling import RankScaler
from raysearch.pretraining.methods.contrastive import Contrastive, ContrastiveCandidate
from raysearch.pretraining.neighbours import nearest_rows
from raysearch.pretraining.networks import Mlp
from raysearch.pretraining.random_streams import RandomStream
from tests.samples import tumour_rows


def random_rows(n_rows, n_inputs):
    return torch.randn(n_rows, n_inputs, generator=torch.Generator().manual_seed(0))


def fused(rows, widths=(256, 256), gain=1.0, new=None):
    networks = [Mlp(f"n{number}", (rows.shape[1], width)) for number, width in enumerate(widths)]
    members = [lambda x, n=n: gain * n(n.initial_weights(RandomStream(0)), x)[0] for n in networks]
    fusion = Fusion.fit(RankScaler.fit(rows, torch.ones(rows.shape[1], dtype=bool)), members, rows, RandomStream(0))
    return fusion(members, rows if new is None else new)


def test_the_ecdf_gives_ranks_where_ties_count_half():
    smooth = random_rows(1000, 1)[:, 0]
    rows = torch.stack([smooth.exp(), (smooth > 1).float(), (smooth > 2.6).float(), smooth * 0, smooth.round()], 1)
    ecdf = RankScaler.fit(rows, torch.ones(5, dtype=bool)).ecdf(rows)
    np.testing.assert_allclose(ecdf, (rankdata(rows, axis=0) - 0.5) / 1000, atol=1 / 64 + 0.001)


def test_rank_scaling_bounds_outliers_and_leaves_one_hot_inputs():
    rows = random_rows(100, 2)
    scaled = RankScaler.fit(rows, torch.tensor([True, False])).scale(torch.tensor([[1e4, 1.0], [-1e4, 0.0]]))
    edge = (12**0.5 * 0.495 + 4) / 2
    torch.testing.assert_close(scaled, torch.tensor([[edge, 1.0], [-edge, 0.0]]))


def test_a_linear_model_can_recover_each_column_and_bend_along_it():
    rows = random_rows(2000, 8)
    embedding, wanted = fused(rows), torch.cat([rows, rows.clamp(-1, 1).abs()], 1)
    wanted -= wanted.mean(0)
    residuals = wanted - embedding @ torch.linalg.lstsq(embedding, wanted, driver="gelsd").solution
    unexplained = residuals.var(0) / wanted.var(0)
    assert unexplained[:8].max() < 0.001 and unexplained[8:].max() < 0.05


def test_columns_spread_alike_and_rows_have_the_stated_length():
    embedding = fused(random_rows(1000, 8))
    assert embedding.std(0).max() < 3 * embedding.std(0).min()
    assert embedding.square().sum(1).mean().sqrt() == pytest.approx(4, rel=0.02)


def test_fitting_runs_each_member_once():
    rows, member = random_rows(50, 3), Mock(side_effect=torch.tanh)
    Fusion.fit(RankScaler.fit(rows, torch.ones(3, dtype=bool)), [member], rows, RandomStream(0))
    assert member.call_count == 1


def test_a_members_scale_does_not_change_its_weight():
    rows = random_rows(300, 4)
    torch.testing.assert_close(fused(rows, (16, 32)), fused(rows, (16, 32), gain=1024.0), atol=1e-4, rtol=0)


def test_with_fewer_rows_than_columns_rounding_does_not_choose_the_embedding():
    rows, new = random_rows(120, 6).split(60)
    torch.testing.assert_close(fused(rows, new=new), fused(rows.flip(0), new=new), atol=1e-3, rtol=0)


def test_an_outlier_in_a_new_row_moves_it_by_a_bounded_length():
    assert fused(random_rows(300, 4), new=torch.tensor([[1e4, 0, 0, 0]])).norm() < 40


@pytest.mark.parametrize(
    ("n_rows", "n_inputs", "widths", "width"), [(27, 3, (256,), 256), (50, 1, (8,), 13), (40, 3000, (8,), MAX_WIDTH)]
)
def test_the_width_follows_from_the_shapes_alone(n_rows, n_inputs, widths, width):
    embedding = fused(random_rows(n_rows, n_inputs), widths)
    assert embedding.shape == (n_rows, width) and embedding.isfinite().all()


def test_nearest_rows_are_those_of_scikit_learn():
    rows = random_rows(700, 5).double()
    expected = NearestNeighbors(n_neighbors=4).fit(rows).kneighbors(return_distance=False)
    np.testing.assert_array_equal(nearest_rows(rows, 4), expected)
    assert nearest_rows(rows[:3], 10).sort().values.tolist() == [[1, 2], [0, 2], [0, 1]]


def test_with_neighbours_a_positive_is_made_from_one_of_them():
    rows = tumour_rows()
    candidate = ContrastiveCandidate(augmentations=("DO",), corruption_rate=(0.1,), neighbours=3)
    (views,) = Contrastive([candidate], rows, RandomStream(0)).batch(torch.arange(40), RandomStream(0).on("cpu"))
    anchors, positives = views[0].chunk(2)
    could_come_from = ((positives[:, None] == rows.train) | (positives[:, None] == 0)).all(2)
    assert torch.equal(anchors, rows.train[:40]) and not could_come_from.diagonal().any()
    chosen = could_come_from.gather(1, nearest_rows(rows.train, 3)[:40])
    assert chosen.any(1).all() and chosen.any(0).all()

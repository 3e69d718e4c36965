import numpy as np
import pytest
import torch

from raysearch.pretraining import augmentations
from raysearch.pretraining.augmentations import AUGMENTATIONS, Corruption, masked_count
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.methods.contrastive import PAPER_RATES, Contrastive, ContrastiveCandidate
from raysearch.pretraining.random_streams import RandomStream
from tests.samples import tumour_rows

N_ROWS, N_COLUMNS = 200, 10


@pytest.fixture(params=[N_COLUMNS, N_COLUMNS - 1], ids=["drawn for each cell", "shifted, as in a wide table"])
def traceable(request, monkeypatch):
    """Every cell of training row r holds r + 1, and every validation cell is negative."""
    monkeypatch.setattr(augmentations, "MAX_DRAWN_COLUMNS", request.param)
    train = torch.arange(1.0, N_ROWS + 1, dtype=torch.float64)[:, None].repeat(1, N_COLUMNS)
    return DeviceMatrix(train, -train, torch.arange(N_COLUMNS), torch.ones(N_COLUMNS, dtype=torch.bool), N_COLUMNS)


def corrupt(rows, name, rate, **options):
    return Corruption(rows.train, rows, RandomStream(0).on("cpu"), torch.arange(len(rows.train)), **options).apply(
        name, rate
    )


@pytest.mark.parametrize(("rate", "n_columns", "count"), [(0.2, 29, 5), (0.29, 100, 29), (0.2, 3, 1), (1.0, 7, 7)])
def test_masked_count(rate, n_columns, count):
    assert masked_count(rate, n_columns) == count


@pytest.mark.parametrize("name", AUGMENTATIONS)
@pytest.mark.parametrize(("rate", "count"), [(0.05, 1), (0.2, 2), (0.65, 6), (1.0, 10)])
def test_exactly_that_many_cells_change_in_every_row(traceable, name, rate, count):
    assert ((corrupt(traceable, name, rate) != traceable.train).sum(1) == count).all()


def test_every_column_is_masked_equally_often(traceable):
    shares = (corrupt(traceable, "DO", 0.4) == 0).double().mean(0)
    assert (shares - 0.4).abs().max() < 0.12


def test_joint_donors_are_one_other_row_and_marginal_donors_several(traceable):
    joint, marginal = corrupt(traceable, "JR", 1.0), corrupt(traceable, "MR", 1.0)
    assert (joint == joint[:, :1]).all() and len(joint.unique()) > N_ROWS / 2
    assert min(len(row.unique()) for row in marginal) > N_COLUMNS / 2
    many = [
        Corruption(traceable.train, traceable, RandomStream(seed).on("cpu"), torch.arange(N_ROWS)) for seed in range(20)
    ]
    assert torch.cat([each.apply("MR", 1.0) for each in many]).unique().tolist() == list(range(1, N_ROWS + 1))


@pytest.mark.parametrize("name", ["JR", "MR"])
def test_donors_of_validation_rows_are_training_rows(traceable, name):
    positives = Corruption(traceable.validation, traceable, RandomStream(0).on("cpu")).apply(name, 1.0)
    assert torch.isin(positives, traceable.train).all()


@pytest.mark.parametrize(("mixup", "replacement", "most"), [("JM", "JR", 1.0), ("MM", "MR", 0.3)])
def test_mixup_moves_each_row_a_uniform_share_of_the_way_to_its_donors(traceable, mixup, replacement, most):
    moved = corrupt(traceable, mixup, 1.0, max_mixup_weight=most) - traceable.train
    weight = moved / (corrupt(traceable, replacement, 1.0) - traceable.train) / most
    assert torch.allclose(weight, weight[:, :1].expand_as(weight))
    assert np.quantile(weight[:, 0], [0, 0.5, 1]) == pytest.approx([0, 0.5, 1], abs=0.1)


def test_noise_has_the_papers_spread_and_spares_categories():
    rows = tumour_rows(n_train=400)
    noise = corrupt(rows, "GN", 1.0) - rows.train
    assert (noise[:, ~rows.numeric] == 0).all()
    assert [noise[:, rows.numeric].mean(), noise[:, rows.numeric].std()] == pytest.approx([0, 0.5], abs=0.03)


@pytest.mark.parametrize("name", ["JR", "MR", "JM", "MM"])
def test_categories_stay_valid(name):
    rows = tumour_rows()
    positives = corrupt(rows, name, 0.6)
    for column in rows.source[~rows.numeric].unique():
        block = positives[:, rows.source == column]
        assert not torch.equal(block, rows.train[:, rows.source == column])
        assert torch.allclose(block.sum(1), torch.tensor(1.0)) and (block >= 0).all()
        assert name.endswith("M") or set(block.unique().tolist()) == {0, 1}


def test_a_categorical_column_counts_as_one():
    rows = tumour_rows()
    dropped = Corruption(rows.train + 100, rows, RandomStream(0).on("cpu")).apply("DO", 0.4) == 0
    for row in dropped:
        columns = rows.source[row].unique()
        assert len(columns) == 4 and torch.equal(row, torch.isin(rows.source, columns))


def test_a_pair_at_the_random_rate_draws_one_of_each_for_a_whole_step(traceable):
    candidate = ContrastiveCandidate(augmentations=("JR", "DO"), corruption_rate=PAPER_RATES)
    method, batch, seen = Contrastive([candidate], traceable, RandomStream(0)), traceable.validation[:8], []
    for step in range(400):
        positives = method.positives(batch, RandomStream(0).at(torch.tensor(step)))[0]
        (count,) = (positives != batch).sum(1).unique().tolist()
        (dropped,) = (positives == 0).any(1).unique().tolist()
        seen.append((dropped, count))
    shares = [seen.count((dropped, count)) / 400 for dropped in (True, False) for count in (2, 4, 6, 8)]
    assert shares == pytest.approx([1 / 8] * 8, abs=0.05)

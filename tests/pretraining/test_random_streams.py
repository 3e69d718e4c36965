import numpy as np
import pytest
import torch
from scipy import stats

from raysearch.pretraining.random_streams import RandomStream

N = 50_000


def at(step, seed=0, purpose="a", device="cpu"):
    return RandomStream(seed).of(purpose).at(torch.tensor(step, device=device))


def test_each_kind_of_draw_has_its_distribution():
    uniform = at(0).uniform(N)
    assert uniform.min() > 0 and uniform.max() < 1 and stats.kstest(uniform, "uniform").pvalue > 0.001
    assert stats.kstest(at(1).normal(N), "norm").pvalue > 0.001
    assert stats.kstest(at(2).words(N).double() / 2**32 + 0.5, "uniform").pvalue > 0.001
    counts = at(3).integers(7, N).bincount()
    assert len(counts) == 7 and stats.chisquare(counts).pvalue > 0.001
    orders, counts = at(4).permutations(N, 4).unique(dim=0, return_counts=True)
    assert len(orders) == 24 and stats.chisquare(counts).pvalue > 0.001


def test_steps_seeds_purposes_and_neighbouring_cells_are_independent():
    first = at(0).uniform(N + 1)
    others = [each.uniform(N) for each in (at(1), at(2**20), at(0, seed=1), at(0, purpose="b"), at(0).of(0))]
    correlations = np.corrcoef(torch.stack([first[:-1], first[1:], *others]))
    assert np.abs(correlations - np.eye(7)).max() < 4 / N**0.5
    over_steps = torch.stack([at(step).uniform(1)[0] for step in range(2_000)])
    assert stats.kstest(over_steps, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(over_steps[1:], over_steps[:-1])[0, 1]) < 4 / 2_000**0.5


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_draws_what_a_cpu_draws():
    cpu, cuda = (
        [each.uniform(99), each.normal(99), each.words(99), each.integers(5, 99), each.permutations(9, 5_000)]
        for each in (at(3), at(3, device="cuda"))
    )
    torch.testing.assert_close(cpu, cuda, check_device=False)

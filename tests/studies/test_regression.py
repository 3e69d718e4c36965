import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from raysearch.studies.analysis.regression import SCORES, coefficients, standardised


def models(table, uniformity, alignment, accuracy, seed=0):
    columns = {"uniformity": uniformity, "alignment": alignment, "accuracy": accuracy}
    return pd.DataFrame({"table": table, "seed": seed, "key": range(len(accuracy)), "status": "ok", **columns})


def test_the_scale_of_a_table_does_not_matter():
    u, a = np.array([1.0, 1, -1, -1]), np.array([1.0, -1, 1, -1])
    tables = [models("x", u, a, 3 * u - 4 * a), models("y", 100 * u + 7, a / 9, 0.03 * u - 0.04 * a + 0.5)]
    found = coefficients(standardised(pd.concat(tables)))
    assert (found["uniformity"].mean, found["alignment"].mean) == pytest.approx((0.6, -0.8))


def test_intervals_are_those_of_the_clustered_sandwich():
    random = np.random.default_rng(0)
    points = standardised(pd.concat(models(f"t{n}", *random.normal(size=(3, 8 + n))) for n in range(7)))
    x, y = points[SCORES].to_numpy(), points["accuracy"].to_numpy()
    fit = np.linalg.lstsq(x, y)[0]
    sums = [x[rows].T @ (y - x @ fit)[rows] for rows in points.groupby("table").indices.values()]
    bread = np.linalg.inv(x.T @ x)
    errors = np.sqrt(np.diag(7 / 6 * bread @ sum(np.outer(each, each) for each in sums) @ bread))
    found = coefficients(points)
    assert [found[score].mean for score in SCORES] == pytest.approx(fit)
    assert [found[score].high for score in SCORES] == pytest.approx(fit + stats.t.ppf(0.975, 6) * errors)


def test_diverging_in_a_hard_split_is_no_advantage():
    easy = models("x", [1, 2, 3], [3, 1, 2], [0.90, 0.91, 0.92])
    hard = models("x", [1, 2, 3], [3, 1, 2], [0.50, 0.51, 0.52], seed=1)
    hard.loc[0, "status"] = "diverged"
    accuracy = standardised(pd.concat([easy, hard]))["accuracy"]
    assert accuracy.is_monotonic_increasing
    assert len(accuracy) == 3


@pytest.mark.parametrize(("alignment", "accuracy"), [([3, 1, 2], [0.7, 0.7, 0.7]), ([2, 4, 6], [0.1, 0.3, 0.2])])
def test_constant_accuracy_or_collinear_scores_give_no_coefficient(alignment, accuracy):
    found = coefficients(standardised(models("x", [1, 2, 3], alignment, accuracy)))
    assert all(math.isnan(each.mean) for each in found.values())

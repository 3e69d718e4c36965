import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import spearmanr

from raysearch.encoder.rank_scaling import RankScaler
from raysearch.tables.columns import ColumnChoices, plan_as_stored, plan_columns
from raysearch.tables.preprocessing import Preprocessor
from tests.tables.samples import fitted, matrix_of

RNG = np.random.default_rng(0)
ROWS = 1_000
CLEAN = {
    "wages": RNG.normal(3_000, 600, ROWS).round(2),
    "ages": RNG.integers(18, 80, ROWS).astype(float),
    "ratings": RNG.integers(1, 6, ROWS).astype(float),
    "flags": RNG.integers(0, 2, ROWS).astype(float),
}


def column(values):
    return pd.DataFrame({"a": values})


def notes(frame):
    return " ".join(fitted(frame).with_remarks(plan_columns(frame, ColumnChoices())).notes())


@pytest.mark.parametrize("share", [0.001, 0.03, 0.6])
@pytest.mark.parametrize("codes", [[999_999_999], [-99_999, 99_998, 99_999], [1e300]], ids=str)
@pytest.mark.parametrize("clean", CLEAN.values(), ids=CLEAN)
def test_codes_change_no_other_cell_whatever_their_share(clean, codes, share):
    if len(codes) > 1 and len(set(clean)) == 2:
        codes = codes[::2]
    frame = column(np.r_[clean, np.resize(codes, round(ROWS * share / (1 - share)))])
    inputs = matrix_of(frame)[:, 0]
    np.testing.assert_allclose(inputs[:ROWS], matrix_of(column(clean))[:, 0], atol=1e-6)
    assert np.abs(inputs).max() < 11
    assert inputs[ROWS:].max() > inputs[:ROWS].max() + 1 or inputs[ROWS:].min() < inputs[:ROWS].min() - 1
    assert f"'a' has codes or outliers far outside {clean.min():g} to {clean.max():g}" in notes(frame)


@pytest.mark.parametrize(("name", "code"), [("ages", 999), ("ages", -999), ("ratings", 99), ("ratings", 98)])
def test_a_code_of_nines_needs_a_smaller_gap(name, code):
    frame = column(np.r_[CLEAN[name], [code] * 50])
    assert fitted(frame).features[0].scale == pytest.approx(CLEAN[name].std())


def test_outliers_keep_their_order():
    wrong_unit = np.sort(CLEAN["wages"][:100]) * 1e4
    inputs = matrix_of(column(np.r_[CLEAN["wages"], wrong_unit]))[:, 0]
    assert inputs[:ROWS].std() == pytest.approx(1) and (np.diff(inputs[ROWS:]) > 0).all()


def test_a_date_that_stands_for_never_is_an_outlier():
    days = pd.date_range("2020-01-01", periods=500).strftime("%Y-%m-%d").tolist()
    frame = column(days + ["9999-12-31"] * 100)
    np.testing.assert_allclose(matrix_of(frame)[:500], matrix_of(column(days)), atol=1e-6)
    assert "outside 2020-01-01 to 2021-05-14" in notes(frame)


@pytest.mark.parametrize(
    "values",
    [
        10 ** -RNG.uniform(0, 60, ROWS),
        RNG.lognormal(0, 9, ROWS),
        RNG.normal(size=ROWS) + 1e10 * (RNG.random(ROWS) < 0.5),
    ],
    ids=["p-values", "a very long tail", "two distant clusters"],
)
def test_ranks_are_taken_before_rounding(values):
    inputs = torch.from_numpy(matrix_of(column(values)))
    ranks = RankScaler.fit(inputs, torch.tensor([True])).ecdf(inputs)[:, 0]
    assert len(ranks.unique()) > 0.99 * ROWS and spearmanr(values, ranks).statistic > 0.9999
    assert "its ranks are used" in notes(column(values))


@pytest.mark.parametrize(
    "values",
    [*CLEAN.values(), RNG.lognormal(0, 1.5, ROWS), RNG.poisson(0.1, ROWS), RNG.uniform(0, 100, ROWS).round()],
)
def test_ordinary_columns_are_plain_z_scores_without_a_note(values):
    np.testing.assert_allclose(matrix_of(column(values))[:, 0], (values - values.mean()) / values.std(), atol=1e-5)
    assert not notes(column(values))


def test_studies_keep_plain_z_scores_and_fill_missing_cells():
    frame = pd.DataFrame({"a": [*range(1, 30), 999_999_999, *[None] * 10], "b": pd.Categorical(["x", None] * 20)})
    inputs = Preprocessor.fit(frame, plan_as_stored(frame)).transform(frame)
    expected = ((frame["a"] - frame["a"].mean()) / frame["a"].std(ddof=0)).fillna(0)
    np.testing.assert_allclose(inputs, np.c_[expected, np.ones(40)], atol=1e-6)

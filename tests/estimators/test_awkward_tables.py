"""Tables at the edge of what can be trained on, under every method."""

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from raysearch import TabularEncoder
from raysearch.tables.splits import MIN_ROWS
from raysearch.workflows.embed import embed

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
SMALL = {"width": 32, "depth": 2, "batch_size": 32}
METHODS = {
    "contrastive": {"augmentations": ["JR", "MM", "DO"], "corruption_rate": [0.4], "batch_norm": True, **SMALL},
    "stab": {"drop_rates": {"first_view": [0.1], "second_view": [0.3]}, **SMALL},
    "vime": SMALL,
    "subtab": SMALL,
}
RNG = np.random.default_rng(0)


def numbers(rows, columns=4):
    return pd.DataFrame(RNG.normal(size=(rows, columns))).add_prefix("x")


def n_distinct(table):
    return len(table.replace(np.inf, np.nan).drop_duplicates())


TABLES = {
    "fewer rows than a batch": numbers(MIN_ROWS),
    "a last batch of one": numbers(37),  # 33 train
    "one column": numbers(60, 1),
    "one column of two categories": pd.DataFrame({"paid": RNG.choice(["yes", "no"], 100)}),
    "all categorical": pd.DataFrame({name: RNG.choice(list("abc"), 60) for name in "uvw"}),
    "duplicate rows": pd.concat([numbers(4)] * 20),
    "nearly all rows alike": numbers(3).iloc[[0] * 57 + [1, 2, 1]],
    "infinities": numbers(60).mask(RNG.random((60, 4)) < 0.2, np.inf),
    "huge and tiny magnitudes": numbers(60) * [1e300, 1e-300, 1e18, 1],
    "one outlier": numbers(60).assign(x0=[1e30, *RNG.normal(size=59)]),
    "mostly missing": numbers(60).mask(RNG.random((60, 4)) < 0.8),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_method_trains_and_the_pick_tells_rows_apart(encoder, table, tmp_path):
    (tmp_path / "space.yaml").write_text(yaml.safe_dump(METHODS))
    embedding = encoder.set_params(space=tmp_path / "space.yaml", max_steps=4).fit_transform(table)
    results = encoder.results_
    assert set(results["method"]) == set(METHODS)
    # SubTab averages over subsets of the inputs, which makes (1, 0) and (0, 1) the same.
    unusable = results.query("status != 'ok' or steps < 4")["method"].tolist()
    assert unusable == (["subtab"] if list(table) == ["paid"] else [])
    assert np.isfinite(embedding).all()
    assert len(np.unique(embedding, axis=0)) == n_distinct(table)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_the_default_search_fuses_an_embedding_that_tells_rows_apart(encoder, table):
    embedding = TabularEncoder(max_steps=2).fit_transform(table)
    assert np.isfinite(embedding).all()
    assert len(np.unique(embedding, axis=0)) == n_distinct(table)


CELLS = [
    st.floats(),
    st.none() | st.integers(-(2**63), 2**63 - 1),
    st.none() | st.booleans(),
    st.none() | st.text('abAB é\n=,"', max_size=3),
    st.none() | st.dates().map(str),
    st.sampled_from(["1.5", "1,000.5", "$3", "n/a", "oops", "inf"]),
]


@st.composite
def tables(draw):
    """A few drawn cells fill each column but the first, which leaves something to learn."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    rows = draw(st.integers(MIN_ROWS, 50))
    pools = draw(st.lists(st.one_of(st.lists(kind, min_size=2, max_size=6) for kind in CELLS), min_size=1, max_size=4))
    columns = {f"c{i}": [pool[j] for j in rng.integers(len(pool), size=rows)] for i, pool in enumerate(pools)}
    return pd.DataFrame({"x": rng.normal(size=rows), **columns})


@settings(
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(frame=tables())
def test_any_table_embeds_alike_from_memory_from_a_saved_encoder_and_from_files(encoder, tmp_path, frame):
    expected = encoder.set_params(searcher="fusion", fuse=True).fit(frame).save(tmp_path).transform(frame)
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(TabularEncoder.load(tmp_path).transform(frame.iloc[::-7, ::-1]), expected[::-7])
    frame.to_csv(tmp_path / "table.csv", index=False)
    frame.to_parquet(tmp_path / "table.parquet")
    for name in ("table.csv", "table.parquet"):
        embed(tmp_path, tmp_path / name, tmp_path / "z.parquet")
        np.testing.assert_array_equal(pd.read_parquet(tmp_path / "z.parquet"), expected)

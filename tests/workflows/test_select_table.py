import numpy as np
import pandas as pd
import pytest

from raysearch import TabularEncoder
from raysearch.errors import InputError
from raysearch.tables.columns import ColumnChoices
from raysearch.workflows.select_plan import plan_select
from tests.in_process import TINY_SPACE, skip_reports, train_in_process

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"length": RNG.normal(2, 0.3, 60), "wings": RNG.integers(0, 5, 60), "kind": ["ant", "bee"] * 30})


@pytest.mark.parametrize(
    "changed",
    [
        TABLE.rename(columns={"length": "height"}),
        TABLE.assign(length=TABLE["length"] * 4),
        TABLE.assign(wings=TABLE["wings"] + 1),
        TABLE.assign(kind=["cat", "dog"] * 30),
    ],
    ids=["renamed", "rescaled", "shifted", "other categories"],
)
def test_a_rerun_with_the_same_inputs_from_other_columns_is_refused(changed, tmp_path, monkeypatch):
    train_in_process(monkeypatch)
    skip_reports(monkeypatch)
    (tmp_path / "space.yaml").write_text(TINY_SPACE)
    encoder = TabularEncoder(space=tmp_path / "space.yaml", max_steps=2, run=tmp_path / "run").fit(TABLE)
    saved = (tmp_path / "run/encoder/encoder.json").read_bytes()
    with pytest.raises(InputError, match="holds a different search"):
        encoder.fit(changed)
    encoder.fit(TABLE)
    assert (tmp_path / "run/encoder/encoder.json").read_bytes() == saved


def test_only_long_tables_that_hashed_text_blows_up_train_on_fewer_rows(monkeypatch, caplog):
    monkeypatch.setattr("raysearch.tables.inputs.MAX_VALUES", 10_000)
    monkeypatch.setattr("raysearch.tables.inputs.COMPACT_VALUES", 10_000)
    monkeypatch.setattr("raysearch.tables.inputs.ENOUGH_ROWS", 300)
    titles = pd.DataFrame({"title": [f"{('clerk', 'nurse')[number % 2]} unit {number}" for number in range(1_000)]})
    with caplog.at_level("INFO", "raysearch"):
        plan = plan_select(titles, "titles", ColumnChoices())
    assert (plan.matrix.train.shape, plan.matrix.validation.shape) == ((300, 128), (100, 128))
    assert len(plan.table.fingerprints) == 1_000 and "a random 300 of the 1,000 rows" in caplog.text
    for cells in (RNG.normal(size=(1_000, 40)), RNG.choice([f"c{number}" for number in range(20)], (1_000, 20))):
        assert len(plan_select(pd.DataFrame(cells), "other", ColumnChoices()).matrix.train) == 900

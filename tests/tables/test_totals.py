from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits

from raysearch.tables.columns import ColumnChoices
from raysearch.tables.files.reading import read_table
from raysearch.tables.totals import totals_rows
from raysearch.workflows.select_plan import plan_select
from tests.tables.samples import people

PEOPLE = people()


def sums(frame, columns=("age", "income"), **cells):
    return pd.DataFrame([{**frame[list(columns)].sum(), **cells}])


def stacked(*parts):
    return pd.concat(parts, ignore_index=True)


def subtotalled(frame, ends, factor=1, **cells):
    groups = [frame[first:end] for first, end in pairwise([0, *ends])]
    return stacked(*(part for group in groups for part in (group, (sums(group) * factor).assign(**cells))))


def with_subtotals(frame):
    return stacked(subtotalled(frame, [15, 16, None]), sums(frame))


LONG = people(2_500)
LAYOUTS = {
    "without a word": (stacked(PEOPLE, sums(PEOPLE)), [40]),
    "in another language": (stacked(PEOPLE, sums(PEOPLE, id="Summe")), [40]),
    "one column summed": (stacked(PEOPLE, sums(PEOPLE, ["income"])), [40]),
    "rounded, beside a mean": (stacked(PEOPLE, sums(PEOPLE, score=0.1).round({"income": -3})), [40]),
    "first": (stacked(sums(PEOPLE), PEOPLE), [0]),
    "sorted among the rows": (stacked(PEOPLE[:20], sums(PEOPLE), PEOPLE[20:]), [20]),
    "sorted near the end": (stacked(PEOPLE[:37], sums(PEOPLE), PEOPLE[37:]), [37]),
    "above a mean and a note": (
        stacked(PEOPLE, sums(PEOPLE), sums(PEOPLE) / 40, pd.DataFrame({"id": ["Source: CRM"]})),
        [40, 41, 42],
    ),
    "with subtotals": (with_subtotals(PEOPLE), [15, 17, 42, 43]),
    "long": (stacked(LONG, sums(LONG)), [2_500]),
    "long with subtotals": (with_subtotals(LONG), [15, 17, 2_502, 2_503]),
    "only the word": (PEOPLE.assign(id=[*PEOPLE["id"][:-1], "Total"]), []),
    "one large row": (stacked(PEOPLE, sums(PEOPLE) * 0.6), []),
    "over a few rows since removed": (stacked(PEOPLE[3:], sums(PEOPLE)), [37]),
    "named, over many rows since removed": (stacked(PEOPLE, sums(LONG, id="Grand Total:")), [40]),
    "named, over the first rows only": (stacked(LONG, sums(PEOPLE, id="TOTAL")), [2_500]),
    "subtotals alone": (subtotalled(PEOPLE, [15, 22, None]), [15, 23, 42]),
    "long, subtotals alone": (subtotalled(LONG, [1_200, None]), [1_200, 2_501]),
    "long, many subtotals alone": (subtotalled(LONG, range(5, 2_501, 5)), list(range(5, 3_000, 6))),
    "named subtotals that do not hold": (subtotalled(PEOPLE, [15, 22, None], 1.5, id="East Total"), [15, 23, 42]),
    "a category called total": (PEOPLE.assign(resection=["total", "subtotal", *["partial"] * 6] * 5), []),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_are_found_in_frames_and_in_text(tmp_path, layout):
    frame, expected = LAYOUTS[layout]
    frame.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    assert totals_rows(frame, name="t") == totals_rows(read_table(tmp_path / "t.csv"), name="t") == expected


def test_select_trains_as_if_the_row_were_not_there(caplog):
    clean, totalled = (plan_select(frame, "t", ColumnChoices()) for frame in (PEOPLE, stacked(PEOPLE, sums(PEOPLE))))
    np.testing.assert_array_equal(totalled.matrix.train, clean.matrix.train)
    assert "Left out row 41 of t" in caplog.text


def test_an_ignored_column_has_no_say():
    assert totals_rows(stacked(PEOPLE, sums(PEOPLE, ["income"])), name="t", skip=["Income"]) == []


def test_ordinary_tables_have_none():
    rng = np.random.default_rng(0)
    real = [load(as_frame=True).data for load in (load_digits, load_diabetes, load_breast_cancer)]
    hard = [rng.poisson(0.3, (300, 200)), rng.standard_cauchy((300, 20)), rng.pareto(0.7, (300, 20))]
    for table in [*real, *map(pd.DataFrame, hard)]:
        for rows, columns in [(30, 1), (30, 2), (30, 200), (60, 3), (300, 200)]:
            assert totals_rows(table.sample(rows, random_state=rng).iloc[:, -columns:], name="t") == []

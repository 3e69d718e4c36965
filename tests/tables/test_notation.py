"""A table's notation is decided once, from all its rows."""

import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from raysearch.errors import InputError
from raysearch.tables.columns import ColumnChoices, plan_columns
from raysearch.tables.files.reading import read_batches, read_table
from tests.tables.samples import fitted, streamed

SWAP_MARKS = str.maketrans(".,", ",.")
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(60) * 5, "D")
SALES = pd.DataFrame({"price": 1000 + np.arange(60) * 131, "rate": np.arange(60) / 8 + 1, "day": DAYS})


def written(frame, decimal=".", dates="%d/%m/%Y"):
    numbers = {name: frame[name].map("{:,}".format) for name in ("price", "rate")}
    marked = {name: text.str.translate(SWAP_MARKS) if decimal == "," else text for name, text in numbers.items()}
    return pd.DataFrame(marked).assign(day=frame["day"].dt.strftime(dates))


def edited(frame, row, **cells):
    frame = frame.copy()
    frame.loc[row, list(cells)] = list(cells.values())
    return frame


TRAINED = fitted(written(SALES))
EXPECTED = TRAINED.transform(SALES)


def decision(frame, **choices):
    return plan_columns(pd.DataFrame(frame), ColumnChoices(**choices)).columns[0]


def streamed_in_batches(frame, folder, rows, **options):
    frame.to_csv(folder / "t.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("raysearch.tables.streaming.read_batches", functools.partial(read_batches, cells=3 * rows))
        return streamed(TRAINED, folder / "t.csv", **options)


@pytest.mark.parametrize("decimal", [".", ","])
@pytest.mark.parametrize("dates", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%m.%d.%Y", "%d %b %Y", "%Y-%m-%d"])
def test_a_table_wholly_in_one_notation_gives_the_clean_result(tmp_path, caplog, decimal, dates):
    frame = written(SALES, decimal, dates)
    np.testing.assert_array_equal(fitted(frame).transform(frame), EXPECTED)
    np.testing.assert_array_equal(TRAINED.transform(frame), EXPECTED)
    np.testing.assert_array_equal(streamed_in_batches(frame, tmp_path, 7), EXPECTED)
    assert not caplog.text


def test_late_rows_settle_the_first_batch(tmp_path):
    order = np.argsort(DAYS.day > 12, kind="stable")
    sales = SALES.assign(rate=[1.375] * 50 + [2.5] * 10, day=DAYS[order])
    result = streamed_in_batches(written(sales, ",", "%m/%d/%Y"), tmp_path, 5)
    np.testing.assert_array_equal(result, TRAINED.transform(sales))


@pytest.mark.parametrize("option", [None, "."])
def test_one_odd_number_changes_no_other_row_and_is_named(tmp_path, caplog, option):
    frame = edited(written(SALES.assign(rate=2)), 41, price="2,50")
    expected = TRAINED.transform(edited(SALES.assign(rate=2).astype({"price": float}), 41, price=2.5))
    np.testing.assert_array_equal(streamed_in_batches(frame, tmp_path, 9, decimal=option), expected)
    assert "column 'price' has a cell read with a decimal comma ('2,50' in row 42)" in caplog.text


def test_the_option_wins_over_any_number_of_cells():
    column = decision({"a": ["1,234", "5,678", *["2,5"] * 30]}, decimal=".")
    assert column.summary == "2.5 to 5678"
    assert "'2,5' in row 3" in column.remark
    frame = written(SALES, ",")
    assert TRAINED.adapted(frame, decimal=".").notation.decimal["price"] == "."


@pytest.mark.parametrize("cells", [["1.545", "872", "245"], ["397,863", "515,971", "1236,056"]])
def test_the_option_of_training_holds_when_that_table_is_embedded(cells):
    frame = pd.DataFrame({"a": cells * 20})
    preprocessor = fitted(frame, decimal=".")
    np.testing.assert_array_equal(
        preprocessor.transform(frame), preprocessor.adapted(frame, decimal=".").transform(frame)
    )


def test_one_odd_cell_settles_nothing_in_a_training_table():
    with pytest.raises(InputError, match=r"'1,000' in row 1.*'2,50' in row 201.*--decimal"):
        decision({"a": [f"{1000 + row:,}" for row in range(200)] + ["2,50"]})
    with pytest.raises(InputError, match="'11/13/2024' in row 121"):
        decision(
            {"a": [f"01/{month:02}/{year}" for year in range(2010, 2020) for month in range(1, 13)] + ["11/13/2024"]}
        )


@pytest.mark.parametrize("rows", [5, 60])
def test_one_odd_cell_does_not_decide_for_an_encoder_trained_on_typed_numbers(rows):
    preprocessor, sales = fitted(SALES), SALES.assign(rate=2)[:rows]
    frame = edited(sales.assign(price=written(sales)["price"]), 0, price="2,50")
    np.testing.assert_array_equal(preprocessor.transform(frame)[1:], preprocessor.transform(sales)[1:])


def test_a_date_in_the_other_order_is_refused_by_row(tmp_path):
    pair = edited(written(SALES[7:9]).reset_index(drop=True), 1, day="11/13/2024")
    with pytest.raises(InputError, match="'11/13/2024' in row 2"):
        TRAINED.transform(pair)
    with pytest.raises(InputError, match="'11/13/2024' in row 51, but its other dates put the day first"):
        streamed_in_batches(edited(written(SALES), 50, day="11/13/2024"), tmp_path, 8)


def test_a_mark_that_the_training_values_speak_against_is_refused():
    row = written(SALES[30:31].assign(rate=2), ",")
    with pytest.raises(InputError, match=r"column 'price' holds '4\.930' in row 1.*--decimal"):
        TRAINED.transform(row)
    np.testing.assert_array_equal(TRAINED.adapted(row, decimal=",").transform(row)[:, 0], EXPECTED[30, 0])


def test_points_that_nothing_settles_are_never_read_silently():
    assert "--decimal ','" in decision({"a": ["13.500", "64.336"]}).remark
    assert not decision({"a": ["13.500", "64.336"], "b": ["0.125", "2.5"]}).remark
    for whole in ("950", "97"):
        with pytest.raises(InputError, match="--decimal"):
            decision({"a": ["13.500", "64.336", whole]})


def test_columns_keep_their_own_marks():
    frame = pd.DataFrame({"lat": ["48.137", *["52.52"] * 9], "sum": ["1.234", *["7,5"] * 9]})
    numbers = pd.DataFrame({"lat": [48.137], "sum": [1234]})
    preprocessor = fitted(frame)
    np.testing.assert_array_equal(preprocessor.transform(frame)[:1], preprocessor.transform(numbers))


def test_one_date_column_settles_another():
    column = decision({"start": ["01/02/2024", "01/03/2024"], "end": ["29/02/2024", "31/03/2024"]})
    assert column.summary == "2024-02-01 to 2024-03-01"


def outcome(compute):
    try:
        return compute().tolist()
    except InputError as error:
        return str(error).partition(", ")[2]


ROWS = st.tuples(
    st.sampled_from(["4,500", "4.500", "4500", "2,50", "4,500.25", "4.500,25", "n/a"]),
    st.sampled_from(["1.375", "1,375", "2.5", "2,5", "2"]),
    st.sampled_from(["02/11/2023", "02.11.2023", "13/11/2023", "11/13/2023", "2023-11-02"]),
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    runs=st.lists(st.tuples(ROWS, st.integers(1, 5)), min_size=1, max_size=4), batch=st.integers(1, 7), data=st.data()
)
def test_mixed_notation_reads_alike_wherever_the_batches_end(tmp_path_factory, runs, batch, data):
    folder = tmp_path_factory.mktemp("batches")
    frame = pd.DataFrame([row for row, count in runs for _ in range(count)], columns=SALES.columns)
    option = data.draw(st.sampled_from([None, None, ".", ","]))
    result = outcome(lambda: streamed_in_batches(frame, folder, batch, decimal=option))
    frame = read_table(folder / "t.csv")
    assert result == outcome(lambda: TRAINED.adapted(frame, decimal=option).transform(frame))
    if not isinstance(result, str):
        np.testing.assert_array_equal(TRAINED.adapted(frame[::-1], decimal=option).transform(frame), result)


@pytest.mark.parametrize(("decimal", "cells"), [(".", ["1,005", "3,8", "6,4"]), (",", ["1.005", "3.8", "6.4"])])
def test_an_option_that_overruled_the_training_cells_still_does_later(decimal, cells):
    frame = pd.DataFrame({"a": cells * 20})
    trained = fitted(frame, decimal=decimal)
    assert (trained.transform(frame) == trained.transform(pd.DataFrame({"a": [1005, 3.8, 6.4] * 20}))).all()

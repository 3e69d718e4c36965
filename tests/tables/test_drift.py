from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from raysearch.errors import InputError
from tests.tables.samples import fitted


def parcels(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "weight": rng.normal(70, 10, rows),
            "price": rng.lognormal(8, 1, rows) * (rng.random(rows) < 0.7),
            "rating": pd.Series(rng.integers(1, 6, rows)).mask(rng.random(rows) < 0.4),
            "depot": rng.choice(["north", "south", "east"], rows),
            "shop": [f"s{number}" for number in rng.zipf(1.7, rows)],
            "sent": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
        }
    )


TRAINED, NEW = fitted(parcels(1_000, 0)), parcels(200, 1)


def warnings_on(frame, preprocessor=TRAINED, batch=1_000):
    drift = preprocessor.new_drift()
    for first in range(0, len(frame), batch):
        preprocessor.transform(frame[first : first + batch], drift=drift)
    return drift.check("new.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weight": None}, "'weight' is missing in 100% of the rows, against 0% in training"),
        ({"depot": NEW["depot"].mask(NEW.index < 80)}, "'depot' is missing in 40% of the rows"),
        ({"rating": NEW["rating"].fillna(3)}, "'rating' is missing in 0% of the rows, against 39%"),
        ({"shop": NEW["shop"] + "x"}, "'shop' has a new or rare category in 100% of the rows"),
        ({"weight": NEW["weight"] * 2.2}, "% of its values outside the usual training range, 4"),
        ({"weight": NEW["weight"] / 1000}, "'weight' has 100% of its values outside"),
        ({"price": NEW["price"] / 1000}, "'price' has far smaller values"),
        ({"price": NEW["price"] * 100}, "'price' has "),
        ({"weight": NEW["weight"].mask(NEW.index < 6, 999_999)}, "'weight' has 6 values very far outside"),
        ({"sent": NEW["sent"] - pd.DateOffset(years=100)}, "'sent' has 100% of its values outside the usual"),
    ],
)
def test_the_changed_column_is_named_however_the_table_is_batched(change, message):
    (warning,) = warnings_on(NEW.assign(**change))
    assert message in warning
    assert warnings_on(NEW.assign(**change), batch=37) == [warning]


@pytest.mark.parametrize("training_rows", [30, 1_000])
def test_fair_samples_of_any_size_give_no_drift_warning(training_rows):
    for seed in range(3):
        preprocessor = fitted(parcels(training_rows, seed))
        for rows in (1, 1, 1, 2, 5, 30, 3_000):
            lines = warnings_on(parcels(rows, [seed, rows]), preprocessor)
            assert not [line for line in lines if "does not know" not in line]


def test_one_row_warns_only_of_an_extreme_value():
    assert not warnings_on(NEW[:1].assign(weight=130, rating=None, depot=None, shop="new"))
    assert "1 value very far outside" in warnings_on(NEW[:1].assign(weight=70_000))[0]


def test_next_years_rows_are_not_drift():
    assert not warnings_on(NEW.assign(sent=NEW["sent"] + pd.DateOffset(years=1)))


@pytest.mark.parametrize("profiles", [TRAINED.profiles, ()], ids=["format 2", "format 1"])
def test_a_table_with_nothing_usable_is_refused(profiles):
    blank = pd.DataFrame(None, NEW.index, NEW.columns)
    for frame in (blank, blank.assign(depot="west")):
        with pytest.raises(InputError, match=r"new\.csv has nothing to embed"):
            warnings_on(frame, replace(TRAINED, profiles=profiles))
    assert not warnings_on(blank[:0])


def test_a_blank_row_is_embedded_if_training_had_such_rows():
    assert not warnings_on(pd.DataFrame({"rating": [None]}), fitted(NEW[["rating"]]))


def test_an_encoder_without_profiles_still_warns():
    old = replace(TRAINED, profiles=())
    assert not warnings_on(NEW, old)
    weight, shop = warnings_on(NEW.assign(weight=NEW["weight"] * 1000, shop=None), old)
    assert "'weight' has 100% of its values outside" in weight and "'shop' is missing in 100% of the rows." in shop

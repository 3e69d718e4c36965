"""A small table with one column of each kind, and short ways to preprocess it."""

import numpy as np
import pandas as pd

from raysearch.tables.columns import ColumnChoices, plan_columns
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.streaming import stream_table


def people(rows=40):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"{row:05}" for row in range(rows)],
            "age": rng.integers(18, 80, rows),
            "income": (rng.random(rows) * 90_000).round(2),
            "score": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows).round(3)),
            "city": rng.choice(["Zürich", "New York, NY", "Paris"], rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "active": rng.random(rows) < 0.5,
        }
    )


def fitted(frame, **choices):
    return Preprocessor.fit(frame, plan_columns(frame, ColumnChoices(**choices)))


def matrix_of(frame, **choices):
    return fitted(frame, **choices).transform(frame)


def streamed(preprocessor, path, **options):
    return stream_table(
        preprocessor, path, lambda steps: np.vstack([inputs for _, inputs in steps]), width=1, **options
    )

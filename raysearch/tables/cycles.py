"""A date's place in the day, the week and the year, each as a sine and a cosine."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Cycle = Literal["hour", "weekday", "month"]
_DAYS: dict[Cycle, float] = {"hour": 1.0, "weekday": 7.0, "month": 365.2425}


def cycles_in(days: NDArray[np.float64]) -> tuple[Cycle, ...]:
    """Return the cycles that these dates vary in and go through more than once. `days` count from 1970."""
    distinct = np.unique(days[np.isfinite(days)])
    if len(distinct) < 3:
        return ()
    span, dates = distinct[-1] - distinct[0], np.unique(np.floor(distinct))
    shown: dict[Cycle, bool | np.bool] = {
        # Local midnights fall on two hours of UTC, one of them in summer.
        "hour": span > 1 and len(np.unique(np.floor(distinct % 1 * 24))) > 2,
        # The weekday of a monthly date is noise.
        "weekday": span > 7 and np.median(np.diff(dates)) < 7,
        "month": span > 300 and np.median(np.diff(dates)) < 300,
    }
    return tuple(cycle for cycle, varies in shown.items() if varies)


def cycle_inputs(days: NDArray[np.float64], cycles: tuple[Cycle, ...]) -> NDArray[np.float64]:
    """Return (rows, 2 x cycles), with zeros for a missing date."""
    turns = np.where(np.isfinite(days), days, np.nan)[:, None] / [_DAYS[cycle] for cycle in cycles] % 1
    angles = 2 * np.pi * turns
    return np.nan_to_num(np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(days), 2 * len(cycles)))

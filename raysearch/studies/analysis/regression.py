"""Accuracy regressed on uniformity and alignment."""

import numpy as np
import pandas as pd

from raysearch.studies.analysis.statistics import Estimate
from raysearch.studies.analysis.study import SPLIT

SCORES = ["uniformity", "alignment"]
_COLUMNS = [*SCORES, "accuracy"]
_CONSTANT = 1e-12


def standardised(models: pd.DataFrame) -> pd.DataFrame:
    """Return each (table, candidate)'s means over splits, in standard deviations of its table.

    Unusable models are left out, and so is a table in which one of the three columns does not vary.
    """
    usable = models[models["status"] == "ok"].dropna(subset=_COLUMNS).set_index([*SPLIT, "key"])[_COLUMNS].astype(float)
    # Centred in each split first, or a candidate that diverged in a hard split would look better than it is.
    means = (usable - usable.groupby(SPLIT).transform("mean")).groupby(["table", "key"]).mean()
    centre, spread = means.groupby("table").transform("mean"), means.groupby("table").transform("std")
    return ((means - centre) / spread.where(spread > _CONSTANT)).dropna()


def coefficients(points: pd.DataFrame) -> dict[str, Estimate]:
    """Regress accuracy on the two scores by pooled least squares, with intervals clustered by table.

    The coefficients are NaN if the points do not determine both.
    """
    x, y = points[SCORES].to_numpy(), points["accuracy"].to_numpy()
    if len(x) < len(SCORES) or np.linalg.matrix_rank(x.T @ x) < len(SCORES):
        return {name: Estimate.of(pd.Series(dtype=float)) for name in SCORES}
    inverse = np.linalg.inv(x.T @ x)
    pooled = inverse @ x.T @ y
    # What each table pulls the fit towards. These average to the pooled fit, and their variance is the sandwich's.
    pulls = pd.DataFrame(x * (y - x @ pooled)[:, None] @ inverse, points.index, SCORES).groupby("table").sum()
    by_table = pooled + len(pulls) * pulls
    return {name: Estimate.of(by_table[name]) for name in SCORES}

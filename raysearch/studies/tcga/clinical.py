"""Tell numeric clinical columns, such as an age or a survival time, from the genes of an expression table."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.tables.values.cells import to_cells
from raysearch.tables.values.numbers import read_numbers

_CLINICAL_WORDS = re.compile(
    r"(?<![a-z\d])(age|sex|gender|bmi|weight|height|stage|grade|purity|ploidy|batch|days?|months?|years?|time|status"
    r"|event|survival|death|os|dss|dfi|dfs|pfi|pfs|rfs)(?![a-z\d])"
)
_WORD_IN_LOWER_CASE = re.compile(r"^[a-z]{2}|[a-z]{4}")  # gene symbols are in capitals, but for the orf of C1orf112
_RARE = 0.05
_SAMPLE_ROWS = 500


def unlike_genes(numeric: pd.DataFrame, decimal: str | None) -> list[str]:
    """Return the columns with a clinical word in their name, or with a trait that few of the others have."""
    names = [str(name) for name in numeric.columns]
    values = _sample(numeric, decimal)
    filled = np.isfinite(values)
    values = np.where(filled, values, 0.0)
    peaks = np.abs(values).max(axis=0)
    traits = [
        np.array([bool(_WORD_IN_LOWER_CASE.search(name)) for name in names]),
        (values % 1 == 0).all(axis=0) & (peaks > 0),
        ~filled.all(axis=0),
        peaks > 3 * np.quantile(peaks, 1 - _RARE),
    ]
    odd = np.array([bool(_CLINICAL_WORDS.search(name.lower())) for name in names])
    for trait in traits:
        odd |= trait & (trait.mean() <= _RARE)
    return [name for name, yes in zip(names, odd, strict=True) if yes]


def _sample(numeric: pd.DataFrame, decimal: str | None) -> NDArray[np.float64]:
    rows = numeric.iloc[:: len(numeric) // _SAMPLE_ROWS + 1]
    return np.stack([read_numbers(to_cells(column), decimal).values for _, column in rows.items()], axis=1)

"""Scaling numbers so that neither a code such as 999999999 nor rounding to float32 hides the other cells.

Every array of cells is (columns, rows), with NaN where a cell is missing.
"""

import re

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.float64]

# An outlier in a new table must not overflow the network. No training cell gets this far in under 100 million rows.
Z_LIMIT = 1e4
# The gap before an outlier, in spans of the values on its near side. A smaller one will do before a code of nines.
_OUTLIER_GAP, _CODE_GAP = 20.0, 2.0
_CODE = re.compile(r"-?9+\.?9*[6-9]")
_SAMPLE_ROWS, _KNOTS = 2_000, 257


def sorted_cells(cells: Cells) -> Cells:
    """Sort each column, with its missing and infinite cells last, as NaN."""
    return np.sort(np.where(np.isfinite(cells), cells, np.nan), axis=1)


def quantiles(ordered: Cells, levels: list[float]) -> Cells:
    """Return (columns, levels) quantiles of sorted cells, or NaN for a column without any."""
    last = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1, 0)
    return np.take_along_axis(ordered, np.rint(last * np.array(levels)).astype(np.int64), axis=1)


def inlier_bounds(ordered: Cells) -> Cells:
    """Return (columns, 2): the lowest and highest value that a wide gap does not cut off from the rest.

    Only distinct values count, so a code is found whatever share of the cells it fills.
    """
    return np.stack([-_highest_inlier(np.sort(-ordered, axis=1)), _highest_inlier(ordered)], axis=1)


@np.errstate(over="ignore", invalid="ignore")
def _highest_inlier(ordered: Cells) -> Cells:
    highest = quantiles(ordered, [1.0])[:, 0]
    if ordered.shape[1] < 3:
        return highest
    gaps = np.diff(ordered, axis=1)
    rank = np.cumsum(gaps > 0, axis=1)  # among the distinct values, of the one above each gap
    third = rank[:, -1:] // 3
    spans = ordered[:, :-1] - np.take_along_axis(ordered, (rank <= third).sum(axis=1, keepdims=True), axis=1)
    wide = (rank > rank[:, -1:] - np.maximum(third, 1)) & (spans > 0) & (gaps > _CODE_GAP * spans)
    for column, row in np.argwhere(wide)[::-1]:
        is_code = _CODE.fullmatch(f"{ordered[column, row + 1]:.15g}")
        if is_code or gaps[column, row] > _OUTLIER_GAP * spans[column, row]:
            highest[column] = ordered[column, row]
    return highest


def moments(cells: Cells) -> tuple[Cells, Cells]:
    """Return the mean and standard deviation of each column's finite cells. A column without spread gets scale 1."""
    finite = np.isfinite(cells)
    count = np.maximum(finite.sum(axis=1), 1)
    # Squares of huge values overflow, so work in units of the largest. It also makes a constant's spread exactly 0.
    cells = np.where(finite, cells, 0.0)
    unit = np.abs(cells).max(axis=1, initial=0.0)
    cells /= np.where(unit > 0, unit, 1.0)[:, None]
    mean = cells.sum(axis=1) / count
    deviation = np.sqrt(np.square(np.where(finite, cells - mean[:, None], 0.0)).sum(axis=1) / count) * unit
    return mean * unit, np.where(deviation > 0, deviation, 1.0)


def z_scores(cells: Cells, mean: Cells, scale: Cells, limit: Cells) -> Cells:
    """Return z-scores clipped at each column's limit. A missing or infinite cell takes the mean."""
    with np.errstate(over="ignore", invalid="ignore"):
        scores = cells * 0.5  # halves cannot overflow when subtracted
        scores -= mean[:, None] * 0.5
        scores /= scale[:, None]
        scores *= 2
    scores.clip(-limit[:, None], limit[:, None], out=scores)
    np.copyto(scores, 0.0, where=~np.isfinite(cells))
    return scores


def compressed_z_scores(cells: Cells, mean: Cells, scale: Cells, bounds: Cells) -> Cells:
    """Return z-scores that grow only as log(log(z)) past the bounds: outliers keep their order, and stay near."""
    limit = np.full(len(cells), np.finfo(np.float64).max / 4)
    scores, ends = z_scores(cells, mean, scale, limit), z_scores(bounds, mean, scale, limit)
    inside = scores.clip(ends[:, :1], ends[:, 1:])
    return inside + np.sign(scores - inside) * np.log1p(np.log1p(np.abs(scores - inside)))


def lost_to_rounding(ordered: Cells, mean: Cells, scale: Cells) -> NDArray[np.bool_]:
    """Whether float32 z-scores would merge over a tenth of a column's distinct values, as they do with p-values."""
    sample = ordered[:, :: ordered.shape[1] // _SAMPLE_ROWS + 1]
    scores = z_scores(sample, mean, scale, np.full(len(sample), np.inf))
    distinct = sample[:, 1:] > sample[:, :-1]
    # With a margin, since the later steps round again.
    merged = (distinct & np.isclose(scores[:, 1:], scores[:, :-1], rtol=1e-6, atol=1e-6)).sum(axis=1)
    # A few pairs such as 0.3 and 0.1 + 0.2 are better merged.
    return merged > np.maximum(10, distinct.sum(axis=1) / 10)


def rank_knots(ordered: Cells) -> tuple[float, ...]:
    """Return evenly spaced quantiles of one sorted column, for `rank_scores`."""
    return tuple(quantiles(ordered[None], np.linspace(0, 1, _KNOTS).tolist())[0].tolist())


def rank_scores(column: Cells, knots: tuple[float, ...]) -> Cells:
    """Return each cell's rank among the knots, scaled to mean 0 and variance 1. A missing cell takes the median."""
    values, first, ties = np.unique(knots, return_index=True, return_counts=True)
    ranks = np.interp(column, values, (first + ties / 2) / len(knots))
    return np.where(np.isfinite(column) & np.isfinite(ranks), np.sqrt(12) * (ranks - 0.5), 0.0)

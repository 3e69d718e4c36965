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
    ordered = np.where(np.isfinite(cells), cells, np.nan)
    ordered.sort(axis=1)
    return ordered


def quantiles(ordered: Cells, levels: list[float]) -> Cells:
    """Return (columns, levels) quantiles of sorted cells, or NaN for a column without any."""
    last = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1, 0)
    return np.take_along_axis(ordered, np.rint(last * np.array(levels)).astype(np.int64), axis=1)


@np.errstate(over="ignore", invalid="ignore")
def inlier_bounds(ordered: Cells) -> Cells:
    """Return (columns, 2): the lowest and highest value that a wide gap does not cut off from the rest.

    Only distinct values count, so a code is found whatever share of the cells it fills.
    """
    bounds, gaps = quantiles(ordered, [0.0, 1.0]), np.diff(ordered, axis=1, prepend=-np.inf)
    is_new = gaps > 0
    values, counts = ordered[is_new], is_new.sum(axis=1)
    columns = np.flatnonzero(counts > 2)
    ends, counts = np.cumsum(counts)[columns], counts[columns]
    # Most columns have no gap that is wide even beside their middle third, and need no Python step.
    third = np.maximum((counts - 1) // 3, 1)
    middle = values[ends - 1 - third] - values[ends - counts + third]
    suspect = np.fmax.reduce(gaps[:, 1:], axis=1, initial=0.0)[columns] > _CODE_GAP * middle
    for column, end, count in zip(columns[suspect], ends[suspect], counts[suspect], strict=True):
        distinct = values[end - count : end]
        bounds[column] = -_highest_inlier(-distinct[::-1]), _highest_inlier(distinct)
    return bounds


def _highest_inlier(distinct: Cells) -> float:
    third = (len(distinct) - 1) // 3
    top = distinct[-1 - max(third, 1) :]
    gaps, spans = top[1:] - top[:-1], top[:-1] - distinct[third]
    for place in np.flatnonzero(gaps > _CODE_GAP * spans):
        if gaps[place] > _OUTLIER_GAP * spans[place] or _CODE.fullmatch(f"{top[place + 1]:.15g}"):
            return float(top[place])
    return float(distinct[-1])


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


@np.errstate(over="ignore", invalid="ignore")
def lost_to_rounding(ordered: Cells, mean: Cells, scale: Cells) -> NDArray[np.bool_]:
    """Flag the columns in which float32 z-scores would merge over a tenth of the distinct values, as with p-values."""
    sample = ordered[:, :: ordered.shape[1] // _SAMPLE_ROWS + 1]
    scores = z_scores(sample, mean, scale, np.full(len(sample), np.inf))
    distinct = sample[:, 1:] > sample[:, :-1]
    # With a margin, since the later steps round again.
    merged = (distinct & (np.diff(scores, axis=1) <= 1e-6 * (1 + np.abs(scores[:, 1:])))).sum(axis=1)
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

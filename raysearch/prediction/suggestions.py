"""Choose the rows whose labels would teach a predictor the most."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from raysearch.prediction.ensemble import Ensemble
from raysearch.prediction.learner import Predictions
from raysearch.prediction.views import FloatRows
from raysearch.tables.splits import RowNumbers

# With fewer labels a model's doubts say little, and covering the table is the better use of the next ones.
MIN_LABELS_FOR_DOUBT = 20
# The batch is drawn from this many times as many doubtful rows.
_SHORTLIST = 5
_MAX_CAREFUL_STARTS, _ITERATIONS = 500, 30


def suggest_rows(
    embedding: FloatRows, labelled: FloatRows, n: int, seed: int, doubt: Predictions | None = None
) -> RowNumbers:
    """Return `n` positions in `embedding`, which holds unlabelled rows, the most useful first.

    Without `doubt` they cover what the `labelled` rows' embeddings do not. With it, they are a varied batch of the
    most doubtful. A copy of a labelled or a chosen row comes only when no other row is left.
    """
    both = np.concatenate([labelled, embedding])
    _, first, copies = np.unique(both, axis=0, return_index=True, return_counts=True)
    known, new = first[first < len(labelled)], first >= len(labelled)
    distinct, copies = first[new] - len(labelled), copies[new]
    if len(distinct) <= n:
        return np.concatenate([np.sort(distinct), np.setdiff1d(np.arange(len(embedding)), distinct)])[:n]
    if doubt is None:
        return distinct[_typical(embedding[distinct], copies, both[known], n, seed)]
    shortlist = distinct[np.argsort(-doubt[distinct], kind="stable")[: _SHORTLIST * n]]
    return shortlist[np.sort(_typical(embedding[shortlist], np.ones(len(shortlist)), labelled[:0], n, seed))]


def doubt_of(ensemble: Ensemble, inputs: FloatRows) -> Predictions:
    """Return for each row how close its two likeliest classes are, or how much the learners disagree on a quantity."""
    if ensemble.n_classes:
        second, first = np.sort(ensemble.predict(inputs), axis=1)[:, -2:].T
        return second - first
    predicted, weights = ensemble.member_scores(inputs)[..., 0], np.array([each.weight for each in ensemble.members])
    return weights @ np.square(predicted - weights @ predicted)


def _typical(rows: FloatRows, weights: Predictions | RowNumbers, labelled: FloatRows, n: int, seed: int) -> RowNumbers:
    """Return the most central row of each of the `n` heaviest k-means clusters that hold no labelled row."""
    labelled = labelled[:_MAX_CAREFUL_STARTS]
    k = n + len(labelled)
    start = "k-means++" if k <= _MAX_CAREFUL_STARTS else "random"
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = KMeans(k, init=start, n_init=1, max_iter=_ITERATIONS, random_state=seed).fit(
            np.concatenate([rows, labelled]), sample_weight=np.r_[weights, np.ones(len(labelled))]
        )
    own, taken = np.split(clusters.labels_, [len(rows)])
    by_distance = np.argsort(np.square(rows - clusters.cluster_centers_[own]).sum(axis=1), kind="stable")
    central = np.zeros(len(rows), bool)
    central[by_distance[np.unique(own[by_distance], return_index=True)[1]]] = True
    # Rows that are not central come last. They fill the batch if rows were too alike to form enough clusters.
    return np.lexsort((-np.bincount(own, weights)[own], np.isin(own, taken), ~central))[:n]

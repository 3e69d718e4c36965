"""Forests and boosted trees on the raw columns. scikit-learn fits them, and they are kept as plain arrays."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from raysearch.prediction.learner import Predictions, Problem, Validated
from raysearch.prediction.views import FloatRows, Views

_TREES, _TREES_IN_A_FOLD, _BAGGED_TREES = 150, 40, 120
# These bound the time and the saved size when there are many labels.
_ROWS_A_TREE, _ROWS_A_BAGGED_TREE, _VALUES_A_TREE = 30_000, 10_000, 60_000
# Threads cost more than they save on smaller fits.
_THREADED_CELLS = 100_000


@dataclass(frozen=True)
class Trees:
    """A sum of decision trees. A row goes left if its `feature` is at most the `threshold`."""

    starts: NDArray[np.int64]  # (trees + 1,) each tree's first node
    children: NDArray[np.int32]  # (nodes, 2) counted within the tree; -1 at a leaf
    feature: NDArray[np.int32]  # (nodes,)
    threshold: NDArray[np.float64]  # (nodes,)
    values: FloatRows  # (leaves, all outputs or 1), in the nodes' order
    first_output: NDArray[np.int64]  # (trees,) where a tree's values are added
    baseline: NDArray[np.float64]  # (outputs,)
    logits: bool
    view: str = "inputs"

    @classmethod
    def of_forest(cls, forest: Any) -> Self:
        trees = [each.tree_ for each in forest.estimators_]
        values = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees]) / len(trees)
        return cls(
            np.cumsum([0, *(tree.node_count for tree in trees)]),
            np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees]).astype(np.int32),
            np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            np.concatenate([tree.threshold for tree in trees]),
            values.astype(np.float32),
            np.zeros(len(trees), np.int64),
            np.zeros(values.shape[1]),
            logits=False,
        )

    @classmethod
    def of_boosting(cls, model: Any, n_classes: int) -> Self:
        trees = [each.nodes for trees_of_round in model._predictors for each in trees_of_round]
        nodes, baseline = np.concatenate(trees), model._baseline_prediction.ravel()
        leaf, outputs = nodes["is_leaf"].astype(bool), np.arange(len(trees)) % len(baseline)
        if n_classes == 2:  # only the second class has trees
            outputs, baseline = outputs + 1, np.r_[0, baseline]
        return cls(
            np.cumsum([0, *map(len, trees)]),
            np.where(leaf[:, None], -1, np.c_[nodes["left"], nodes["right"]].astype(np.int32)),
            nodes["feature_idx"].astype(np.int32),
            nodes["num_threshold"].copy(),
            nodes["value"][leaf, None].astype(np.float32),
            outputs,
            baseline,
            logits=n_classes > 0,
        )

    def __call__(self, views: Views) -> Predictions:
        rows = np.ascontiguousarray(views[self.view])
        if self._n_inputs > rows.shape[1]:
            raise ValueError("a tree reads an input that the rows do not have")
        total, width = np.tile(self.baseline, (len(rows), 1)), self.values.shape[1]
        for (tree, leaf_of_node), first in zip(self._compiled, self.first_output, strict=True):
            total[:, first : first + width] += self.values[leaf_of_node[tree.apply(rows)]]
        return softmax(total, axis=1) if self.logits else total

    @cached_property
    def _n_inputs(self) -> int:
        return int(self.feature.max()) + 1

    @cached_property
    def _compiled(self) -> list[tuple[Any, NDArray[np.int64]]]:
        """Rebuild each tree for scikit-learn's compiled traversal, which is several times as fast as NumPy's."""
        from sklearn.tree._tree import NODE_DTYPE, Tree

        leaf_of_node, compiled = np.cumsum(self.children[:, 0] < 0) - 1, []
        no_categories = np.full(self._n_inputs, -1, np.intp)
        for start, end in pairwise(self.starts):
            nodes, children = np.zeros(end - start, NODE_DTYPE), self.children[start:end]
            nodes["left_child"], nodes["right_child"] = children.T
            nodes["feature"], nodes["threshold"] = self.feature[start:end], self.threshold[start:end]
            # The traversal checks no index, and these come from a file.
            inner = np.flatnonzero(children[:, 0] != -1)
            in_range = (children[inner] > inner[:, None]) & (children[inner] < len(nodes))
            if not (len(nodes) and in_range.all() and (nodes["feature"][inner] >= 0).all()):
                raise ValueError("a tree's nodes point outside it")
            tree, values = Tree(self._n_inputs, np.ones(1, np.intp), 1, no_categories), np.zeros((len(nodes), 1, 1))
            tree.__setstate__({"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": values})
            compiled.append((tree, leaf_of_node[start:end]))
        return compiled


def extra_trees(problem: Problem, *, greedy: bool) -> tuple[Validated, list[NDArray[np.float64]]]:
    """Cross-validate extra trees, and return them with each fold's feature importances.

    A `greedy` forest tries many more columns at each split, which suits tables where few of them matter.
    """
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    rows, labels = problem.views["inputs"], problem.labels
    root = math.sqrt(rows.shape[1])
    usual = root if problem.n_classes else min(rows.shape[1], 12 * root)
    settings = _forest_settings(problem, min(0.7 * rows.shape[1], 6 * root) if greedy else usual, _ROWS_A_TREE)
    kind = ExtraTreesClassifier if problem.n_classes else ExtraTreesRegressor
    by_fold, importances = [], []
    for fold, (known, scored) in enumerate(problem.folds, 1):
        forest = kind(_TREES_IN_A_FOLD, random_state=(problem.seed + fold) % 2**32, **settings)
        # Threads would add the trees up in a different order each time.
        forest.fit(rows[known], labels[known]).set_params(n_jobs=None)
        by_fold.append(scores_of(forest, rows[scored], problem.n_classes))
        importances.append(forest.feature_importances_)
    final = kind(_TREES, random_state=problem.seed, **settings)
    return Validated(problem.joined(by_fold), lambda: Trees.of_forest(final.fit(rows, labels))), importances


def random_forest(problem: Problem) -> Validated:
    """Fit a random forest, whose out-of-bag predictions stand in for cross-validation."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    rows = problem.views["inputs"]
    settings = _forest_settings(problem, min(0.4 * rows.shape[1], 3 * math.sqrt(rows.shape[1])), _ROWS_A_BAGGED_TREE)
    kind = RandomForestClassifier if problem.n_classes else RandomForestRegressor
    with warnings.catch_warnings(action="ignore"):  # that R² is undefined for a few rows
        forest = kind(_BAGGED_TREES, oob_score=True, random_state=problem.seed, **settings).fit(rows, problem.labels)
    out_of_bag = forest.oob_decision_function_ if problem.n_classes else forest.oob_prediction_[:, None]
    return Validated(out_of_bag[problem.held_out], lambda: Trees.of_forest(forest))


def boosted_trees(problem: Problem, new_model: Callable[[], Any]) -> Validated:
    rows, labels, n_classes = problem.views["inputs"], problem.labels, problem.n_classes
    by_fold = [
        scores_of(new_model().fit(rows[known], labels[known]), rows[scored], n_classes)
        for known, scored in problem.folds
    ]
    return Validated(problem.joined(by_fold), lambda: Trees.of_boosting(new_model().fit(rows, labels), n_classes))


def scores_of(model: Any, rows: FloatRows, n_classes: int) -> Predictions:
    """Apply a scikit-learn model. A class that it never saw gets probability 0."""
    if not n_classes:
        return model.predict(rows)[:, None]
    scores = np.zeros((len(rows), n_classes))
    scores[:, model.classes_] = model.predict_proba(rows)[:, : len(model.classes_)]
    return scores


def _forest_settings(problem: Problem, columns_tried: float, max_rows: int) -> dict[str, Any]:
    n_rows = min(problem.n_rows, max_rows)
    return {
        "max_features": max(1, int(columns_tried)),
        "min_samples_leaf": math.ceil(n_rows * max(problem.n_classes, 6) / _VALUES_A_TREE),
        "n_jobs": -1 if problem.views["inputs"].size > _THREADED_CELLS else None,
    } | ({"bootstrap": True, "max_samples": max_rows} if problem.n_rows > max_rows else {})

"""`train` on random and on suggested labels, beside scikit-learn's trees on the same random labels."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy.cases import DRAWS, HEADLINE, Case, Result, Searched
from raysearch.prediction.ensemble import Ensemble
from raysearch.prediction.fitting import Offer, fit_ensemble, learners_on_columns, learners_on_encoders
from raysearch.prediction.learner import Problem
from raysearch.prediction.suggestions import doubt_of, suggest_rows
from raysearch.prediction.views import MAX_GRAPH_ROWS, Representation

TREES, TRAIN, SUGGESTED, NO_PRETRAINING = "Extra trees", "train", "suggest and train", "train without the encoder"
# The number of labels after each call of `suggest`.
ROUNDS = (40, 60, 80, 100, 150, 200, 300)


def measure_labels(case: Case, folder: Path) -> Iterator[Result]:
    searched = Searched.of(case, folder / "default")
    encoder = searched.encoder()
    representation = Representation.fit(encoder, searched.seen[:MAX_GRAPH_ROWS])

    def fit(rows: np.ndarray, **options: object) -> Ensemble | None:
        classes, codes = np.unique(case.labels[rows], return_inverse=True)
        if len(classes) < 2:
            return None
        labels, n_classes = (case.labels[rows], 0) if case.is_regression else (codes, len(classes))
        return fit_ensemble(representation, searched.seen[rows], labels, n_classes, case.seed, **options)

    def result(method: str, n: int, rows: np.ndarray, ensemble: Ensemble | None) -> Result:
        if ensemble is None:  # one class is all that can be predicted
            return {"method": method, "labels": n} | _measures(case, rows, np.ones((len(searched.test), 1)))
        expected, measures = ensemble.expectation, _measures(case, rows, ensemble.predict(searched.test))
        return {"method": method, "labels": n, **measures, "expected": 100 * expected.score} | {
            "covered": 100.0 * (expected.low <= measures["score"] / 100 <= expected.high)
        }

    for n, rows in case.draws(list(DRAWS)):
        forest = (ExtraTreesRegressor if case.is_regression else ExtraTreesClassifier)(random_state=case.seed)
        forest.fit(searched.seen[rows], case.labels[rows])
        scores = forest.predict(searched.test)[:, None] if case.is_regression else forest.predict_proba(searched.test)
        yield {"method": TREES, "labels": n} | _measures(case, rows, scores)
        shared = _Remembered()
        yield result(TRAIN, n, rows, fit(rows, learners=(learners_on_encoders, shared)))
        if n in HEADLINE:
            yield result(NO_PRETRAINING, n, rows, fit(rows, learners=(shared,)))

    embedding, rows, ensemble = encoder.embed(searched.seen), np.zeros(0, np.int64), None
    for n in ROUNDS:
        pool = np.setdiff1d(np.arange(len(embedding)), rows)
        doubt = doubt_of(ensemble, searched.seen[pool]) if ensemble else None
        rows = np.r_[rows, pool[suggest_rows(embedding[pool], embedding[rows], n - len(rows), case.seed, doubt)]]
        yield result(SUGGESTED, n, rows, ensemble := fit(rows))


class _Remembered:
    """The learners on the columns, fitted once for the two blends of one draw."""

    offers: list[Offer] | None = None

    def __call__(self, problem: Problem) -> Iterator[Offer]:
        self.offers = self.offers or [
            (name, prior, replace(validated, fit=cache(validated.fit)))
            for name, prior, validated in learners_on_columns(problem)
        ]
        return iter(self.offers)


def _measures(case: Case, rows: np.ndarray, scores: np.ndarray) -> Result:
    """`scores` has a column for each class among the labelled `rows`, or one for a quantity."""
    if case.is_regression:
        return {"score": case.score(scores[:, 0])}
    probabilities = np.zeros((len(scores), max(case.labels.max(), case.test_labels.max()) + 1))
    probabilities[:, np.unique(case.labels[rows])] = scores
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    gaps = confidence - (predicted == case.test_labels)
    return {
        "score": case.score(predicted),
        # The mean gap between confidence and accuracy, over ten bins of equal size.
        "calibration error": 100
        * float(np.mean([abs(gaps[part].mean()) for part in np.array_split(confidence.argsort(), 10)])),
        "log loss": -float(np.log(probabilities[np.arange(len(scores)), case.test_labels].clip(1e-3)).mean()),
    } | ({"ROC AUC": 100 * roc_auc_score(case.test_labels, probabilities[:, 1])} if probabilities.shape[1] == 2 else {})

"""One split of one table: the rows that a search may see, the draws of labels among them, and the test rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score

from benchmarks.accuracy.tables import load
from raysearch.encoder.saved import SavedEncoder, SavedModel
from raysearch.pretraining.candidates import Candidate
from raysearch.runs.folder import RunFolder
from raysearch.runs.records import Selection
from raysearch.search.executor import InProcess, run_in_process
from raysearch.tables.columns import ColumnChoices
from raysearch.workflows.select import encoder_from
from raysearch.workflows.select_plan import SelectPlan, plan_select

MAX_ROWS, TEST_SHARE = 5_000, 0.2
# How often each number of random labels is drawn.
DRAWS = {40: 1, 100: 3, 200: 1, 300: 2, 500: 2}
HEADLINE = (100, 500)

Result = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    seed: int
    seen: pd.DataFrame
    labels: np.ndarray
    test: pd.DataFrame
    test_labels: np.ndarray

    @classmethod
    def load(cls, name: str, seed: int, data_dir: Path) -> Self:
        features, labels = load(name, data_dir)
        rows = np.random.default_rng([seed, 1]).permutation(len(labels))[:MAX_ROWS]
        test, seen = np.split(rows, [round(TEST_SHARE * len(rows))])
        return cls(name, seed, features.iloc[seen], labels[seen], features.iloc[test], labels[test])

    @property
    def is_regression(self) -> bool:
        return self.labels.dtype.kind == "f"

    def draws(self, counts: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield uniform random samples of the seen rows, or all of them where there are fewer. None is stratified."""
        for n in counts:
            for draw in range(DRAWS[n] if n < len(self.seen) else 1):
                yield n, np.random.default_rng([self.seed, n, draw]).permutation(len(self.seen))[:n]

    def score(self, predicted: np.ndarray) -> float:
        """Return the test accuracy or R², in percent."""
        if self.is_regression:
            return 100 * float(r2_score(self.test_labels, predicted))
        return 100 * float((predicted == self.test_labels).mean())

    def probe(self, method: str, seen: np.ndarray, test: np.ndarray) -> Iterator[Result]:
        """Score scikit-learn's logistic or ridge regression, at its default penalty, on a representation."""
        for n, rows in self.draws(HEADLINE):
            model = (Ridge().fit if self.is_regression else fit_probe)(seen[rows], self.labels[rows])
            yield {"method": method, "labels": n, "score": self.score(model.predict(test))}


@dataclass(frozen=True)
class Searched:
    """A finished `select` on a case's seen rows, and both parts of the case as its inputs."""

    plan: SelectPlan
    folder: RunFolder
    selection: Selection
    seen: np.ndarray
    test: np.ndarray

    @classmethod
    def of(cls, case: Case, path: Path, **options: Any) -> Self:
        plan, folder = plan_select(case.seen, case.name, ColumnChoices(), seed=case.seed, **options), RunFolder(path)
        return cls(plan, folder, search_here(plan, folder), *map(plan.preprocessor.transform, (case.seen, case.test)))

    def encoder(self, picks: Sequence[Candidate] | None = None) -> SavedEncoder:
        models = [SavedModel.load(pick, self.folder.weights_path(pick.key)) for pick in picks or self.selection.picks]
        return encoder_from(self.plan, models)

    def embedded(self, encoder: SavedEncoder) -> tuple[np.ndarray, np.ndarray]:
        return encoder.embed(self.seen), encoder.embed(self.test)


def search_here(plan: SelectPlan, folder: RunFolder) -> Selection:
    """Run `select`'s search in this process. Models stay in the folder, so a second call trains nothing."""
    with folder.claim(plan.manifest):
        return run_in_process(plan.searches, plan.candidates, plan.workloads, folder, InProcess(cpus=1))[0]


def fit_probe(features: np.ndarray, labels: np.ndarray) -> Any:
    """Fit logistic regression. Draws are not stratified, so the labels can hold a single class."""
    return (LogisticRegression(max_iter=200) if len(np.unique(labels)) > 1 else DummyClassifier()).fit(features, labels)

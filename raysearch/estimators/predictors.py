"""`select`, `train` and `predict` as a scikit-learn classifier and regressor."""

import os
import tempfile
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from raysearch.encoder.embedding import preprocessed_steps
from raysearch.errors import InputError, whole_number
from raysearch.estimators.encoder import PathLike, TabularEncoder
from raysearch.estimators.headers import header_of
from raysearch.estimators.torch_modes import plain_torch
from raysearch.prediction.expectation import Expectation
from raysearch.prediction.fitting import fit_ensemble
from raysearch.prediction.other_encoders import other_encoders
from raysearch.prediction.predictor import Predictor
from raysearch.prediction.targets import MAX_CLASSES, as_labels
from raysearch.prediction.views import MAX_GRAPH_ROWS, Representation
from raysearch.tables.in_memory import frame_of
from raysearch.tables.names import quoted
from raysearch.tables.splits import MIN_ROWS
from raysearch.tables.totals import totals_rows

_MINUS_ONE = "Most of y is -1, which is learnt as a class. If those rows have no label, make them None or NaN."
_DOCS = """Parameters
    ----------
    encoder : path, TabularEncoder or None, default=None
        A folder from `select` or `TabularEncoder.save`, or a fitted `TabularEncoder`, stays frozen. An unfitted one
        is copied and fitted on all rows, and None stands for the default. `clone` unfits an encoder, so in
        cross-validation pass a folder or a `FrozenEstimator`.
    max_steps : int or None, default=None
        Caps the pretraining of an encoder that is fitted here.
    seed : int, default=0
        Fixes the folds, the learners and the default encoder.

    Attributes
    ----------
    encoder_ : TabularEncoder
    weights_ : dict
        Each chosen learner's share of the blend, by name.
    expected_ : Expectation
        The cross-validated `score`, with the `low` and `high` ends of its 95% interval. It holds for rows drawn as
        the labelled ones were, which rows from `suggest` are not."""


class _TabularPredictor(BaseEstimator):
    def __init__(
        self, encoder: PathLike | TabularEncoder | None = None, *, max_steps: int | None = None, seed: int = 0
    ) -> None:
        self.encoder = encoder
        self.max_steps = max_steps
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the rows that have a label. `y` is None, NaN or empty in the others, which still pretrain."""
        whole_number("seed", self.seed, 0)
        frame = frame_of(X, min_rows=2, estimator=self)
        rows, cells, unlabelled = self._labelled(y, frame)
        classes, labels = self._coded(cells)
        if len(classes) > 2 and classes[0] == -1 and (labels == 0).mean() > 0.5:
            warnings.warn(_MINUS_ONE, stacklevel=2)
        encoder, run = self._fitted_encoder(frame)
        aligned, saved = encoder._aligned(frame), encoder._encoder
        for name in _copies_of(y, cells, rows, unlabelled, aligned):
            if name in encoder.columns_:
                raise InputError(f"the encoder reads column {quoted(name)}, which is y. Drop it from the table.")

        preprocessor = saved.preprocessor.adapted(aligned)
        inputs = np.concatenate(list(preprocessed_steps(preprocessor, aligned.iloc[rows], width=1)))
        sample = np.random.default_rng(self.seed).permutation(len(frame))[:MAX_GRAPH_ROWS]
        others = other_encoders(run, saved) if run else []
        with plain_torch():
            representation = Representation.fit(saved, preprocessor.transform(aligned.iloc[sample]), others)
            ensemble = fit_ensemble(representation, inputs, labels, len(classes), int(self.seed))
        target = str(y.name) if isinstance(y, pd.Series) and y.name is not None else "y"
        self._adopt(Predictor(ensemble, target, tuple(as_labels(classes.tolist()))), encoder, classes)
        validate_data(self, header_of(frame), skip_check_array=True)
        return self

    @property
    def expected_(self) -> Expectation:
        check_is_fitted(self)
        return self._predictor.ensemble.expectation

    def save(self, folder: PathLike) -> Self:
        """Write a folder for `load` and `raysearch predict`. It replaces nothing but an earlier model."""
        check_is_fitted(self)
        self._predictor.save(Path(folder))
        return self

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Read a folder that `save` or `raysearch train` wrote. A later `fit` keeps its encoder frozen."""
        predictor, loaded = Predictor.load(Path(folder)), cls(folder)
        if bool(predictor.classes) != is_classifier(loaded):
            right = "TabularClassifier" if predictor.classes else "TabularRegressor"
            raise InputError(f"{folder} holds the model of a {right}. Use {right}.load.")
        loaded._adopt(predictor, TabularEncoder.load(folder), np.array(predictor.classes))
        return loaded

    def __getstate__(self) -> dict[str, Any]:
        """Hold what was fitted as the files of `save`. skops, MLflow's format, can store no tensor."""
        state = dict(super().__getstate__())
        if state.pop("_predictor", None):
            with tempfile.TemporaryDirectory() as folder:
                self.save(folder)
                files = [file for file in Path(folder).rglob("*") if file.is_file()]
                state["_saved_files"] = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_saved_files"})
        if "_saved_files" in state:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "encoder").mkdir()
                for name, content in state["_saved_files"].items():
                    Path(folder, "encoder" if "/" in name else "", Path(name).name).write_bytes(content)
                self._predictor = Predictor.load(Path(folder))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(TabularEncoder()).input_tags
        return tags

    def _scores(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        with plain_torch():
            return self._predictor.scores(self.encoder_._aligned(X))

    def _adopt(self, predictor: Predictor, encoder: TabularEncoder, classes: NDArray[Any]) -> None:
        self._predictor, self.encoder_ = predictor, encoder
        self.weights_ = {member.name: member.weight for member in predictor.ensemble.members}
        if len(classes):
            self.classes_ = classes

    def _labelled(self, y: Any, frame: pd.DataFrame) -> tuple[NDArray[np.intp], NDArray[Any], NDArray[np.intp]]:
        """Return the rows with a label, their labels, and the rows without one. A row of totals is in neither."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        # As objects, or NumPy would turn a NaN among words, or whole numbers among NaNs, into something else.
        loose = isinstance(y, list | tuple) or (isinstance(y, pd.Series) and not isinstance(y.dtype, np.dtype))
        cells = np.asarray(y.astype(object) if isinstance(y, pd.Series) else y, object) if loose else np.asarray(y)
        cells = column_or_1d(cells, warn=True)
        check_consistent_length(frame, cells)
        usable = np.delete(np.arange(len(frame)), totals_rows(frame, name="the table"))
        has_label = _filled(cells[usable])
        rows = usable[has_label]
        if len(rows) < 2:
            raise InputError(f"y has a label for {len(rows)} sample(s), and at least 2 are needed.")
        labels = pd.Series(cells[rows]).infer_objects().to_numpy() if cells.dtype == object else cells[rows]
        return rows, labels, usable[~has_label]

    def _coded(self, labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the classes, which a regressor has none of, and the labels as the learners take them."""
        if not is_classifier(self):
            return labels[:0], check_array(labels, ensure_2d=False, dtype=np.float64, input_name="y")
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(f"y has {len(classes):,} class(es), and a classifier needs 2 to {MAX_CLASSES}.")
        return classes, codes

    def _fitted_encoder(self, frame: pd.DataFrame) -> tuple[TabularEncoder, Path | None]:
        """Return the fitted encoder, and its run folder if it has one."""
        given = self.encoder.estimator if isinstance(self.encoder, FrozenEstimator) else self.encoder
        if isinstance(given, str | os.PathLike):
            return TabularEncoder.load(given), Path(given)
        if given is not None and not isinstance(given, TabularEncoder):
            raise InputError(f"encoder is {given!r}. Give a folder, a TabularEncoder or None.")
        encoder = given
        if encoder is None or not hasattr(encoder, "columns_"):
            encoder = TabularEncoder(seed=self.seed) if given is None else clone(given)
            encoder.set_params(max_steps=encoder.max_steps if self.max_steps is None else self.max_steps)
            if len(frame) < MIN_ROWS:
                # Too few rows to pretrain on, and the networks stay at about their initial weights.
                frame = frame.iloc[np.arange(MIN_ROWS) % len(frame)]
                encoder.set_params(max_steps=1)
            encoder.fit(frame)
        return encoder, None if encoder.run is None else Path(encoder.run)


class TabularClassifier(ClassifierMixin, _TabularPredictor):
    __doc__ = f"""Pretrain on all rows of a table, and learn classes from those that have a label.

    The labels weigh, by cross-validation, linear models and kernels on the embedding, fine-tuned encoders, and trees
    and kernels on the raw columns. Probabilities are calibrated. A table is whatever `TabularEncoder` takes.

    {_DOCS}
    classes_ : ndarray

    Examples
    --------
    >>> model = TabularClassifier().fit(table, labels)  # doctest: +SKIP
    >>> TabularClassifier(encoder="run").fit(few, labels).predict_proba(new)  # doctest: +SKIP
    """

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the class probabilities as (rows, classes), in the order of `classes_`."""
        return self._scores(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's likeliest class."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]


class TabularRegressor(RegressorMixin, _TabularPredictor):
    __doc__ = f"""Pretrain on all rows of a table, and learn a quantity from those that have a label.

    The labels weigh, by cross-validation, linear models and kernels on the embedding, and trees and kernels on the
    raw columns. A table is whatever `TabularEncoder` takes.

    {_DOCS}

    Examples
    --------
    >>> TabularRegressor().fit(table, prices).predict(new)  # doctest: +SKIP
    """

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return each row's predicted value, as (rows,)."""
        return self._scores(X)[:, 0]


def _copies_of(
    y: Any, cells: NDArray[Any], rows: NDArray[np.intp], unlabelled: NDArray[np.intp], frame: pd.DataFrame
) -> list[str]:
    """Return the columns that hold y's labels, and have its name or its gaps. Another may equal a few by chance."""
    suspects: list[Any] = []
    if len(unlabelled):
        # One unlabelled row rules out most columns, which spares reading a wide table.
        empty = frame.columns[~_filled(frame.iloc[unlabelled[0]].to_numpy(object))]
        suspects = [name for name in empty if not _filled(frame[name].to_numpy(object)[unlabelled]).any()]
    if isinstance(y, pd.Series) and y.name in frame:
        suspects.append(y.name)
    found = {str(name): frame[name].to_numpy(object)[rows] for name in suspects}
    return [name for name, own in found.items() if _filled(own).all() and own.tolist() == cells.tolist()]


def _filled(cells: NDArray[Any]) -> NDArray[np.bool]:
    blank = np.array([isinstance(cell, str) and not cell.strip() for cell in cells], bool)
    return ~pd.isna(cells) & ~blank

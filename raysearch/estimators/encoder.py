"""`select` and `embed` as a scikit-learn transformer."""

import os
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import rich.style  # noqa: F401  Its import draws from `random`, and Tune would import it in the middle of a fit.
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from raysearch.encoder.embedding import embed_frame, output_names
from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import RaysearchError, whole_number
from raysearch.estimators.fitted import FittedEncoder
from raysearch.estimators.headers import has_names, header_of
from raysearch.estimators.torch_modes import plain_torch
from raysearch.runs.folder import RunFolder
from raysearch.tables.columns import ColumnChoices
from raysearch.tables.in_memory import Columns, column_choices, frame_of

PathLike = str | os.PathLike[str]

_TABLE = "the table"
_REFIT = (
    "`fit` discards the loaded encoder and trains a new one. To keep it in a pipeline, wrap it in "
    "sklearn.frozen.FrozenEstimator."
)
_READ_FROM_FILES = ("_fitted", "columns_", "results_", "pick_", "why_")


class TabularEncoder(TransformerMixin, BaseEstimator):
    """Search for a self-supervised encoder for a table, without labels, and embed rows with the pick.

    A table is a pandas or Polars frame, an Arrow table, or a dense or sparse 2-D array. The parameters are the
    options of `raysearch select`.

    Parameters
    ----------
    searcher : {"uniformity", "balance", "exhaustive", "optuna"}, your own rule or None, default=None
        The rule that picks the models. None is "uniformity", or "balance" if `fuse` is False.
    space : str, path, dict or None, default=None
        A bundled search space's name, a YAML file or a dict. None is "default", or "paper" if `fuse` is False.
    keep : int or None, default=None
        The most models to fuse. None leaves it to the searcher.
    fuse : bool, default=True
        Whether to fuse the picks with the table's columns. False gives one network's own output, as in the paper.
    budget : str or None, default=None
        A time such as "10m". The models train for as long as fits in it.
    max_steps : int or None, default=None
        The most training steps for each model.
    seed : int, default=0
        Fixes the split and every random draw.
    ids : str, int, iterable of them or None, default=None
        Columns that identify a row. They are neither trained on nor returned. An array's columns are 0, 1, ...
    ignore : str, int, iterable of them or None, default=None
        Columns to leave out, such as the label.
    categorical, numeric : str, int, iterable of them or None, default=None
        Columns to read as this type, instead of the type that their values suggest.
    use : str, int, iterable of them or None, default=None
        Columns to train on although `fit` would leave them out.
    only : str, int, iterable of them or None, default=None
        The columns to train on. All others but `ids` are ignored.
    decimal : {".", ","} or None, default=None
        The decimal mark of text whose numbers do not show which it is.
    run : path or None, default=None
        A folder that keeps the search and its report, and lets the same `fit` resume. With None nothing stays on disk.
    mlflow : bool, default=False
        Whether to log the models and the pick to MLflow.
    gpus_per_trial : float or None, default=None
        Each trial's share of a GPU, or 0 to train on CPUs. None uses a GPU if there is one.

    Attributes
    ----------
    results_ : pandas.DataFrame
        One row for each model that was trained.
    pick_ : tuple of Candidate
        The candidates that make up the encoder.
    why_ : tuple of str
        The searcher's reasons for the pick.
    columns_ : list of str
        The columns that the encoder reads.
    n_features_in_ : int
        The number of columns given to `fit`.
    feature_names_in_ : ndarray of str
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> table = load_wine(as_frame=True).data
    >>> encoder = TabularEncoder(max_steps=2).fit(table)
    >>> len(encoder.transform(table[:5]))
    5
    """

    _loaded: bool

    def __init__(
        self,
        *,
        searcher: str | Callable[..., Any] | None = None,
        space: PathLike | Mapping[Any, Any] | None = None,
        keep: int | None = None,
        fuse: bool = True,
        budget: str | None = None,
        max_steps: int | None = None,
        seed: int = 0,
        ids: Columns = None,
        ignore: Columns = None,
        categorical: Columns = None,
        numeric: Columns = None,
        use: Columns = None,
        only: Columns = None,
        decimal: str | None = None,
        run: PathLike | None = None,
        mlflow: bool = False,
        gpus_per_trial: float | None = None,
    ) -> None:
        self.searcher = searcher
        self.space = space
        self.keep = keep
        self.fuse = fuse
        self.budget = budget
        self.max_steps = max_steps
        self.seed = seed
        self.ids = ids
        self.ignore = ignore
        self.categorical = categorical
        self.numeric = numeric
        self.use = use
        self.only = only
        self.decimal = decimal
        self.run = run
        self.mlflow = mlflow
        self.gpus_per_trial = gpus_per_trial

    def fit(self, X: Any, y: Any = None) -> Self:
        """Run the search. `y` is there for pipelines, and is never read."""
        started = time.monotonic()
        # First, since a table without the columns that the loaded options name is refused below.
        if getattr(self, "_loaded", False):
            warnings.warn(_REFIT, stacklevel=2)
        # Only here, so that a loaded encoder needs neither Ray nor MLflow.
        from raysearch.estimators.compute import compute_for
        from raysearch.search.budget import Budget
        from raysearch.search.recipe import SAMPLER
        from raysearch.search.rules.own import register_rule
        from raysearch.search.spaces import as_plain, load_space
        from raysearch.tune.running import Compute
        from raysearch.workflows.select import select
        from raysearch.workflows.select_plan import plan_select

        seed = whole_number("seed", self.seed, 0)
        max_steps = None if self.max_steps is None else whole_number("max_steps", self.max_steps, 1)
        keep = None if self.keep is None else whole_number("keep", self.keep, 1)
        budget = None if self.budget is None else Budget.parse(str(self.budget), started)
        space_option = None if self.space in (None, "") else as_plain(self.space)
        space = None if space_option is None else load_space(space_option, ranges=self.searcher == SAMPLER)
        asked = Compute(gpus_per_trial=self.gpus_per_trial)
        frame, choices = frame_of(X, min_rows=2, estimator=self), self._choices()
        with plain_torch():
            plan = plan_select(
                frame,
                _TABLE,
                choices,
                space,
                searcher=register_rule(self.searcher),
                keep=keep,
                fuse=bool(self.fuse),
                budget=budget,
                seed=seed,
                max_steps=max_steps,
                space_option=space_option,
                run=None if self.run is None else Path(self.run),
            )
        if notes := plan.columns.notes():
            warnings.warn(" ".join(notes), stacklevel=2)
        with _run_folder(self.run) as run, compute_for(plan, asked) as compute, plain_torch():
            report = self.run is not None or self.mlflow
            select(plan, RunFolder(run), compute, lambda done: None, mlflow=self.mlflow, report=report)
            self._adopt(FittedEncoder.read(run))
        self._loaded = False
        validate_data(self, header_of(frame), skip_check_array=True)
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return the (rows, width) embedding. Named columns are found by name, others by position."""
        frame = self._aligned(X)
        with plain_torch():
            return embed_frame(self._encoder, frame)

    @property
    def _encoder(self) -> SavedEncoder:
        return self._fitted.encoder

    def _aligned(self, X: Any) -> pd.DataFrame:
        """Return the table as a frame whose columns have the training table's names."""
        check_is_fitted(self)
        frame = frame_of(X, min_rows=0, estimator=self)
        # Whole numbers are names too, where a frame has all that the encoder reads.
        named = hasattr(X, "columns") and set(self.columns_) <= set(map(str, frame.columns))
        if hasattr(self, "n_features_in_") and not (named or (hasattr(self, "feature_names_in_") and has_names(frame))):
            return self._by_position(frame)
        return frame

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return z0, z1, ..., whatever the inputs are called."""
        check_is_fitted(self)
        return np.array(output_names(self._encoder), dtype=object)

    def save(self, folder: PathLike) -> Self:
        """Write `encoder/` and `rows.npy` into a folder. It replaces nothing but an earlier `save`."""
        check_is_fitted(self)
        self._fitted.save(Path(folder))
        return self

    @classmethod
    def load(cls, folder: PathLike, *, candidate: str | None = None) -> Self:
        """Read a folder that `save` or `raysearch select` wrote. The parameters are those that it was trained with.

        `candidate` names a model of the run to load in place of the pick: its name in the report, or its `label` or
        `key` in `results_`. The embedding is then that network's own output.

        `fit` would train anew. In a pipeline, wrap the result in `sklearn.frozen.FrozenEstimator`.
        """
        loaded = cls()
        loaded._adopt(FittedEncoder.read(Path(folder), candidate))
        loaded._loaded = True
        return loaded.set_params(**loaded._encoder.options or {})

    def __getstate__(self) -> dict[str, Any]:
        """Hold what was fitted as the files of `encoder/`: skops, MLflow's format, can load no tensor or frame.

        The rows' fingerprints are left out, since a pickled model is often passed on. Extensions are held by name.
        """
        state = dict(super().__getstate__())
        if "_fitted" not in state:
            return state
        state["_saved_files"] = self._fitted.to_files()
        for name in ("searcher", "space"):
            if callable(state[name]) or isinstance(state[name], Mapping):
                state[name] = (self._encoder.options or {}).get(name)
        return {name: value for name, value in state.items() if name not in _READ_FROM_FILES}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_saved_files"})
        if "_saved_files" in state:
            self._adopt(FittedEncoder.from_files(state["_saved_files"]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _adopt(self, fitted: FittedEncoder) -> None:
        self._fitted, self.columns_, self.results_ = fitted, fitted.encoder.preprocessor.columns, fitted.results()
        picks = tuple(pick for selection in fitted.selections for pick in selection.picks)
        self.pick_ = picks or tuple(model.candidate for model in fitted.encoder.models)
        self.why_ = tuple(line for selection in fitted.selections for line in selection.why)

    def _choices(self) -> ColumnChoices:
        options = ("ids", "ignore", "categorical", "numeric", "use", "only")
        return column_choices(self.decimal, **{option: getattr(self, option) for option in options})

    def _by_position(self, frame: pd.DataFrame) -> pd.DataFrame:
        validate_data(self, header_of(frame), reset=False, skip_check_array=True)
        if hasattr(self, "feature_names_in_"):
            return frame.set_axis(self.feature_names_in_, axis="columns")
        return frame.set_axis(range(frame.shape[1]), axis="columns") if has_names(frame) else frame


@contextmanager
def _run_folder(given: PathLike | None) -> Iterator[Path]:
    """Yield the given folder or a temporary one, which is kept only if an error's message points into it."""
    if given is not None:
        yield Path(given)
        return
    path, keep = Path(tempfile.mkdtemp(prefix="raysearch-")), False
    try:
        yield path
    except RaysearchError as error:
        keep = str(path) in str(error)
        raise
    finally:
        if not keep:
            shutil.rmtree(path, ignore_errors=True)

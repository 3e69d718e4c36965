"""`select` and `embed` as a scikit-learn transformer."""

import io
import math
import os
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from raysearch.encoder.embedding import embed_frame, output_names
from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError, RaysearchError
from raysearch.files import write_atomically
from raysearch.runs.fingerprints import FINGERPRINTS, fingerprints_path
from raysearch.runs.folder import MANIFEST, RunFolder
from raysearch.runs.options import options_of
from raysearch.tables.columns import ColumnChoices
from raysearch.tables.files.reading import as_frame

Columns = str | int | Iterable[str | int] | None
PathLike = str | os.PathLike[str]

_TABLE = "the table"
_RESULTS = "results.parquet"
_SEARCH_FILES = (_RESULTS, "selection.json")
# Two gigabytes of float64.
MAX_SPARSE_CELLS = 250_000_000
_REFIT = (
    "`fit` discards the loaded encoder and trains a new one. To keep it in a pipeline, wrap it in "
    "sklearn.frozen.FrozenEstimator."
)
_READ_FROM_FILES = ("_encoder", "_search_files", "_fingerprints", "columns_", "results_", "pick_", "why_")


class TabularEncoder(TransformerMixin, BaseEstimator):
    """Search for a self-supervised encoder for a table, without labels, and embed rows with the pick.

    A table is a pandas or Polars frame, an Arrow table, or a dense or sparse 2-D array. The parameters are the
    options of `raysearch select`.

    Parameters
    ----------
    searcher : the rule that picks: "uniformity" (the default), "balance", "exhaustive" or "optuna".
    space : a bundled search space's name, or a YAML file. By default, "default".
    keep : the most encoders to fuse.
    fuse : False gives one network's own output, as in the paper; the defaults become "balance" and "paper".
    budget : a time such as "10m", to train for as long as fits in it.
    max_steps : caps each model's training.
    seed : fixes the split and every random draw.
    ids, ignore, categorical, numeric, use : one column or several, by name; an array's are named 0, 1, ...
    only : the columns to train on. All others but `ids` are ignored.
    decimal : "." or ",", for text whose numbers do not show their decimal mark.
    run : a folder in which to keep the search, and to resume it. By default nothing stays on disk.
    mlflow : whether to log the models and the pick to MLflow.
    gpus_per_trial : each trial's share of a GPU, or 0 for CPUs.

    Attributes
    ----------
    results_ : a frame with one row for each model that was trained.
    pick_ : a tuple of the candidates that make up the encoder, one or several.
    why_ : the searcher's reasons, as a tuple of sentences.
    columns_ : the names of the columns that the encoder reads.
    """

    _loaded: bool

    def __init__(
        self,
        *,
        searcher: str | None = None,
        space: PathLike | None = None,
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
        # Only here, so that a loaded encoder needs neither Ray nor MLflow.
        from raysearch.search.budget import Budget
        from raysearch.search.spaces import load_space
        from raysearch.tune.running import Compute
        from raysearch.workflows.select import select
        from raysearch.workflows.select_plan import plan_select

        seed = _whole("seed", self.seed, 0)
        max_steps = None if self.max_steps is None else _whole("max_steps", self.max_steps, 1)
        keep = None if self.keep is None else _whole("keep", self.keep, 1)
        budget = None if self.budget is None else Budget.parse(str(self.budget), started)
        space_option = None if self.space is None else os.fspath(self.space)
        space = load_space(space_option) if space_option else None
        compute = Compute(gpus_per_trial=self.gpus_per_trial)
        frame, choices = self._frame(X, min_rows=2), self._choices()
        plan = plan_select(
            frame,
            _TABLE,
            choices,
            space,
            searcher=self.searcher,
            keep=keep,
            fuse=bool(self.fuse),
            budget=budget,
            seed=seed,
            max_steps=max_steps,
            space_option=space_option,
            run=None if self.run is None else Path(self.run),
        )
        if getattr(self, "_loaded", False):
            del self._loaded
            warnings.warn(_REFIT, stacklevel=2)
        if notes := plan.columns.notes():
            warnings.warn(" ".join(notes), stacklevel=2)
        with _run_folder(self.run) as run:
            select(plan, RunFolder(run), compute, lambda done: None, mlflow=self.mlflow)
            self._read(run)
        validate_data(self, _header(frame), skip_check_array=True)
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return the (rows, width) embedding. Named columns are found by name, others by position."""
        frame = self._aligned(X)
        return embed_frame(self._encoder, frame)

    def _aligned(self, X: Any) -> pd.DataFrame:
        """Return the table as a frame whose columns have the training table's names."""
        check_is_fitted(self)
        frame = self._frame(X, min_rows=0)
        # Whole numbers are names too, where a frame has all that the encoder reads.
        named = hasattr(X, "columns") and set(self.columns_) <= set(map(str, frame.columns))
        if hasattr(self, "n_features_in_") and not (
            named or (hasattr(self, "feature_names_in_") and _has_names(frame))
        ):
            return self._by_position(frame)
        return frame

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """z0, z1, ..., whatever the inputs are called."""
        check_is_fitted(self)
        return np.array(output_names(self._encoder), dtype=object)

    def save(self, folder: PathLike) -> Self:
        """Write `encoder/` and `rows.npy` into a folder. It replaces nothing but an earlier `save`."""
        check_is_fitted(self)
        path = Path(folder)
        if (path / MANIFEST).exists():
            if _search_files(path) == self._search_files:
                return self
            raise InputError(f"{path} is the folder of another search, which has its own encoder. Name another.")
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Name a folder.")
        if (path / "encoder").exists() and not _holds_encoder(path):
            raise InputError(f"{path / 'encoder'} exists and is not a saved encoder. Name another folder.")
        rows = path / FINGERPRINTS
        if rows.exists() and not ((path / "encoder").exists() and rows == fingerprints_path(path)):
            raise InputError(f"{rows} exists and belongs to no saved encoder. Name another folder.")
        self._encoder.save(path)
        for earlier in (fingerprints_path(path), *(path / "encoder" / name for name in _SEARCH_FILES)):
            earlier.unlink(missing_ok=True)
        if self._fingerprints:
            write_atomically(rows, self._fingerprints)
        for name, content in self._search_files.items():
            write_atomically(path / "encoder" / name, content)
        return self

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Read a folder that `save` or `raysearch select` wrote. The parameters are those that it was trained with.

        `fit` would train anew. In a pipeline, wrap the result in `sklearn.frozen.FrozenEstimator`.
        """
        loaded = cls()
        loaded._read(Path(folder))
        loaded._loaded = True
        return loaded.set_params(**loaded._encoder.options or {})

    def __getstate__(self) -> dict[str, Any]:
        """Hold what was fitted as the files of `encoder/`: skops, MLflow's format, can load no tensor or frame.

        The rows' fingerprints are left out, since a pickled model is often passed on.
        """
        state = dict(super().__getstate__())
        if "_encoder" not in state:
            return state
        with tempfile.TemporaryDirectory() as folder:
            self.save(folder)
            state["_saved_files"] = {file.name: file.read_bytes() for file in Path(folder, "encoder").iterdir()}
        return {name: value for name, value in state.items() if name not in _READ_FROM_FILES}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_saved_files"})
        if "_saved_files" in state:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "encoder").mkdir()
                for name, content in state["_saved_files"].items():
                    Path(folder, "encoder", Path(name).name).write_bytes(content)
                self._read(Path(folder))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _read(self, path: Path) -> None:
        encoder = SavedEncoder.load(path)
        search = path if (path / MANIFEST).exists() else path / "encoder"
        files, selections = _search_files(search), RunFolder(search).selections()
        self._encoder, self._search_files = replace(encoder, options=options_of(encoder, path)), files
        rows = fingerprints_path(path)
        self._fingerprints = rows.read_bytes() if rows.exists() else b""
        self.columns_ = encoder.preprocessor.columns
        # A copy of `encoder/` alone has no record of its search.
        self.results_ = pd.read_parquet(io.BytesIO(files[_RESULTS])) if _RESULTS in files else pd.DataFrame()
        self.pick_ = tuple(pick for selection in selections for pick in selection.picks)
        self.why_ = tuple(line for selection in selections for line in selection.why)

    def _choices(self) -> ColumnChoices:
        return ColumnChoices(
            ids=_names(self.ids),
            ignore=_names(self.ignore),
            categorical=_names(self.categorical),
            numeric=_names(self.numeric),
            use=_names(self.use),
            only=_names(self.only),
            decimal=self.decimal,
        )

    def _frame(self, X: Any, *, min_rows: int) -> pd.DataFrame:
        if hasattr(X, "columns") and (isinstance(X, pd.DataFrame) or hasattr(type(X), "__arrow_c_stream__")):
            return as_frame(X)
        if isinstance(X, str | os.PathLike):
            raise InputError(f"{X} is a path. Pass the table itself, such as pandas.read_csv gives.")
        if sparse.issparse(X):
            X = _dense(X)
        # As objects, or NumPy would turn a row of numbers and words into words.
        rows = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
        array = check_array(rows, dtype=None, ensure_all_finite=False, ensure_min_samples=min_rows, estimator=self)
        return pd.DataFrame(array, copy=False)

    def _by_position(self, frame: pd.DataFrame) -> pd.DataFrame:
        validate_data(self, _header(frame), reset=False, skip_check_array=True)
        if hasattr(self, "feature_names_in_"):
            return frame.set_axis(self.feature_names_in_, axis="columns")
        return frame.set_axis(range(frame.shape[1]), axis="columns") if _has_names(frame) else frame


def _dense(matrix: Any) -> NDArray[Any]:
    if (cells := math.prod(matrix.shape)) > MAX_SPARSE_CELLS:
        raise InputError(
            f"the sparse matrix has {cells:,} cells with its zeros, and the limit is {MAX_SPARSE_CELLS:,}. "
            "Fit on a sample of its rows or on fewer columns, and transform it in batches."
        )
    return matrix.toarray()


def _has_names(frame: pd.DataFrame) -> bool:
    return list(frame.columns) != list(range(frame.shape[1]))


def _header(frame: pd.DataFrame) -> pd.DataFrame:
    """scikit-learn takes only text for names, where we take years and other numbers too."""
    return frame[:0].set_axis([str(name) for name in frame.columns], axis="columns") if _has_names(frame) else frame[:0]


def _names(columns: Columns) -> tuple[str, ...]:
    if columns is None:
        return ()
    return (
        tuple(map(str, columns)) if isinstance(columns, Iterable) and not isinstance(columns, str) else (str(columns),)
    )


def _whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) < 2**32:
        raise InputError(f"{name} is {value!r}. Give a whole number from {least} to {2**32 - 1:,}.")
    return int(value)


def _search_files(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in _SEARCH_FILES if (folder / name).exists()}


def _holds_encoder(folder: Path) -> bool:
    try:
        SavedEncoder.load(folder)
    except InputError:
        return False
    return True


@contextmanager
def _run_folder(given: PathLike | None) -> Iterator[Path]:
    """A temporary one outlives only a failure whose message points into it."""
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

"""How `select` makes an encoder from a table. By default:

1. Rank-scale the numeric inputs (`TrainingTable.prepare`).
2. Train the four candidates of search_spaces/default.yaml (`Recipe.space`).
3. Keep the four most uniform of the usable models (`Recipe.rule`).
4. Fuse their outputs with the table's own columns (`TrainingTable.encoder`).

`--space` replaces step 2 and `--searcher` step 3. `--no-fuse` is the paper's recipe: z-scores, its space and rule, and
one network's output as it is. The formulas of steps 1 and 4 are in encoder/rank_scaling.py and encoder/fusion.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from raysearch.encoder.fusion import Fusion
from raysearch.encoder.rank_scaling import RankScaler
from raysearch.encoder.saved import SavedEncoder, SavedModel
from raysearch.errors import InputError
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.registry import HOW_TO_REGISTER
from raysearch.runs.fingerprints import Fingerprints
from raysearch.runs.manifest import Manifest
from raysearch.search.prepared_table import prepare_table
from raysearch.search.rules import RULES, BestFew, Optuna
from raysearch.search.rules.keeping import Keeping
from raysearch.search.rules.rule import Rule
from raysearch.search.spaces import Space, load_space
from raysearch.tables.columns import ColumnChoices, ColumnPlan
from raysearch.tables.compact_rows import CompactRows
from raysearch.tables.matrix import Matrix
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.splits import split_rows
from raysearch.tables.totals import without_totals

DEFAULT_SEARCHER, DEFAULT_SPACE, DEFAULT_KEEP = "uniformity", "default", 4
PAPER_SEARCHER, PAPER_SPACE = "balance", "paper"
SAMPLER = "optuna"  # the one searcher that takes ranges
MAX_KEEP = 32
# Uniformity compares all pairs of validation rows.
MAX_VALIDATION_ROWS = 5_000
# Ranks and the fusion are fitted on a sample of at most this size.
_SAMPLE_ROWS, _SAMPLE_CELLS = 8_192, 2**25
_CELLS_AT_ONCE = 2**20
_OWN = f"Is it your own? {HOW_TO_REGISTER}"
_ALIASES = {"fusion": DEFAULT_SEARCHER}


@dataclass(frozen=True)
class Recipe:
    """The options `--searcher`, `--keep` and `--no-fuse`, checked and with their defaults filled in."""

    searcher: str
    keep: int | None  # None keeps what the searcher picks
    fuse: bool
    # Whether it resumes a folder of raysearch 0.1.0, whose run.json must keep its settings.
    released: bool = False
    trained: frozenset[str] = frozenset()  # the keys in such a folder's journal

    @classmethod
    def of(cls, searcher: str | None = None, keep: int | None = None, *, fuse: bool = True) -> Self:
        if searcher is None:
            searcher = DEFAULT_SEARCHER if fuse else PAPER_SEARCHER
        searcher = _ALIASES.get(searcher, searcher)
        if searcher not in RULES:
            raise InputError(f"there is no searcher {searcher!r}. Choose from {', '.join(RULES)}. {_OWN}")
        if keep is not None and not 1 <= keep <= MAX_KEEP:
            raise InputError(f"--keep is {keep}. Give a number of encoders from 1 to {MAX_KEEP}.")
        if not fuse and keep not in (None, 1):
            raise InputError(f"--no-fuse gives one network, so it cannot keep {keep}. Leave one of them out.")
        if keep is None and searcher == DEFAULT_SEARCHER:
            keep = DEFAULT_KEEP
        return cls(searcher, keep if fuse else None, fuse)

    def resuming(self, held: Manifest) -> Self:
        """Return the recipe that continues a folder. In 0.1.0 the searcher `fusion` fused, and no other did."""
        searcher = held.settings.get("--searcher", "")
        if "--no-fuse" in held.settings or _ALIASES.get(searcher, searcher) != self.searcher:
            return self
        if searcher == "fusion":
            return replace(self, searcher=searcher, released=True) if self.fuse else self
        return replace(self, keep=None, fuse=False, released=True) if self.keep in (None, 1) else self

    @property
    def settings(self) -> dict[str, Any]:
        """The options that a later command must repeat to resume the run."""
        fusing = {} if self.released else {"--no-fuse": None if self.fuse else True}
        return fusing | {"--searcher": self.searcher, "--keep": self.keep}

    def space(self) -> Space:
        """Load the space that is searched unless the user names one."""
        return load_space(DEFAULT_SPACE if self.fuse else PAPER_SPACE)

    def rule(self, space: Space, seed: int) -> Rule:
        """Return the searcher's rule, made to end in the models that the encoder will hold."""
        keep = self.keep if self.fuse else 1
        if _ALIASES.get(self.searcher, self.searcher) == DEFAULT_SEARCHER:
            return Keeping(BestFew(space, seed, keep or DEFAULT_KEEP, balanced=self.released), None, self.fuse)
        if self.searcher == SAMPLER:
            return Keeping(Optuna(space, seed, trained=self.trained), keep, self.fuse)
        return Keeping(RULES[self.searcher](space, seed), keep, self.fuse)


@dataclass(frozen=True)
class TrainingTable:
    """A table as the models train on it, with all that is needed to make an encoder of them."""

    columns: ColumnPlan
    preprocessor: Preprocessor
    matrix: Matrix  # rank-scaled if there is a `rank_scaler`
    fingerprints: Fingerprints
    inputs_fingerprint: str  # of `matrix` before rank scaling
    numeric_sample: NDArray[np.float32]  # the sample's numeric inputs before rank scaling
    rank_scaler: RankScaler | None
    seed: int

    @classmethod
    def prepare(
        cls,
        frame: pd.DataFrame,
        name: str,
        choices: ColumnChoices,
        *,
        seed: int = 0,
        fuse: bool = True,
        run: Path | None = None,
    ) -> Self:
        """Split and preprocess a table, and rank-scale it if `fuse`. `run` is a folder that may be resumed."""
        frame = without_totals(frame, name=name, skip=(*choices.ids, *choices.ignore))
        split = split_rows(len(frame), seed, max_validation=MAX_VALIDATION_ROWS)
        columns, preprocessor, matrix, fingerprints = prepare_table(frame, name, choices, split, run)
        # The rows are shuffled, so the first ones are a fair sample.
        sample = matrix.train[: min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(matrix.source))]
        inputs_fingerprint, numeric_sample = matrix.fingerprint(), sample[:, matrix.numeric]
        rank_scaler = RankScaler.fit(torch.from_numpy(sample), torch.tensor(matrix.numeric)) if fuse else None
        if rank_scaler:
            _rank_scale_in_place(matrix.train, rank_scaler)
            _rank_scale_in_place(matrix.validation, rank_scaler)
        return cls(columns, preprocessor, matrix, fingerprints, inputs_fingerprint, numeric_sample, rank_scaler, seed)

    @property
    def sample(self) -> NDArray[np.float32]:
        """Some training rows before rank scaling, rebuilt on demand so that their one-hot inputs are not held twice."""
        rows = self.matrix.train[: len(self.numeric_sample)].copy()
        rows[:, self.matrix.numeric] = self.numeric_sample
        return rows

    @torch.no_grad()
    def encoder(self, models: Sequence[SavedModel], options: dict[str, Any] | None = None) -> SavedEncoder:
        """Fuse trained models with the table's columns or, if it was prepared without `fuse`, wrap the one model."""
        if self.rank_scaler is None:
            return SavedEncoder(self.preprocessor, tuple(models), options=options)
        members = [model.as_function(self.preprocessor.source) for model in models]
        fusion = Fusion.fit(self.rank_scaler, members, torch.from_numpy(self.sample), RandomStream(self.seed))
        return SavedEncoder(self.preprocessor, tuple(models), fusion, options)


def _rank_scale_in_place(rows: NDArray[np.float32] | CompactRows, rank_scaler: RankScaler) -> None:
    if isinstance(rows, CompactRows):
        places = torch.searchsorted(torch.from_numpy(rows.starts), rank_scaler.numeric)
        rows, rank_scaler = rows.stored, replace(rank_scaler, numeric=places)
    step = max(1, _CELLS_AT_ONCE // rows.shape[1])
    for first in range(0, len(rows), step):
        rows[first : first + step] = rank_scaler.scale(torch.tensor(rows[first : first + step])).numpy()

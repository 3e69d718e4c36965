"""Train the six single augmentations under a reading, without labels, and keep their scores in a journal."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from raysearch.pretraining.augmentations import Augmentation, usable_augmentations
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.methods.contrastive import Contrastive, ContrastiveCandidate
from raysearch.pretraining.packs import outcomes_of
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.trainer import train
from raysearch.runs.journal import Journal
from raysearch.runs.records import ModelId, Record, results_table
from raysearch.studies.protocol import TEST_SHARE
from raysearch.tables.columns import plan_as_stored
from raysearch.tables.inputs import preprocess_split
from raysearch.tables.matrix import Matrix
from raysearch.tables.splits import split_rows

EXPRESSION_TABLE = "tcga-9-cancers"
MAX_ROWS = 2000
OUTPUTS = ("encoder", "head")


@dataclass(frozen=True)
class Reading:
    """A value for each setting that the paper leaves open. The defaults are those of the candidates' fields."""

    max_mixup_weight: float = 1.0
    noise_std: float = 0.5
    scored_output: str = "encoder"
    temperature: float = 1.0
    negatives: str = "both_views"
    linear_output: bool = False
    scaling: str = "z-score"

    @property
    def changes(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if value != getattr(Reading, name)}

    def on(self, table: str) -> "Reading":
        """The paper gives both the scaling and the noise for gene expression."""
        return replace(self, scaling="z-score", noise_std=0.5) if table == EXPRESSION_TABLE else self

    def candidate(self, augmentation: Augmentation, rate: float, steps: int) -> ContrastiveCandidate:
        """Settings that do not touch this augmentation keep their defaults, so that readings share its model."""
        unused = {"scaling"}
        if augmentation not in ("JM", "MM"):
            unused.add("max_mixup_weight")
        if augmentation != "GN":
            unused.add("noise_std")
        fields = {name: value for name, value in self.changes.items() if name not in unused}
        return ContrastiveCandidate.model_validate(
            {"augmentations": [augmentation], "corruption_rate": [rate], "training_steps": steps, **fields}
        )


@dataclass(frozen=True)
class Design:
    tables: tuple[str, ...]
    rates: tuple[float, ...]
    steps: int
    seed: int


class Models:
    """Trains only what the journal lacks."""

    def __init__(self, data_dir: Path, journal: Journal) -> None:
        journal.drop_torn_record()
        self._data_dir, self._journal, self._records = data_dir, journal, journal.latest()

    def under(self, reading: Reading, design: Design) -> pd.DataFrame:
        """Return a results table of each single augmentation at each rate, on each table."""
        return results_table(each for table in design.tables for each in self._on(table, reading.on(table), design))

    def _on(self, table: str, reading: Reading, design: Design) -> list[Record]:
        matrix, name = _matrix(self._data_dir / f"{table}.parquet", design.seed), f"{table} ({reading.scaling})"
        candidates = [
            reading.candidate(augmentation, rate, design.steps)
            for augmentation in usable_augmentations(has_numeric=bool(matrix.numeric.any()))
            for rate in design.rates
        ]
        missing = [each for each in candidates if ModelId(name, design.seed, each.key) not in self._records]
        for _, pack in groupby(missing, lambda each: each.shape):
            records = _train(
                list(pack), _min_max(matrix) if reading.scaling == "min-max" else matrix, name, design.seed
            )
            self._journal.append(records)
            self._records |= {record.id: record for record in records}
        return [replace(self._records[ModelId(name, design.seed, each.key)], table=table) for each in candidates]


def _train(pack: Sequence[ContrastiveCandidate], matrix: Matrix, table: str, seed: int) -> list[Record]:
    """One training gives a record for each scored output. Their seconds are CPU time, shared among them."""
    started, rows = time.process_time(), DeviceMatrix.from_matrix(matrix, torch.device("cpu"))
    method = Contrastive(pack, rows, RandomStream(seed))
    weights, histories = train(method, method.initial_weights(), method.schedule(), method.random_stream)
    records = []
    for output in OUTPUTS:
        scored = [each.replace(scored_output=output) for each in pack]
        outcomes = outcomes_of(Contrastive(scored, rows, RandomStream(seed)), weights, histories)
        records += [Record(table, seed, *each) for each in zip(scored, outcomes, strict=True)]
    return [replace(record, seconds=(time.process_time() - started) / len(records)) for record in records]


@cache
def _matrix(path: Path, seed: int) -> Matrix:
    features = pd.read_parquet(path).drop(columns="target")
    split = split_rows(len(features), seed, test_share=TEST_SHARE, max_rows=MAX_ROWS)
    return preprocess_split(features, split, path.stem, plan_as_stored(features)).matrix


def _min_max(matrix: Matrix) -> Matrix:
    """Scale each numeric input so that its training rows run from 0 to 1."""
    low, span = matrix.train.min(axis=0), np.ptp(matrix.train, axis=0)
    low, span = np.where(matrix.numeric, low, 0), np.where(matrix.numeric & (span > 0), span, 1)
    return replace(matrix, train=(matrix.train - low) / span, validation=(matrix.validation - low) / span)

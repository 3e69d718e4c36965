"""The saved encoder: preprocessing as JSON and weights as safetensors. Nothing in it can run code."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from raysearch.encoder.fusion import EncodeRows, Fusion
from raysearch.encoder.rank_scaling import RankScaler
from raysearch.errors import InputError
from raysearch.files import write_atomically, write_json
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.methods import candidate_from_json
from raysearch.pretraining.networks import Weights
from raysearch.tables.preprocessing import Preprocessor

FORMAT = 2
_DESCRIPTION, _WEIGHTS = Path("encoder", "encoder.json"), Path("encoder", "weights.safetensors")
_FUSION, _RANK_SCALER = "fusion", "rank_scaler"
# Matrix products round differently at different sizes, so every block is padded to this many rows.
_BLOCK_ROWS = 512


@dataclass(frozen=True)
class SavedModel:
    candidate: Candidate
    weights: Weights  # a pack of one

    @classmethod
    def load(cls, candidate: Candidate, weights: Path) -> "SavedModel":
        try:
            return cls(candidate, safetensors.torch.load(weights.read_bytes()))
        except (FileNotFoundError, safetensors.SafetensorError) as error:
            raise InputError(f"{weights} is missing or damaged. To train again, name a new folder with -o.") from error

    def as_function(self, source: NDArray[np.int64]) -> EncodeRows:
        network = encoder_of(self.candidate, len(source), source)
        return lambda rows: network(self.weights, rows)[0]


@dataclass(frozen=True)
class SavedEncoder:
    """A preprocessor with trained models: one model as it is, or any number of them in a fusion."""

    preprocessor: Preprocessor
    models: tuple[SavedModel, ...]
    fusion: Fusion | None = None
    options: dict[str, Any] | None = None  # those that it was trained with; format 1 did not keep them
    rank_scaler: RankScaler | None = None  # for one model that was trained on rank-scaled inputs and is not fused

    def __post_init__(self) -> None:
        if self.fusion is None and len(self.models) != 1:
            raise ValueError("several models need a fusion")

    @classmethod
    def of_model(cls, preprocessor: Preprocessor, candidate: Candidate, weights: Weights) -> "SavedEncoder":
        return cls(preprocessor, (SavedModel(candidate, weights),))

    @property
    def input_scaler(self) -> RankScaler | None:
        """The rank scaling that the models were trained on, or None if they read z-scores."""
        return self.fusion.rank_scaler if self.fusion else self.rank_scaler

    @property
    def width(self) -> int:
        return self.fusion.width if self.fusion else self.models[0].candidate.width

    @torch.inference_mode()
    @torch.autocast("cpu", enabled=False)
    def embed(self, matrix: NDArray[np.float32], order: Literal["C", "F"] = "C") -> NDArray[np.float32]:
        """Map preprocessed (rows, inputs) to (rows, width). A row's result does not depend on the other rows.

        With `order` "F" each column is contiguous, as a columnar file wants it.
        """
        members = [model.as_function(self.preprocessor.source) for model in self.models]
        embedding = np.empty((len(matrix), self.width), np.float32, order)
        block = torch.zeros(_BLOCK_ROWS, matrix.shape[1], dtype=torch.float32, device="cpu")
        for first in range(0, len(matrix), _BLOCK_ROWS):
            rows = matrix[first : first + _BLOCK_ROWS]
            block.numpy()[: len(rows)] = rows
            if self.fusion:
                embedded = self.fusion(members, block)
            else:
                embedded = members[0](self.rank_scaler.scale(block) if self.rank_scaler else block)
            torch.from_numpy(embedding[first : first + _BLOCK_ROWS]).copy_(embedded[: len(rows)])
        return embedding

    def save(self, run: Path) -> None:
        groups = {f"model{number}": model.weights for number, model in enumerate(self.models)}
        groups |= {_FUSION: self.fusion.tensors()} if self.fusion else {}
        groups |= {_RANK_SCALER: vars(self.rank_scaler)} if self.rank_scaler else {}
        weights = safetensors.torch.save(
            {f"{group}/{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}
        )
        write_atomically(run / _WEIGHTS, weights)
        description = {
            "format": FORMAT,
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "models": [model.candidate.to_json() for model in self.models],
            "options": self.options,
            "preprocessing": self.preprocessor.to_json(),
        }
        write_json(run / _DESCRIPTION, description)

    @classmethod
    def load(cls, run: Path) -> "SavedEncoder":
        remedy = "Run the `select` command that made the folder again; it resumes where it stopped."
        try:
            description, weights = json.loads((run / _DESCRIPTION).read_bytes()), (run / _WEIGHTS).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{run} holds no encoder. Name the folder of a `select` that has finished.") from None
        except ValueError as error:
            raise InputError(f"{run / _DESCRIPTION} is damaged. {remedy}") from error
        if not isinstance(description, dict):
            raise InputError(f"{run / _DESCRIPTION} is damaged. {remedy}")
        if description.get("format") not in (1, FORMAT):
            raise InputError(
                f"the encoder in {run} has format {description.get('format')}, "
                f"and this raysearch reads formats up to {FORMAT}. Upgrade raysearch."
            )
        try:
            checksum, preprocessing = description["weights_sha256"], description["preprocessing"]
            candidates = [candidate_from_json(each) for each in description["models"]]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{run / _DESCRIPTION} is damaged. {remedy}") from error
        if hashlib.sha256(weights).hexdigest() != checksum:
            raise InputError(f"{run / _WEIGHTS} is damaged or belongs to another encoder. {remedy}")
        groups: dict[str, Weights] = defaultdict(dict)
        for key, tensor in safetensors.torch.load(weights).items():
            group, _, name = key.partition("/")
            groups[group][name] = tensor
        fusion = Fusion.from_tensors(groups.pop(_FUSION)) if _FUSION in groups else None
        rank_scaler = RankScaler(**groups.pop(_RANK_SCALER)) if _RANK_SCALER in groups else None
        if len(groups) != len(candidates) or not (fusion or len(candidates) == 1):
            raise InputError(f"{run / _DESCRIPTION} is damaged. {remedy}")
        models = tuple(SavedModel(candidate, groups[f"model{number}"]) for number, candidate in enumerate(candidates))
        return cls(Preprocessor.from_json(preprocessing), models, fusion, description.get("options"), rank_scaler)

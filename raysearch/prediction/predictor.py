"""A trained predictor and its folder: JSON and safetensors, beside a copy of the encoder. Nothing in it runs code."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import safetensors.numpy
import torch
from numpy.typing import NDArray

from raysearch.encoder.embedding import preprocessed_steps
from raysearch.encoder.rank_scaling import RankScaler
from raysearch.encoder.saved import SavedEncoder, SavedModel
from raysearch.errors import InputError
from raysearch.files import write_atomically, write_json
from raysearch.prediction.ensemble import Ensemble, Member
from raysearch.prediction.expectation import Expectation
from raysearch.prediction.kernels import Kernel, Linear
from raysearch.prediction.learner import Predictions
from raysearch.prediction.networks import FineTuned
from raysearch.prediction.targets import Label
from raysearch.prediction.trees import Trees
from raysearch.prediction.views import NeighbourGraph, Representation
from raysearch.pretraining.methods import candidate_from_json
from raysearch.tables.preprocessing import Preprocessor

FORMAT = 1
PREDICTION, PROBABILITY = "prediction", "probability_"
_DESCRIPTION, _ARRAYS, _ENCODER = "model.json", "model.safetensors", "encoder"
# These names, and the fields of these classes, are the file format.
_PARTS: dict[str, type] = {"linear": Linear, "kernel": Kernel, "trees": Trees, "fine_tuned": FineTuned}


@dataclass(frozen=True)
class Predictor:
    ensemble: Ensemble
    target: str
    classes: tuple[Label, ...]  # as the user wrote them; empty in a regression

    @property
    def preprocessor(self) -> Preprocessor:
        return self.ensemble.representation.encoder.preprocessor

    @property
    def output_names(self) -> list[str]:
        return [PREDICTION, *(f"{PROBABILITY}{label}" for label in self.classes)]

    @property
    def width(self) -> int:
        """The approximate number of float32 values that the work on one row holds at once."""
        return 2 * (len(self.ensemble.members) + 4) * len(self.output_names)

    def scores(self, frame: pd.DataFrame) -> Predictions:
        """Predict a table in memory, as `Ensemble.predict` does preprocessed rows."""
        steps = preprocessed_steps(self.preprocessor, frame, self.width)
        return np.concatenate([self.ensemble.predict(inputs) for inputs in steps])

    def columns(self, scores: Predictions) -> dict[str, NDArray[Any]]:
        """Return a column for each of `output_names`."""
        columns = [np.array(self.classes)[scores.argmax(axis=1)], *scores.T] if self.classes else [scores[:, 0]]
        return dict(zip(self.output_names, columns, strict=True))

    def save(self, folder: Path) -> None:
        """Write the model's files, and leave any others. An earlier model is replaced only once this one is whole."""
        check_model_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", suffix=".partial", dir=folder) as scratch:
            self._write(Path(scratch))
            for file in [file for file in sorted(Path(scratch).rglob("*")) if file.is_file()]:
                place = folder / file.relative_to(scratch)
                place.parent.mkdir(exist_ok=True)
                file.replace(place)

    def _write(self, folder: Path) -> None:
        ensemble, representation = self.ensemble, self.ensemble.representation
        kinds = {part: kind for kind, part in _PARTS.items()}
        arrays: dict[str, NDArray[Any]] = {}
        content = {
            "learners": [
                {"name": each.name, "weight": each.weight, "kind": kinds[type(each.part)], "fitted": each.part}
                for each in ensemble.members
            ],
            "output": ensemble.output,
            "quantiles": representation.rank_scaler,
            "graph": representation.graph,
            "other_encoders": {
                name: {"candidate": model.candidate.to_json(), "weights": model.weights}
                for name, model in representation.others.items()
            },
        }
        description = {
            "format": FORMAT,
            "target": self.target,
            "classes": self.classes,
            "labels": ensemble.n_labels,
            "expected": asdict(ensemble.expectation),
        } | _without_arrays(content, arrays)
        representation.encoder.save(folder)
        write_atomically(folder / _ARRAYS, safetensors.numpy.save(arrays))
        files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
        checksums = {file.relative_to(folder).as_posix(): _sha256(file) for file in files}
        write_json(folder / _DESCRIPTION, description | {"sha256": checksums})

    @classmethod
    def load(cls, folder: Path) -> Self:
        damaged = "is missing or damaged. Run `raysearch train` again."
        if not (folder / _DESCRIPTION).is_file():
            remedy = "It holds an encoder: `train` makes a model from that" if (folder / _ENCODER).is_dir() else ""
            raise InputError(f"{folder} holds no model. {remedy or 'Name a folder that `train` wrote'}.")
        try:
            description = json.loads((folder / _DESCRIPTION).read_bytes())
            if description["format"] != FORMAT:
                raise InputError(
                    f"the model in {folder} has format {description['format']!r}, and this raysearch reads format "
                    f"{FORMAT}. Upgrade raysearch."
                )
            for name, checksum in description["sha256"].items():
                if not (folder / name).is_file() or _sha256(folder / name) != checksum:
                    raise InputError(f"{folder / name} {damaged}")
            saved = _with_arrays(description, safetensors.numpy.load((folder / _ARRAYS).read_bytes()))
            loaded = cls(_ensemble(saved, SavedEncoder.load(folder)), saved["target"], tuple(saved["classes"]))
            # Whatever does not fit together fails here, and not halfway through a table.
            loaded.columns(loaded.ensemble.predict(np.zeros((1, len(loaded.preprocessor.source)), np.float32)))
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{folder / _DESCRIPTION} {damaged}") from error
        return loaded


def check_model_folder(folder: Path) -> None:
    """Refuse to write a model anywhere but in a new or empty folder, or over an earlier model."""
    if not folder.exists() or (folder.is_dir() and all(each.suffix == ".partial" for each in folder.iterdir())):
        return
    try:
        is_model = {"format", "learners", "sha256"} <= set(json.loads((folder / _DESCRIPTION).read_bytes()))
    except (OSError, ValueError, TypeError):
        is_model = False
    if not is_model:
        raise InputError(f"{folder} exists and is not a model that `train` wrote. Name a new or empty folder.")


def _ensemble(saved: dict[str, Any], encoder: SavedEncoder) -> Ensemble:
    representation = Representation(
        encoder,
        RankScaler(**_tensors(saved["quantiles"])),
        NeighbourGraph(**saved["graph"]) if saved["graph"] else None,
        {
            name: SavedModel(candidate_from_json(each["candidate"]), _tensors(each["weights"]))
            for name, each in saved["other_encoders"].items()
        },
    )
    members = [
        Member(each["name"], each["weight"], _PARTS[each["kind"]](**each["fitted"])) for each in saved["learners"]
    ]
    first, second = saved["output"]
    expected = Expectation(**saved["expected"])
    return Ensemble(representation, members, len(saved["classes"]), (first, second), saved["labels"], expected)


def _without_arrays(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """Return `value` as JSON, with each array moved to `arrays` and {"array": its key} in its place."""
    if isinstance(value, np.ndarray | torch.Tensor):
        arrays[key := str(len(arrays))] = np.ascontiguousarray(value.numpy() if torch.is_tensor(value) else value)
        return {"array": key}
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return {name: _without_arrays(each, arrays) for name, each in value.items()}
    return [_without_arrays(each, arrays) for each in value] if isinstance(value, list | tuple) else value


def _with_arrays(value: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    if isinstance(value, dict):
        if value.keys() == {"array"}:
            return arrays[value["array"]]
        return {name: _with_arrays(each, arrays) for name, each in value.items()}
    return [_with_arrays(each, arrays) for each in value] if isinstance(value, list) else value


def _tensors(arrays: Mapping[str, NDArray[Any]]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

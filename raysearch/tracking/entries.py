"""Runs and models for MLflow, described as plain values that can be sent to another process."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

RunStatus = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]
# The tags that identify our runs in a store. The UI hides tags that start with `mlflow.`.
FOLDER, KEY, DIGEST = "mlflow.raysearch.folder", "mlflow.raysearch.key", "mlflow.raysearch.digest"
TOP = "top"  # the key of a folder's top run


@dataclass(frozen=True)
class Source:
    """The run folder that the entries come from."""

    id: str
    experiment: str  # unless the environment names one
    experiment_tags: dict[str, str]
    lock: str  # a file, held by whoever logs this folder


@dataclass(frozen=True)
class ModelFolder:
    """A folder to log as a pyfunc model. MLflow passes its copy to `_load_pyfunc` in the module `loader`."""

    path: Path
    loader: str
    name: str  # of the tag that gets the model's URI, and the end of the model's own name
    signature: dict[str, str] | None = None  # as `ModelSignature.to_dict` gives it
    digest: str = ""  # a hash of the content, where one run can have several models in turn


@dataclass(frozen=True)
class Entry:
    """One MLflow run. Its parent must be sent before it."""

    key: str  # unique in its run folder
    parent: str | None
    name: str
    start: int  # milliseconds since the epoch
    seconds: float = 0.0
    status: RunStatus = "FINISHED"
    description: str = ""  # Markdown
    params: dict[str, str] = field(default_factory=dict)  # MLflow refuses to change these
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    artifacts: dict[str, str] = field(default_factory=dict)  # a file's path in `folder`, and a hash of its content
    tables: dict[str, str] = field(default_factory=dict)  # a file's name, and a table in pandas' "split" JSON
    model: ModelFolder | None = None
    folder: str = ""


@dataclass(frozen=True)
class Step:
    """A finished command, to be logged under the top run of a folder if the store has that run."""

    folder_id: str
    entry: Entry


def as_params(values: Mapping[str, Any]) -> dict[str, str]:
    """Return the values that are set, as text, under names without an option's dashes."""
    return {_valid_name(name.lstrip("-")): str(value) for name, value in values.items() if value is not None}


def as_metrics(values: Mapping[str, float | None]) -> dict[str, float]:
    """Return the finite values, rounded, since MLflow's lists print every digit."""
    return {
        _valid_name(name): float(value if value == round(value) else f"{value:.6g}")
        for name, value in values.items()
        if value is not None and math.isfinite(value)
    }


def _valid_name(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)

"""Opens a `TabularEncoder` that raysearch 0.1.0 pickled. Such a pickle names this module first, so it cannot move.

Its contents are written out as the files of format 1, which every version reads.
"""

import hashlib
import json
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import safetensors.torch

from raysearch.estimators import encoder

# The other classes that the pickle names and that are gone. Only their attributes are needed.
for _module, _classes in {
    "raysearch.runs.encoder": ("SavedEncoder", "Model"),
    "raysearch.pretraining.fusion": ("Fusion",),
    "raysearch.pretraining.quantiles": ("Quantiles",),
}.items():
    vars(sys.modules.setdefault(_module, ModuleType(_module))).update(dict.fromkeys(_classes, SimpleNamespace))


class TabularEncoder(encoder.TabularEncoder):
    """A stand-in that turns into the current `TabularEncoder` as it is unpickled."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__class__ = encoder.TabularEncoder
        state = vars(encoder.TabularEncoder()) | state  # parameters that came later take their defaults
        if "_encoder" in state:
            state["_saved_files"] = state.pop("_search_files") | _format_1_files(state.pop("_encoder"))
        state["fuse"] = state["searcher"] == "fusion"
        self.__setstate__(state)


def _format_1_files(saved: SimpleNamespace) -> dict[str, bytes]:
    groups = {f"model{number}": model.weights for number, model in enumerate(saved.models)}
    if saved.fusion:
        groups["fusion"] = vars(vars(saved.fusion).pop("quantiles")) | vars(saved.fusion)
    weights = safetensors.torch.save(
        {f"{group}/{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}
    )
    preprocessing: dict[str, Any] = dict(vars(saved.preprocessor), format=1)
    preprocessing["columns"] = [vars(feature) for feature in preprocessing.pop("features")]
    description = {
        "format": 1,
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "models": [vars(model.candidate) for model in saved.models],
        "preprocessing": preprocessing,
    }
    return {"encoder.json": json.dumps(description).encode(), "weights.safetensors": weights}

"""Computing the scores that a user has registered."""

import math
from collections.abc import Sequence

from torch import Tensor

from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.registry import registered


def own_scores(names: Sequence[str], embeddings: Tensor, rows: DeviceMatrix) -> list[dict[str, float | None]]:
    """Score each model's embedding of the validation rows. `embeddings` is (models, rows, width)."""
    return [{name: _score(name, embedding, rows) for name in names} for embedding in embeddings.unbind()]


def _score(name: str, embedding: Tensor, rows: DeviceMatrix) -> float | None:
    if not embedding.isfinite().all():
        return None
    # Copies, since the function may work in place.
    result = registered("score", name)(embedding.clone(), rows.validation[:].clone())
    try:
        value = float(result)
    except (TypeError, ValueError, RuntimeError):
        raise ValueError(f"the score {name!r} must return one number, not {result!r:.60}") from None
    return value if math.isfinite(value) else None

"""Recognising the rows that pretraining saw, without keeping their cells."""

import hashlib
import io
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.files import write_atomically
from raysearch.tables.features import Feature, Scaled
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.scaling import Z_LIMIT

Fingerprints = NDArray[np.uint64]

FINGERPRINTS = "rows.npy"
_BLOCK_VALUES = 16_000_000


def fingerprints_of(frame: pd.DataFrame, preprocessor: Preprocessor) -> Fingerprints:
    """Return a hash of what the encoder reads in each row, whatever the file's format and column order."""
    reader = replace(preprocessor, features=tuple(map(_uncentred, preprocessor.features))).adapted(frame)
    step = max(1, _BLOCK_VALUES // len(reader.source))
    digests = bytearray()
    for first in range(0, len(frame), step):
        # Adding zero turns -0.0 into 0.0.
        for row in reader.transform(frame.iloc[first : first + step]) + np.float32(0):
            digests += hashlib.blake2b(row, digest_size=8).digest()
    return np.frombuffer(digests, "<u8")


def _uncentred(feature: Feature) -> Feature:
    """Return a feature that only divides numbers by a power of two.

    A float32 cell and its decimal text then agree, unlike their z-scores.
    """
    if not isinstance(feature, Scaled):
        return feature
    _, exponent = math.frexp(max(abs(feature.mean), feature.scale))
    return replace(feature, mean=0.0, scale=math.ldexp(0.5, exponent), limit=Z_LIMIT, bounds=(), knots=(), cycles=())


def save_fingerprints(run: Path, fingerprints: Fingerprints) -> None:
    buffer = io.BytesIO()
    np.save(buffer, np.sort(fingerprints))
    write_atomically(run / FINGERPRINTS, buffer.getvalue())


def fingerprints_path(folder: Path) -> Path:
    """Return the path of a folder's row fingerprints.

    They lie outside `encoder/`, which gets shared. In format 1, `save` put them inside.
    """
    earlier = folder / "encoder" / FINGERPRINTS
    return earlier if earlier.exists() else folder / FINGERPRINTS


def count_seen(run: Path, frame: pd.DataFrame, preprocessor: Preprocessor) -> int | None:
    """Count the rows of `frame` that the run was given. Return None if its folder keeps no fingerprints."""
    path = fingerprints_path(run)
    try:
        seen = np.load(path)
    except FileNotFoundError:
        return None
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is damaged. Delete it, or run the same `select` again.") from error
    return int(pd.Series(fingerprints_of(frame, preprocessor)).isin(seen).sum())

"""The state of a fitted `TabularEncoder`, and the files that it is saved in."""

import io
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.files import write_atomically
from raysearch.runs.fingerprints import FINGERPRINTS, fingerprints_path
from raysearch.runs.folder import MANIFEST, RunFolder
from raysearch.runs.options import options_of
from raysearch.runs.records import Selection
from raysearch.workflows.candidates import load_encoder

_RESULTS = "results.parquet"
_SEARCH_FILES = (_RESULTS, "selection.json")


@dataclass(frozen=True)
class FittedEncoder:
    """An encoder with the record of its search. A copy of a run's `encoder/` alone has no such record."""

    encoder: SavedEncoder
    selections: list[Selection]
    search_files: dict[str, bytes]
    fingerprints: bytes  # the content of rows.npy

    @classmethod
    def read(cls, path: Path, candidate: str | None = None) -> Self:
        """Read a run folder, or one that `save` wrote. A `candidate` takes the place of the pick and its reasons."""
        encoder, rows = load_encoder(path, candidate), fingerprints_path(path)
        search = path if (path / MANIFEST).exists() else path / "encoder"
        return cls(
            replace(encoder, options=options_of(encoder, path)),
            RunFolder(search).selections() if candidate is None else [],
            _search_files(search, _SEARCH_FILES if candidate is None else (_RESULTS,)),
            rows.read_bytes() if rows.exists() else b"",
        )

    def results(self) -> pd.DataFrame:
        content = self.search_files.get(_RESULTS)
        return pd.read_parquet(io.BytesIO(content)) if content else pd.DataFrame()

    def save(self, path: Path) -> None:
        """Write `encoder/` and `rows.npy`, and replace nothing but an earlier `save`."""
        if (path / MANIFEST).exists():
            if _search_files(path) == self.search_files:
                return
            raise InputError(f"{path} is the folder of another search, which has its own encoder. Name another.")
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Name a folder.")
        if (path / "encoder").exists() and not _holds_encoder(path):
            raise InputError(f"{path / 'encoder'} exists and is not a saved encoder. Name another folder.")
        rows = path / FINGERPRINTS
        if rows.exists() and not ((path / "encoder").exists() and rows == fingerprints_path(path)):
            raise InputError(f"{rows} exists and belongs to no saved encoder. Name another folder.")
        self.encoder.save(path)
        for earlier in (fingerprints_path(path), *(path / "encoder" / name for name in _SEARCH_FILES)):
            earlier.unlink(missing_ok=True)
        if self.fingerprints:
            write_atomically(rows, self.fingerprints)
        for name, content in self.search_files.items():
            write_atomically(path / "encoder" / name, content)

    def to_files(self) -> dict[str, bytes]:
        """Return the files of `encoder/` by name. The rows' fingerprints are not among them."""
        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder))
            return {file.name: file.read_bytes() for file in Path(folder, "encoder").iterdir()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "encoder").mkdir()
            for name, content in files.items():
                Path(folder, "encoder", Path(name).name).write_bytes(content)
            return cls.read(Path(folder))


def _search_files(folder: Path, names: tuple[str, ...] = _SEARCH_FILES) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}


def _holds_encoder(folder: Path) -> bool:
    try:
        SavedEncoder.load(folder)
    except InputError:
        return False
    return True

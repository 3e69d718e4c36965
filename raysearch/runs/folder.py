"""The run folder, which holds everything that a run leaves behind."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from raysearch.errors import InputError
from raysearch.files import PARTIAL, write_atomically, write_json
from raysearch.runs.journal import Journal
from raysearch.runs.manifest import Manifest
from raysearch.runs.records import Selection, results_table

MANIFEST, LOCK = "run.json", ".lock"
_SELECTIONS = TypeAdapter(dict[str, list[Selection]])


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def journal(self) -> Journal:
        return Journal(self.path / "journal.jsonl")

    @property
    def ray_log(self) -> Path:
        return self.path / "ray.log"

    def manifest(self) -> Manifest:
        try:
            return Manifest.model_validate_json((self.path / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{self.path} is not a run folder: it has no {MANIFEST}.") from None
        except ValidationError as error:
            raise InputError(f"{self.path / MANIFEST} is damaged, or was written by a newer raysearch.") from error

    def continued_by(self, wanted: Manifest) -> Manifest:
        """Return the manifest that the folder would have after running `wanted`, or raise InputError.

        Changes nothing.
        """
        if not (self.path / MANIFEST).exists():
            if self.path.exists() and not self._is_empty_folder():
                raise InputError(f"{self.path} exists and is not a run folder. Name a new or empty folder with -o.")
            return wanted
        held = self.manifest()
        if conflict := held.conflict_with(wanted):
            raise InputError(f"{self.path} holds a different search: {conflict}. Name another folder with -o.")
        return wanted.model_copy(update={"id": held.id, "started": held.started})

    @contextmanager
    def claim(self, wanted: Manifest) -> Iterator[None]:
        """Start or continue a run, as the folder's only writer."""
        self.continued_by(wanted)
        with self.locked():
            # Checked again: another command may have made the folder in the meantime.
            write_json(self.path / MANIFEST, self.continued_by(wanted).model_dump(mode="json"))
            self.journal.drop_torn_record()
            yield

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path} is in use by another run. Wait for it, or name another with -o.") from None
        with lock:
            yield

    def save_weights(self, key: str, safetensors: bytes) -> None:
        write_atomically(self.weights_path(key), safetensors)

    def weights_path(self, key: str) -> Path:
        return self.path / "weights" / f"{key}.safetensors"

    def results(self) -> pd.DataFrame:
        return results_table(self.journal.latest().values())

    def selections(self) -> list[Selection]:
        """Read how each search ended. The list is empty until the run has finished once."""
        path = self.path / "selection.json"
        try:
            return _SELECTIONS.validate_json(path.read_bytes())["searches"] if path.exists() else []
        except (KeyError, ValidationError) as error:
            raise InputError(f"{path} is damaged. The command that made the folder writes it again.") from error

    def finish(self, selections: Sequence[Selection]) -> None:
        write_atomically(self.path / "results.parquet", self.results().to_parquet(index=False))
        write_json(self.path / "selection.json", _SELECTIONS.dump_python({"searches": list(selections)}, mode="json"))

    def _is_empty_folder(self) -> bool:
        return self.path.is_dir() and all(each.name in (LOCK, MANIFEST + PARTIAL) for each in self.path.iterdir())

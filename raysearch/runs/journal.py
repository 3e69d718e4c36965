"""The journal: one line of JSON for each finished pack. A line counts once its newline is written."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from raysearch.errors import InputError
from raysearch.files import write_durably
from raysearch.runs.records import ModelId, Record

_PACK = TypeAdapter(list[Record])


@dataclass(frozen=True)
class Journal:
    path: Path

    def read_from(self, offset: int) -> tuple[list[Record], int]:
        """Return the records after byte `offset`, and the offset for the next call. Safe while the driver appends."""
        if not self.path.exists():
            return [], offset
        records: list[Record] = []
        with self.path.open("rb") as file:
            file.seek(offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                try:
                    records += _PACK.validate_json(line)
                except ValidationError as error:
                    raise InputError(
                        f"{self.path} is damaged in the line that starts with {line[:60]!r}. "
                        "Delete that line and run the command again to retrain its models."
                    ) from error
                offset += len(line)
        return records, offset

    def latest(self) -> dict[ModelId, Record]:
        """Return each model's last record.

        A model that failed is trained again by the next run, so it can have several.
        """
        return {record.id: record for record in self.read_from(0)[0]}

    def append(self, pack: Sequence[Record]) -> None:
        write_durably(self.path, _PACK.dump_json(list(pack)) + b"\n", "ab")

    def drop_torn_record(self) -> None:
        """Remove what a crash left of a last line, so that the next one starts afresh."""
        if self.path.exists():
            os.truncate(self.path, self.path.read_bytes().rfind(b"\n") + 1)

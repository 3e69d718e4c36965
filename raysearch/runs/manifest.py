"""run.json: which search a run folder holds."""

import uuid
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field


class Manifest(BaseModel):
    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    command: str
    # Each table's name, with a fingerprint of its rows.
    tables: dict[str, str]
    # A fingerprint of the columns' names, scales and categories, which `select`'s z-scores do not show.
    columns: str | None = None
    # What a later command must repeat in order to continue this run.
    settings: dict[str, Any]
    # What a later command may add to: only the new models are then trained.
    scope: dict[str, list[Any]]
    # A hash of the code of each extension that trains or scores its models.
    extensions: dict[str, str] = Field(default_factory=dict)
    # For people and the report; the latest command's values count.
    details: dict[str, Any] = Field(default_factory=dict)

    def conflict_with(self, wanted: "Manifest") -> str | None:
        """Return the reason why `wanted` cannot continue this run, or None if it can."""
        if wanted.command != self.command:
            return f"it was made by `{self.command}`"
        for name in wanted.settings | self.settings:
            held, asked = self.settings.get(name), wanted.settings.get(name)
            if (held is True and asked is None) or (held is None and asked is True):
                return f"it was made {'with' if held else 'without'} {name}"
            if held != asked:
                return f"its {name} is {_shown(held)}, not {_shown(asked)}"
        for name, fingerprint in self.tables.items():
            if name not in wanted.tables:
                return f"it has the table {name!r}, which this command leaves out"
            if wanted.tables[name] != fingerprint:
                return f"the rows or columns of {name!r} differ"
        if self.columns and self.columns != wanted.columns:
            return "its columns have other names, units or categories"
        for name, digest in self.extensions.items():
            if wanted.extensions.get(name, digest) != digest:
                return f"the code of the {name} has changed since, or runs on another version of Python"
        for name, held in self.scope.items():
            if not set(held) <= set(wanted.scope.get(name, ())):
                return f"it has {name} that this command leaves out"
        return None


def _shown(value: Any) -> str:
    return "unset" if value is None else str(value)

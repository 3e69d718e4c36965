"""Reading a candidate from a saved file, also where the extensions that it names are not registered."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from raysearch.errors import InputError
from raysearch.pretraining.candidates import SAVED, Candidate
from raysearch.pretraining.networks import Encoder
from raysearch.pretraining.registry import HOW_TO_REGISTER


class _Description(BaseModel):
    key: str
    label: str
    changed_settings: dict[str, Any]
    columns: dict[str, Any]
    has_own_network: bool


class DescribedCandidate(Candidate):
    """A candidate of a user's method whose class is not at hand. It reports, and embeds on the usual networks."""

    model_config = ConfigDict(extra="allow")

    extension: _Description

    @property
    def key(self) -> str:
        return self.extension.key

    @property
    def label(self) -> str:
        return self.extension.label

    @property
    def changed_settings(self) -> dict[str, Any]:
        return self.extension.changed_settings

    @property
    def has_own_network(self) -> bool:
        return self.extension.has_own_network

    def columns(self) -> dict[str, Any]:
        return self.extension.columns

    def mlp(self, n_inputs: int) -> Encoder:
        if self.has_own_network:
            raise InputError(
                f"the encoder has a network of its own, which only the method {self.method!r} can build, with the "
                f"fields that it was trained with. {HOW_TO_REGISTER}"
            )
        return super().mlp(n_inputs)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def __hash__(self) -> int:
        return hash(self.key)


def read_candidate(fields: Mapping[str, Any], candidate_type: type[Candidate] | None) -> Candidate:
    """Rebuild what `to_json` wrote. `candidate_type` is the class that now has the method's name, if any."""
    if "extension" not in fields and candidate_type:
        return candidate_type.model_validate(fields, context=SAVED)
    described = DescribedCandidate.model_validate(fields, context=SAVED)
    if candidate_type:
        with suppress(ValidationError):
            own_fields = {name: value for name, value in fields.items() if name != "extension"}
            found = candidate_type.model_validate(own_fields, context=SAVED)
            # The class may have been edited since.
            if (found.key, found.has_own_network) == (described.key, described.has_own_network):
                return found
    return described

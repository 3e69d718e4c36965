"""The pretraining methods, by name. Each file in this folder holds one, and needs no entry anywhere else."""

from collections import ChainMap
from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.method import Method
from raysearch.pretraining.registry import REGISTERED, registered
from raysearch.pretraining.saved_candidates import read_candidate

_FOUND = dict.fromkeys(
    each
    for file in iter_modules(__path__)
    for each in vars(import_module(f"{__name__}.{file.name}")).values()
    if isinstance(each, type) and issubclass(each, Method) and "candidate_type" in vars(each)
)
BUILT_IN: dict[str, type[Method[Any]]] = {each.candidate_type.model_fields["method"].default: each for each in _FOUND}
if len(BUILT_IN) < len(_FOUND):
    raise TypeError("two methods have one name: each candidate type needs its own default for `method`")


class _Methods(ChainMap[str, type[Method[Any]]]):
    def __missing__(self, name: str) -> type[Method[Any]]:
        return registered("method", name)


# The built-in methods, and those that the user has registered.
METHODS = _Methods(REGISTERED["method"], BUILT_IN)


def candidate_from_json(fields: Mapping[str, Any]) -> Candidate:
    """Read a saved candidate. The extensions that it names need not be registered."""
    method = METHODS.get(fields["method"])
    return read_candidate(fields, method.candidate_type if method else None)

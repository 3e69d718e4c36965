"""Search spaces: YAML files that list, for each method, the values of its candidates' fields."""

import difflib
import math
import re
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from raysearch.errors import InputError
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.methods import METHODS
from raysearch.pretraining.methods.contrastive import PAPER_RATES

BUNDLED = Path(__file__).parent.parent / "search_spaces"
MAX_CANDIDATES = 10_000

Axes = dict[str, list[Any]]


@dataclass(frozen=True)
class Space:
    name: str
    candidates: tuple[Candidate, ...]

    def by_method(self) -> dict[str, list[Candidate]]:
        methods: dict[str, list[Candidate]] = {}
        for candidate in self.candidates:
            methods.setdefault(candidate.method, []).append(candidate)
        return methods

    def for_table(self, *, has_numeric: bool) -> "Space":
        """Gaussian noise changes numeric cells only, so a table without any leaves it out."""
        kept = tuple(each for each in self.candidates if has_numeric or "GN" not in getattr(each, "augmentations", ()))
        if not kept:
            raise InputError(f"every candidate of the space {self.name} uses GN, which needs a numeric column.")
        return replace(self, candidates=kept)

    def replace(self, **changes: Any) -> "Space":
        return replace(self, candidates=tuple(dict.fromkeys(each.replace(**changes) for each in self.candidates)))


def space_path(name_or_file: str) -> Path:
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.yaml"))}
    path = bundled.get(name_or_file, Path(name_or_file))
    if not path.is_file():
        raise InputError(f"the space {name_or_file!r} is neither a file nor one of {', '.join(bundled)}.")
    return path


def load_space(name_or_file: str) -> Space:
    path = space_path(name_or_file)
    try:
        with path.open("rb") as file:
            methods = yaml.load(file, _Loader)
        if not isinstance(methods, dict) or not methods:
            raise _FieldError("top level", "expected a method's name, such as `contrastive:`, with its fields below")
        candidates = [each for method, fields in methods.items() for each in _candidates(method, fields)]
        for name in ("uniformity_t", "scored_output"):
            if len({getattr(each, name) for each in candidates}) > 1:
                raise _FieldError(name, "needs one value for the whole space, or the scores could not be compared")
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    except _FieldError as error:
        raise InputError(f"{path}: {error.args[0]}: {error.args[1]}") from None
    return Space(path.stem, tuple(dict.fromkeys(candidates)))


class _FieldError(Exception):
    """The field's dotted name, and what is wrong with it."""


def _candidates(method: Any, fields: Any) -> list[Candidate]:
    _require_known(method, METHODS, "")
    if not isinstance(fields, dict):
        raise _FieldError(method, "expected fields below the method's name, indented")
    axes = {name: _values(f"{method}.{name}", values) for name, values in fields.items()}
    if method in _SHORTHANDS:
        _SHORTHANDS[method](axes)
    candidate_type = METHODS[method].candidate_type
    for name in axes:
        _require_known(name, [*candidate_type.model_fields.keys() - {"method"}], f"{method}.")
    if (size := math.prod(map(len, axes.values()))) > MAX_CANDIDATES:
        raise _FieldError(method, f"the values combine into {size:,} candidates; the limit is {MAX_CANDIDATES:,}")
    try:
        return [candidate_type.model_validate(dict(zip(axes, each, strict=True))) for each in product(*axes.values())]
    except ValidationError as error:
        problem = error.errors()[0]
        got = "" if problem["type"] == "missing" else f" (got {problem['input']!r})"
        raise _FieldError(f"{method}.{problem['loc'][0]}", problem["msg"].removeprefix("Value error, ") + got) from None


def _spell_out_contrastive(axes: Axes) -> None:
    pairs = axes.pop("pairs", [False])
    if pairs not in ([True], [False]):
        raise _FieldError("contrastive.pairs", "expected true or false; to name pairs, list JM+GN in augmentations")
    if "augmentations" in axes:
        listed = [tuple(part.strip() for part in str(name).split("+")) for name in axes["augmentations"]]
        singles = dict.fromkeys(names[0] for names in listed if len(names) == 1)
        axes["augmentations"] = listed + (list(combinations(singles, 2)) if pairs[0] else [])
    if "corruption_rate" in axes:
        axes["corruption_rate"] = [
            PAPER_RATES if rate == "random" else _values("contrastive.corruption_rate", rate)
            for rate in axes["corruption_rate"]
        ]


def _spell_out_stab(axes: Axes) -> None:
    if "drop_rates" not in axes:
        return
    field, views = "stab.drop_rates", ("first_view", "second_view")
    pairs: list[tuple[Any, ...]] = []
    for grid in axes["drop_rates"]:
        for name in grid if isinstance(grid, dict) else ():
            _require_known(name, views, f"{field}.")
        if not isinstance(grid, dict) or len(grid) != 2:
            raise _FieldError(field, "expected `first_view:` and `second_view:`, each with its rates")
        pairs += product(*([_values(field, rate) for rate in _values(f"{field}.{view}", grid[view])] for view in views))
    axes["drop_rates"] = list(pairs)


# Friendlier ways to write some fields. A method needs no entry here.
_SHORTHANDS: dict[str, Callable[[Axes], None]] = {"contrastive": _spell_out_contrastive, "stab": _spell_out_stab}


def _values(field: str, value: Any) -> list[Any]:
    if value is None or value == []:
        raise _FieldError(field, "has no value")
    return value if isinstance(value, list) else [value]


def _require_known(name: Any, known: Collection[str], prefix: str) -> None:
    if name not in known:
        close = difflib.get_close_matches(str(name), known, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(sorted(known))}."
        raise _FieldError(f"{prefix}{name}", f"unknown name. {hint}")


class _Loader(yaml.SafeLoader):
    """PyYAML by itself lets a repeated key replace the first, and reads 1e-3 as text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        names = [key.value for key, _ in node.value]
        for position, name in enumerate(names):
            if name in names[:position]:
                raise _FieldError(name, "appears twice")
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^-?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-.0123456789")
)

"""Search spaces: YAML files or dicts that list, for each method, the values of its candidates' fields."""

import json
import math
import os
import re
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from raysearch.errors import InputError
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.methods import METHODS
from raysearch.pretraining.methods.contrastive import PAPER_RATES, ContrastiveCandidate
from raysearch.pretraining.methods.stab import StabCandidate
from raysearch.pretraining.registry import HOW_TO_REGISTER, digests, name_of, unknown_name
from raysearch.search.ranges import KINDS, Range, from_tune

BUNDLED = Path(__file__).parent.parent / "search_spaces"
MAX_CANDIDATES = 10_000

VIEWS = ("first_view", "second_view")

Axes = dict[str, list[Any]]
# By a field's dotted name, such as contrastive.temperature.
Ranges = dict[str, Range]
# A bundled space's name, a YAML file, YAML text in braces, or a dict.
SpaceSource = str | os.PathLike[str] | Mapping[Any, Any]


@dataclass(frozen=True)
class Space:
    """The candidates to search among. A field that has a range is listed at the range's two ends."""

    name: str
    candidates: tuple[Candidate, ...]
    ranges: Ranges = field(default_factory=dict, hash=False)

    def extension_digests(self) -> dict[str, str]:
        """Return a hash of the code of each extension that the space names."""
        return digests(extension for each in self.candidates for extension in each.extensions)

    def by_method(self) -> dict[str, list[Candidate]]:
        methods: dict[str, list[Candidate]] = {}
        for candidate in self.candidates:
            methods.setdefault(candidate.method, []).append(candidate)
        return methods

    def for_table(self, *, has_numeric: bool) -> "Space":
        """Return the space without Gaussian noise if the table has no numeric column for the noise to change."""
        kept = tuple(each for each in self.candidates if has_numeric or "GN" not in getattr(each, "augmentations", ()))
        if not kept:
            raise InputError(f"every candidate of the space {self.name} uses GN, which needs a numeric column.")
        return replace(self, candidates=kept)

    def replace(self, **changes: Any) -> "Space":
        candidates = tuple(dict.fromkeys(each.replace(**changes) for each in self.candidates))
        ranges = {name: each for name, each in self.ranges.items() if name.split(".")[1] not in changes}
        return Space(self.name, candidates, ranges)


def space_path(name_or_file: str) -> Path:
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.yaml"))}
    path = bundled.get(name_or_file, Path(name_or_file))
    if not path.is_file():
        raise InputError(f"the space {name_or_file!r} is neither a file nor one of {', '.join(bundled)}.")
    return path


def is_inline(source: str) -> bool:
    """Return whether the text is a space itself, not the name of one."""
    return source.lstrip().startswith("{") and not os.path.isfile(source)  # noqa: PTH113  (Path fails on a long name)


def as_plain(source: SpaceSource) -> str | dict[str, Any]:
    """Return a space as JSON can hold it. Extensions become their names, and Tune's distributions become ranges."""

    def plain(value: Any) -> Any:
        if (name := name_of(value)) is not value:
            return name
        if isinstance(value, range) or hasattr(value, "tolist"):
            return list(value) if isinstance(value, range) else value.tolist()
        if (written := from_tune(value)) is None:
            raise InputError(f"the space holds {value!r}, which is not a value, a range or a registered extension.")
        return written

    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if not isinstance(source, Mapping):
        raise InputError(f"the space is {source!r}. Give a bundled space's name, a YAML file or a dict.")
    return json.loads(json.dumps({str(name_of(name)): fields for name, fields in source.items()}, default=plain))


def load_space(source: SpaceSource, *, ranges: bool = False) -> Space:
    """Read and check a space. It may have ranges only if `ranges` says that the searcher can sample them."""
    written = as_plain(source)
    path = None if isinstance(written, dict) or is_inline(written) else space_path(written)
    where = path or "the space"
    try:
        if isinstance(written, str):
            written = yaml.load(path.read_bytes() if path else written, _Loader)
        space = _space(path.stem if path else "custom", written)
        if space.ranges and not ranges:
            raise _FieldError(min(space.ranges), "only the optuna searcher of `select` takes a range. List the values")
    except yaml.YAMLError as error:
        raise InputError(f"{where} is not valid YAML: {error}") from error
    except _FieldError as error:
        raise InputError(f"{where}: {error}") from None
    return space


def candidate_of(point: Mapping[str, Any]) -> Candidate:
    """Return the candidate of a flat dict such as a Tune trial's config, in which a list is one value."""
    fields = dict(point)
    method = name_of(fields.pop("method", None))
    (fields,) = as_plain({"fields": fields}).values()  # type: ignore[union-attr]
    try:
        if method is None:
            raise _FieldError("method", f"is missing. Choose from {', '.join(METHODS)}.")
        scores = fields.pop("scores", None)
        axes = {name: [value] for name, value in fields.items()}
        if fields.get("pairs"):
            raise _FieldError("pairs", "makes several candidates. Name one pair, such as JM+GN, in augmentations")
        if isinstance(fields.get("drop_rates"), dict):
            axes["drop_rates"] = [{view: [rates] for view, rates in fields["drop_rates"].items()}]
        elif isinstance(views := fields.get("drop_rates"), list) and len(views) == len(VIEWS):
            axes["drop_rates"] = [{view: [rates] for view, rates in zip(VIEWS, views, strict=True)}]
        return _candidates(method, axes, scores)[0]
    except _FieldError as error:
        raise InputError(f"the config's {error}") from None


class _FieldError(Exception):
    """An error in a space, with the field's dotted name and what is wrong with it."""

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.args[1]}"


def _space(name: str, written: Any) -> Space:
    methods = dict(written) if isinstance(written, dict) else {}
    scores = methods.pop("scores", None)
    if not methods or "method" in methods:
        raise _FieldError("top level", "expected a method's name, such as `contrastive:`, with its fields below")
    candidates: list[Candidate] = []
    ranges: Ranges = {}
    for method, fields in methods.items():
        _require_method(method)
        if not isinstance(fields, dict):
            raise _FieldError(method, "expected fields below the method's name, indented")
        axes = {each: _axis(f"{method}.{each}", values, ranges) for each, values in fields.items()}
        candidates += _candidates(method, axes, scores)
    for each in ("uniformity_t", "scored_output"):
        if len({getattr(candidate, each) for candidate in candidates}) > 1:
            raise _FieldError(each, "needs one value for the whole space, or the scores could not be compared")
    return Space(name, tuple(dict.fromkeys(candidates)), ranges)


def _axis(name: str, written: Any, ranges: Ranges) -> list[Any]:
    """Return a field's listed values. A range is added to `ranges`, and its two ends are returned."""
    if name.endswith(".drop_rates") and isinstance(written, dict) and any(map(_is_range, written.values())):
        written = {view: _axis(f"{name}.{view}", rates, ranges) for view, rates in written.items()}
        for view, rates in written.items():
            if f"{name}.{view}" not in ranges:
                if len(rates) > 1 or isinstance(rates[0], list):
                    raise _FieldError(f"{name}.{view}", "beside a range, give one rate or another range")
                ranges[f"{name}.{view}"] = Range(rates[0], rates[0])
        return [written]
    if not isinstance(written, dict) or name.endswith(".drop_rates"):
        if isinstance(written, list) and any(map(_is_range, written)):
            raise _FieldError(name, "takes a list of values or one range, not both")
        return _values(name, written)
    if name.endswith(".depth"):
        raise _FieldError(name, "takes no range, since other fields follow from it. List the depths")
    try:
        ranges[name] = Range.parse(written)
    except ValueError as error:
        raise _FieldError(name, str(error)) from None
    return [ranges[name].low, ranges[name].high]


def _is_range(written: Any) -> bool:
    return isinstance(written, dict) and any(kind in written for kind in KINDS)


def _candidates(method: Any, axes: Axes, scores: Any) -> list[Candidate]:
    _require_method(method)
    candidate_type = METHODS[method].candidate_type
    if issubclass(candidate_type, ContrastiveCandidate):
        _spell_out_contrastive(method, axes)
    elif issubclass(candidate_type, StabCandidate):
        _spell_out_stab(method, axes)
    if "scores" in axes:
        raise _FieldError(f"{method}.scores", "belongs at the top level, since every model takes the same scores")
    for name in axes:
        _require_known(name, [*candidate_type.model_fields.keys() - {"method", "scores"}], f"{method}.")
    if (size := math.prod(map(len, axes.values()))) > MAX_CANDIDATES:
        raise _FieldError(method, f"the values combine into {size:,} candidates; the limit is {MAX_CANDIDATES:,}")
    axes["scores"] = [_values("scores", scores) if scores else []]
    try:
        return [candidate_type.model_validate(dict(zip(axes, each, strict=True))) for each in product(*axes.values())]
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] != "missing" and not message.startswith(f"{problem['input']}: "):
            message += f" (got {problem['input']!r})"
        place = problem["loc"][:1]
        raise _FieldError("scores" if place == ("scores",) else ".".join(map(str, (method, *place))), message) from None


def _spell_out_contrastive(method: str, axes: Axes) -> None:
    pairs = axes.pop("pairs", [False])
    if pairs not in ([True], [False]):
        raise _FieldError(f"{method}.pairs", "expected true or false; to name pairs, list JM+GN in augmentations")
    if "augmentations" in axes:
        joined = ["+".join(map(str, each)) if isinstance(each, list) else str(each) for each in axes["augmentations"]]
        listed = [tuple(part.strip() for part in name.split("+")) for name in joined]
        singles = dict.fromkeys(names[0] for names in listed if len(names) == 1)
        axes["augmentations"] = listed + (list(combinations(singles, 2)) if pairs[0] else [])
    if "corruption_rate" in axes:
        axes["corruption_rate"] = [
            PAPER_RATES if rate == "random" else _values(f"{method}.corruption_rate", rate)
            for rate in axes["corruption_rate"]
        ]


def _spell_out_stab(method: str, axes: Axes) -> None:
    if "drop_rates" not in axes:
        return
    name = f"{method}.drop_rates"
    pairs: list[tuple[Any, ...]] = []
    for grid in axes["drop_rates"]:
        for view in grid if isinstance(grid, dict) else ():
            _require_known(view, VIEWS, f"{name}.")
        if not isinstance(grid, dict) or len(grid) != 2:
            raise _FieldError(name, "expected `first_view:` and `second_view:`, each with its rates")
        pairs += product(*([_values(name, rate) for rate in _values(f"{name}.{view}", grid[view])] for view in VIEWS))
    axes["drop_rates"] = list(pairs)


def _values(name: str, value: Any) -> list[Any]:
    if value is None or value == []:
        raise _FieldError(name, "has no value")
    return value if isinstance(value, list) else [value]


def _require_known(name: Any, known: Collection[str], prefix: str) -> None:
    if name not in known:
        raise _FieldError(f"{prefix}{name}", unknown_name(name, known))


def _require_method(name: Any) -> None:
    if not isinstance(name, str) or name not in METHODS:
        raise _FieldError(name, f"{unknown_name(name, [*METHODS])} Is it your own? {HOW_TO_REGISTER}")


class _Loader(yaml.SafeLoader):
    """A YAML loader that refuses repeated keys and reads 1e-3 as a number, neither of which PyYAML does itself."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        names = [key.value for key, _ in node.value]
        for position, name in enumerate(names):
            if name in names[:position]:
                raise _FieldError(name, "appears twice")
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^-?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-.0123456789")
)

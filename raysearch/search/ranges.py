"""A field's range of values, which only a sampling searcher can use."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

KINDS = ("uniform", "log_uniform")


@dataclass(frozen=True)
class Range:
    """A range of values from `low` to `high`, both included."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def parse(cls, written: dict[Any, Any]) -> Self:
        """Read `{uniform: [low, high]}` or `{log_uniform: [low, high]}`, or raise ValueError."""
        match list(written.items()):
            case [(kind, [Real() as low, Real() as high])] if kind in KINDS:
                parsed = cls(low, high, kind == "log_uniform")  # type: ignore[arg-type]
            case _:
                raise ValueError("write a range as {uniform: [low, high]} or {log_uniform: [low, high]}")
        if not parsed.low < parsed.high:
            raise ValueError(f"a range's first end must be below its second (got {parsed.low} and {parsed.high})")
        if parsed.log and parsed.low <= 0:
            raise ValueError(f"log_uniform needs ends above 0 (got {parsed.low})")
        return parsed


def from_tune(domain: Any) -> dict[str, list[float]] | list[Any] | None:
    """Write one of Ray Tune's distributions as a space does. Return None for any other object."""
    if not type(domain).__module__.startswith("ray.tune."):
        return None
    if hasattr(domain, "categories"):
        return list(domain.categories)
    kind = {"Uniform": "uniform", "LogUniform": "log_uniform"}.get(str(domain.get_sampler()))
    # Tune's ranges of whole numbers leave out their upper end.
    return {kind: [domain.lower, domain.upper - (type(domain).__name__ == "Integer")]} if kind else None

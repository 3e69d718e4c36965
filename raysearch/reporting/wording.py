"""Formatting numbers for a report."""

import math
from collections.abc import Collection
from statistics import fmean, stdev

MISSING, PLUS_MINUS = "\N{EN DASH}", "\N{PLUS-MINUS SIGN}"


def number(value: float, spec: str = ".2f") -> str:
    if not math.isfinite(value):
        return MISSING
    # "z" keeps a tiny negative number from printing as -0.00.
    return format(value, f"+z{spec[1:]}" if spec.startswith("+") else f"z{spec}")


def spread(values: Collection[float], spec: str = ".2f") -> str:
    """Format the mean of the finite values, with the standard deviation if there are several."""
    finite = [value for value in values if math.isfinite(value)]
    if len(finite) < 2:
        return number(finite[0], spec) if finite else MISSING
    return f"{number(fmean(finite), spec)} {PLUS_MINUS} {number(stdev(finite), spec)}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"

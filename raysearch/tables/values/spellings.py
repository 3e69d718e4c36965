"""Matching a new table's categories to the saved ones, which another program may have spelled differently."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from raysearch.tables.values.dates import read_dates
from raysearch.tables.values.durations import seconds
from raysearch.tables.values.numbers import readings

_TRUTH = dict.fromkeys(("true", "yes", "y", "t"), 1) | dict.fromkeys(("false", "no", "n", "f"), 0)
_NUMBER = re.compile(r"-?[\d.,]+(e[-+]?\d+)?")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_INTERVAL = re.compile(r"([(\[])(\S+?)(?:\.0)?, (\S+?)(?:\.0)?([)\]])")
_BYTES = re.compile(r"b'(.*)'")


def match_categories(names: Sequence[str], known: Sequence[str], *, verbatim: bool, other: int) -> list[int]:
    """Return the index in `known` of each name, or `other` for a new category.

    A name that is not there as it stands matches the one category with the same meaning, if there is only one:
    007 and 7, 0.125 and 0,1250, true and yes, 06:00 and 06:00:00.000.
    """
    exact = {name: index for index, name in enumerate(known)}
    matches = [exact.get(name, other) for name in names]
    if verbatim or all(name in exact for name in names):
        return matches
    by_meaning: dict[Hashable, set[int]] = defaultdict(set)
    for name, index in exact.items():
        for meaning in _meanings(name):
            by_meaning[meaning].add(index)
    if len({_meanings(name)[0] for name in exact}) < len(exact):
        return matches  # the training table told 01 from 1, so in this column the spelling counts
    for position, name in enumerate(names):
        if name not in exact:
            candidates = {index for meaning in _meanings(name) for index in by_meaning.get(meaning, ())}
            matches[position] = candidates.pop() if len(candidates) == 1 else other
    return matches


@lru_cache(maxsize=2**14)
def _meanings(name: str) -> tuple[Hashable, ...]:
    """Return what a category stands for: one value, or two if its notation is ambiguous."""
    key = name.casefold()
    if key in _TRUTH:
        return (_TRUTH[key],)
    if key.isdecimal() and len(key) < 100:
        return (int(key),)
    if _NUMBER.fullmatch(key) and (found := readings(key)):
        # Nobody writes 1,000 for 1.
        return (found["."],) if key.endswith(",000") and "." in found else tuple(map(_rounded, found.values()))
    if (duration := seconds(key)) is not None:
        return (_rounded(duration),)
    if _DATE.match(key):
        cell = pa.array([key], pa.large_string())
        orders = (True,) if key[:4].isdigit() else (True, False)
        days = [read_dates(cell, day_first).values[0] for day_first in orders]
        if np.isfinite(days).all():
            return tuple(("date", day) for day in days)
    if interval := _INTERVAL.fullmatch(name):
        return (interval.groups(),)
    return (wrapped[1] if (wrapped := _BYTES.fullmatch(name)) else name,)


def _rounded(value: float) -> float:
    """Round a number to float32, since a float32 category gains digits when it is stored as a double."""
    return value if value.is_integer() or abs(value) > 1e30 else float(np.float32(value))

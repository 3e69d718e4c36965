"""Finding columns by name, whatever their letter case or padding."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from raysearch.errors import InputError


def fold(text: str) -> str:
    """Normalise case, padding and Unicode form, so that two spellings of a name or category compare equal."""
    return tidy(text).casefold()


def tidy(text: str) -> str:
    """Normalise padding and Unicode form, and keep letter case."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


def are_positions(labels: Iterable[object]) -> bool:
    """Return whether these are 0, 1, 2, ..., as an array's columns are called."""
    return all(str(label) == str(position) for position, label in enumerate(labels))


def check_unnamed_width(labels: Sequence[object], expected: int | None, table: str) -> None:
    """Refuse unnamed columns of another number: an extra one cannot be told from one that moved all the others."""
    if expected and len(labels) != expected and are_positions(labels):
        raise InputError(
            f"{table} has {len(labels):,} columns without names, and the encoder was trained on {expected:,}. "
            "Pass the same columns in the same order."
        )


def listed(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(quoted(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def quoted(text: str) -> str:
    """Quote a user's text for a message: short, on one line and without control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def distinct_names(labels: Iterable[object], table: str, *, hint: str = "") -> list[str]:
    names = [str(label).strip() for label in labels]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{table} has more than one column named {listed(repeated)}. Give each column its own name.{hint}"
        )
    return names


def locate(wanted: Sequence[str], names: Sequence[str], *, table: str, why: str) -> list[int]:
    """Return the position in `names` of each wanted column. `why` completes the error "has no column 'age', ..."."""
    exact = {name: position for position, name in enumerate(names)}
    found = {name: exact[name] for name in wanted if name in exact}
    if len(found) == len(set(wanted)):
        return [found[name] for name in wanted]

    # A column that matched exactly is taken: 'X' must not also stand in for an absent 'x'.
    free: dict[str, list[str]] = {}
    for name in names:
        if name not in found:
            free.setdefault(fold(name), []).append(name)
    missing = []
    for name in dict.fromkeys(wanted):
        if name in found:
            continue
        matches = free.pop(fold(name), [])
        if len(matches) > 1:
            raise InputError(f"in {table}, {quoted(name)} could be any of {listed(matches)}. Use the exact name.")
        if matches:
            found[name] = exact[matches[0]]
        else:
            missing.append(name)
    if missing:
        noun = "column" if len(missing) == 1 else "columns"
        raise InputError(f"{table} has no {noun} {listed(missing)}, {why}. {_suggestion(missing[0], free, names)}")
    return [found[name] for name in wanted]


def _suggestion(name: str, free: dict[str, list[str]], names: Sequence[str]) -> str:
    key = fold(name)
    close = difflib.get_close_matches(key, free, n=1) or [other for other in free if len(key) > 1 and key in other]
    return f"Did you mean {quoted(free[close[0]][0])}?" if close else f"Its columns are {listed(names, 10)}."

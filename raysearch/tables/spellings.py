"""Matching a new table's categories to the saved ones, which another program may have spelled differently."""

import re
from collections.abc import Sequence

_TRUTH = {"yes": "true", "y": "true", "t": "true", "1": "true", "no": "false", "n": "false", "f": "false", "0": "false"}
_LEADING_ZEROS = re.compile(r"^0+(?=\d+$)")


def match_categories(names: Sequence[str], known: Sequence[str], *, verbatim: bool, other: int) -> list[int]:
    """Return the index in `known` of each name, or `other` for a new category."""
    exact = {name: index for index, name in enumerate(known)}
    respelled = {} if verbatim else {_respelled(name): index for name, index in exact.items()}
    if len(respelled) < len(exact):
        respelled = {}
    return [exact.get(name, respelled.get(_respelled(name), other)) for name in names]


def _respelled(category: str) -> str:
    category = _LEADING_ZEROS.sub("", category)
    return _TRUTH.get(category, category)

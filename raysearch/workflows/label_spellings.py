"""Give each label one spelling, whichever program saved the file that holds it."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from raysearch.prediction.targets import MAX_CLASSES
from raysearch.tables.column_types import decide
from raysearch.tables.names import listed
from raysearch.tables.values.cells import categories, is_text, to_cells
from raysearch.tables.values.spellings import match_categories
from raysearch.tables.values.votes import number_votes

logger = logging.getLogger(__name__)

# No single letters: F and N are two kinds of heartbeat.
_TRUTH_PAIRS = (("false", "true"), ("no", "yes"), ("0", "1"))
_TRUTH = {word: value for pair in _TRUTH_PAIRS for value, word in enumerate(pair)}
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Source:
    """The target column of one file."""

    file: str
    cells: pd.Series
    decimal: str | None  # the file's mark


def in_one_notation(sources: Sequence[Source]) -> list[Source]:
    """Read 1,250 by the decimal mark of its own file. The sources that are returned share the mark of the first."""
    cells = [to_cells(each.cells) for each in sources]
    if len(sources) == 1 or all(is_text(each) and not number_votes([each])[0].ambiguous for each in cells):
        return list(sources)
    columns = [
        decide(str(source.cells.name), own, declared_categorical=False, decimal=source.decimal, table=source.file)
        for source, own in zip(sources, cells, strict=True)
    ]
    marks = {
        column.decimal if is_text(own) else "."
        for column, own in zip(columns, cells, strict=True)
        if column.kind == "numeric" and column.reason != "empty"
    }
    if len(marks) < 2:
        return [replace(each, decimal=next(iter(marks), each.decimal)) for each in sources]
    numbers = [column.numbers(own).values for column, own in zip(columns, cells, strict=True)]
    return [
        Source(each.file, each.cells.astype(object).mask(np.isfinite(values), values), ".")
        for each, values in zip(sources, numbers, strict=True)
    ]


def in_one_spelling(sources: Sequence[Source]) -> list[Source]:
    """Make one class of TRUE, yes and 1, and of a number, date or time that a later file spells in another way."""
    read = [categories(to_cells(each.cells)) for each in sources]
    if any(len(names) > MAX_CLASSES for _, names in read):
        return list(sources)
    spelled: dict[str, Any] = {}
    for source, (codes, names) in zip(sources, read, strict=True):
        for first in np.sort(np.unique(codes, return_index=True)[1]):
            if codes[first] >= 0:
                spelled.setdefault(names[codes[first]], source.cells.iloc[first])

    truths, known, respelled = _truth_twins(list(spelled)), list[str](), []
    for source, (codes, names) in zip(sources, read, strict=True):
        twins = dict(_number_twins(names, known)) | {name: truths[name] for name in names if name in truths}
        known += [name for name in names if name not in twins and name not in known]
        cells = source.cells.astype(object) if twins else source.cells
        for name, twin in twins.items():
            cells = cells.mask(codes == names.index(name), spelled.get(twin, twin))
        if twins:
            old, new = (listed([str(spelled.get(name, name)) for name in each]) for each in (twins, twins.values()))
            logger.warning("In %s, labels written as %s are read as %s.", source.file, old, new)
        respelled.append(replace(source, cells=cells))
    return respelled


def _truth_twins(names: Sequence[str]) -> dict[str, str]:
    """Map the words for true and false to the pair that comes first. Beside 2, the label 1 is only a number."""
    if any(_DIGIT.search(name) for name in names if name not in _TRUTH):
        return {}
    first = next((pair for name in names for pair in _TRUTH_PAIRS if name in pair), _TRUTH_PAIRS[0])
    return {word: first[value] for word, value in _TRUTH.items() if word not in first}


def _number_twins(names: Sequence[str], known: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Pair a file's labels with earlier ones of the same value, such as 7 with 007, unless it tells the two apart."""
    names, known = (list(filter(_DIGIT.search, each)) for each in (names, known))
    matches = match_categories(names, known, verbatim=False, other=-1)
    for name, match in zip(names, matches, strict=True):
        if match >= 0 and known[match] != name and matches.count(match) == 1:
            yield name, known[match]

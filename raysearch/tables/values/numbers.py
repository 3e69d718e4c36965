"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 5%, (3), 25 kg, 1:30:00."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysearch.errors import InputError
from raysearch.tables.names import fold
from raysearch.tables.values.cells import MISSING_QUANTITY, distinct, in_seconds, is_number, is_text, sample_of
from raysearch.tables.values.durations import DURATION_FORMS, HOURS_FIRST, duration_form, seconds

ZERO_OR_ONE = "0/1"  # the form of a column in which true and false are numbers too

_SYMBOL = "[$€£¥₹₩]"
_CURRENCY = (
    r"[a-z]{1,3}\$|[₽₺₪₫₱₦฿]|kr\.?|rs\.?|fr\.|aed|aud|brl|cad|chf|cny|czk|dkk|eur|gbp|hkd|huf|idr|ils|inr|jpy|krw|mxn"
    r"|nok|nzd|pln|rub|sar|sek|sgd|thb|usd|zar"
)
_WRITTEN = re.compile(
    rf"(?P<before>[-+(]? ?{_SYMBOL}? ?-?)(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>e[-+]?[0-9]+)?"
    rf" ?(?P<unit>%|{_SYMBOL})?(?P<after>[-)]?)"
)
# A currency before the digits, or any word after them but the ending of an ordinal.
_UNIT = re.compile(
    rf"[-+(]? ?({_CURRENCY}|{_SYMBOL})[-( ]*[\d.,' ]*\)?"
    rf"|[-+(]?[\d.,' ]*\d ?(?!th$)({_SYMBOL}|[^\W\d_]{{1,12}}(?:/[^\W\d]{{1,4}})?[23.]?|°[cf]?)\)?"
)
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?"),
}
_WITHOUT_GROUPS = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_USUAL_MISSING = pa.array(sorted({case(word) for word in MISSING_QUANTITY for case in (str, str.upper, str.title)}))
_TRUTH = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Quantities:
    """A column read as numbers."""

    values: NDArray[np.float64]  # NaN where a cell is missing or unparseable
    unparseable: NDArray[np.bool_]
    plain: bool = False  # whether no cell had thousands, a unit or the other decimal mark


def read_numbers(cells: pa.Array, decimal: str | None, written_as: str = "", *, bare_unit: float = 1.0) -> Quantities:
    """Parse a column of numbers, or of durations into seconds.

    `decimal` settles only ambiguous cells such as 1,234; all others show their own mark. `written_as` is the column's
    `number_form`. Among durations, a bare number counts `bare_unit` seconds.
    """
    if pa.types.is_duration(cells.type):
        return _clean(in_seconds(cells))
    if (plain := _clean(cells) if is_number(cells) else _plain(cells, decimal)) is not None:
        return plain if bare_unit == 1 else Quantities(plain.values * bare_unit, plain.unparseable)

    codes, spellings = distinct(cells)
    values, unparseable = np.full(len(spellings) + 1, np.nan), np.zeros(len(spellings) + 1, dtype=bool)
    for index, key in enumerate(map(fold, spellings)):
        if written_as in DURATION_FORMS and (duration := seconds(key, written_as)) is not None:
            values[index] = duration
        elif found := readings(key, written_as):
            values[index] = found.get(decimal or ".", next(iter(found.values()))) * bare_unit
        else:
            unparseable[index] = key not in MISSING_QUANTITY
    return Quantities(values[codes], unparseable[codes])


def readings(key: str, written_as: str = "") -> dict[str, float]:
    """Return a folded cell's value under each decimal mark that fits, or under "" if the mark makes no difference."""
    if key in ("inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"):
        return {"": float(key)}
    key = key if key.isascii() else key.translate(_TYPOGRAPHY)
    if written_as == ZERO_OR_ONE and key in _TRUTH:
        return {"": _TRUTH[key]}
    if written_as and (unit := _UNIT.fullmatch(key)) and _singular(unit) == written_as:
        start, end = unit.span(unit.lastindex or 0)
        key = (key[:start].rstrip() + key[end:].lstrip()).replace("( ", "(")
        if key == "-":  # an accountant's zero
            return {"": 0.0}
    written = _WRITTEN.fullmatch(key)
    if not written or ("(" in written["before"]) != (written["after"] == ")"):
        return {}
    sign = -1.0 if "-" in written["before"] or written["after"] else 1.0
    divisor = 100.0 if written["unit"] == "%" else 1.0
    digits, exponent = written["digits"], written["exponent"] or ""
    found = {
        mark: sign * float(digits.translate(_WITHOUT_GROUPS[mark]) + exponent) / divisor
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(digits)
    }
    return {"": found["."]} if len(found) == 2 and found["."] == found[","] else found


def number_form(cells: pa.Array) -> str:
    """Return the unit or currency that a column's cells share, their form as durations, or "" for plain numbers."""
    if not is_text(cells):
        return HOURS_FIRST if pa.types.is_duration(cells.type) else ""
    if first_plain_number(cells) is not None:
        return ""
    keys = sample_of(cells, 200)
    if form := duration_form(keys):
        return form
    units = Counter(_singular(found) for key in keys if (found := _UNIT.fullmatch(key.translate(_TYPOGRAPHY))))
    for unit, count in units.most_common(1):
        # In 5k beside 900 the letter is no unit, and 12A is a seat or a class.
        is_code = len(unit) == 1 and pc.any(pc.match_substring_regex(cells, r"\d[A-Z]$")).as_py()
        if count >= (0.5 if re.fullmatch(_SYMBOL, unit) else 0.9) * len(keys) and not is_code:
            return unit
    return ""


def first_plain_number(cells: pa.Array) -> float | None:
    """Return the first number of a column that starts with plain numbers, and None for any other column."""
    head = cells[:100]
    plain = _clean(head) if is_number(head) else _plain(head, ".")
    finite = plain.values[np.isfinite(plain.values)] if plain else np.empty(0)
    return float(finite[0]) if len(finite) else None


def checked_mark(decimal: str | None) -> str | None:
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal is {decimal!r}. Give '.' or ','.")
    return decimal


def _singular(unit: re.Match[str]) -> str:
    word = unit[1] or unit[2]
    return word.removesuffix("s") if len(word) > 2 else word


def _clean(cells: pa.Array) -> Quantities:
    values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return Quantities(values, np.zeros(len(values), dtype=bool), plain=True)


def _plain(text: pa.Array, decimal: str | None) -> Quantities | None:
    """Parse the usual case without a Python step per cell. Return None if a cell needs one."""
    if not is_text(text):
        return None
    if decimal == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        return _clean(text)
    except pa.ArrowInvalid:
        text = pc.utf8_trim_whitespace(text)
    try:
        return _clean(pc.if_else(pc.is_in(text, _USUAL_MISSING), None, text))
    except pa.ArrowInvalid:
        return None

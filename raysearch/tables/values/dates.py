"""Dates and timestamps, read as days since 1970."""

import contextlib
import datetime
import re

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from raysearch.tables.names import fold
from raysearch.tables.values.cells import MISSING_QUANTITY, distinct, is_number, is_text, is_time, sample_of
from raysearch.tables.values.numbers import Quantities, first_plain_number

# Two-digit years end here unless a column shows otherwise. pandas would place them by today's date, and drift.
POSIX_LAST_YEAR = 2068
DAYS, MONTHS, COMPACT = "date", "month", "yyyymmdd"

_TIME = r"(?P<time>,?[ t]\d{1,2}:\d\d.*)?"
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTH_NAMES)})[a-z]*\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<year>(19|20)\d\d)"
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(st|nd|rd|th|\.)?"
_NOT_A_VERSION = r"(?!(\d\.\d\d?|\d\d\.\d)\.\d\d$)"
_ISO = re.compile(rf"\d{{4}}(-\d\d|[-/.]\d\d?[-/.]\d\d?{_TIME})")
_USUAL = [
    rf"{_NOT_A_VERSION}(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark){_YEAR}{_TIME}",
    rf"(?P<day>\d\d?)[- ]{_MONTH}[- ]{_YEAR}{_TIME}",
    rf"{_MONTH} (?P<day>\d\d?),? {_YEAR}{_TIME}",
]
_FURTHER = {
    "": [],  # encoders of format 1 read all further patterns as missing, and must go on doing so
    DAYS: [
        rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}:?(?P<time>,?[ t]?\d{{1,2}}:\d\d.*)?",
        rf"{_WEEKDAY}{_MONTH}[- ]{_DAY}[-, ]+{_YEAR}{_TIME}",
        r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)/\d{4}-\d\d-\d\d",  # a week, as pandas writes it
    ],
    MONTHS: [
        rf"{_MONTH}(-|,? (?=\d{{4}})| ?'){_YEAR}",
        rf"(?P<month>\d\d?)/{_FULL_YEAR}",
        rf"{_FULL_YEAR}[/m](?P<month>\d\d?)",
        rf"{_FULL_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[- ]{_FULL_YEAR}",
    ],
    COMPACT: [rf"{_FULL_YEAR}(?P<month>0[1-9]|1[0-2])(?P<day>0[1-9]|[12]\d|3[01])(\.0)?"],
}
_PATTERNS = {form: [re.compile(pattern) for pattern in _USUAL + further] for form, further in _FURTHER.items()}
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


def date_form(cells: pa.Array) -> str:
    """Return the form of the dates in a sample of this column, or "" if it seems to hold none."""
    if is_time(cells):
        return DAYS
    number = first_plain_number(cells)
    if not (is_text(cells) or is_number(cells)) or (number is not None and not 19e6 < number < 21e6):
        return ""
    keys = sample_of(cells, 25)
    if all(re.fullmatch(r"\d{4}-\d\d", key) and (int(key[:4]) + 1) % 100 == int(key[5:]) for key in keys):
        return ""  # seasons, such as 2010-11
    for form in (DAYS, MONTHS, COMPACT):
        dated = sum(bool(_ISO.fullmatch(key) or _parts(key, form)) for key in keys)
        if dated > (0.9 if form == COMPACT else 0.5) * len(keys):
            return form
    return ""


def read_dates(
    cells: pa.Array, day_first: bool | None, written_as: str = DAYS, last_year: int = POSIX_LAST_YEAR
) -> Quantities:
    """Parse a column of dates. A time without a zone is taken as UTC.

    `day_first` settles only ambiguous cells such as 01/02/2024. `written_as` is the column's `date_form`, and
    two-digit years fall in the hundred years that end with `last_year`.
    """
    if is_text(cells):
        with contextlib.suppress(pa.ArrowInvalid):  # plain ISO dates need no Python step per cell
            cells = cells.cast(pa.timestamp("us"))
    if is_time(cells):
        micros = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64()).to_numpy(zero_copy_only=False)
        return Quantities(micros / 86_400e6, np.zeros(len(cells), dtype=bool))

    codes, spellings = distinct(cells)
    keys = [fold(spelling) for spelling in spellings]
    ordered = pd.Series([_year_first(key, written_as, day_first, last_year) for key in keys], dtype=object)
    times = pd.to_datetime(ordered, format="mixed", errors="coerce", utc=True)
    micros = (times.dt.as_unit("us") - _EPOCH) / pd.Timedelta(1, "us")
    days = np.append(micros.to_numpy(np.float64) / 86_400e6, np.nan)
    unparseable = np.isnan(days) & np.array([*(key not in MISSING_QUANTITY for key in keys), False])
    return Quantities(days[codes], unparseable[codes])


def has_two_digit_years(cells: pa.Array, written_as: str) -> bool:
    keys = sample_of(cells, 25) if is_text(cells) else []
    return any((parts := _parts(key, written_as)) and len(parts["year"]) == 2 for key in keys)


def last_two_digit_year(days: NDArray[np.float64], *, two_digits: bool) -> int | None:
    """Return the year in which a column's two-digit years end, or None if the POSIX rule leaves no doubt.

    `days` is the column under that rule, which puts a birth in '56 in 2056. The column's years are cut at their
    widest gap, so that expiry dates which follow on from the present stay in this century. A column without
    `two_digits` needs the answer for later tables.
    """
    now = datetime.date.today().year
    dated = np.unique(days[np.isfinite(days)] // 1).astype("datetime64[D]").astype("datetime64[Y]")
    years = np.unique(dated.astype(np.int64) + 1970)
    if not two_digits:
        return now if len(years) and years[0] <= POSIX_LAST_YEAR - 100 and years[-1] <= now else None
    if not len(years) or years[-1] <= now:
        return None
    if years[0] > now + 10:
        return now
    gaps = np.where(years[1:] > now, np.diff(years), 0)
    if gaps.max(initial=0) <= years[0] + 100 - years[-1]:
        return POSIX_LAST_YEAR
    return max(now, int(years[gaps.argmax()] + gaps.max() // 2))


def _parts(key: str, form: str) -> dict[str, str] | None:
    return next((match.groupdict() for pattern in _PATTERNS[form] if (match := pattern.fullmatch(key))), None)


def _year_first(key: str, form: str, day_first: bool | None, last_year: int) -> str | None:
    """Rewrite a folded cell in the order that pandas cannot misread."""
    if _ISO.fullmatch(key):
        return key.upper()
    if not (parts := _parts(key, form)):
        return None
    if "a" in parts:
        a, b = int(parts["a"]), int(parts["b"])
        day, month = (a, b) if a > 12 or (day_first and b <= 12) else (b, a)
    else:
        name = parts.get("month") or str(3 * int(parts["quarter"]) - 2)
        day, month = int(parts.get("day", 1)), int(name) if name.isdigit() else _MONTH_NAMES.index(name) + 1
    year = int(parts["year"]) if len(parts["year"]) == 4 else last_year - (last_year - int(parts["year"])) % 100
    return f"{year:04}-{month:02}-{day:02} {(parts.get('time') or '').lstrip(', t')}".rstrip().upper()

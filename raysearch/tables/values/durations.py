"""Durations and times of day, read as seconds: 1:30, 22:30:00, 3:05 PM, 2 days 01:00:00."""

import re

# The forms differ in how they read a cell of two parts, such as 12:30.
HOURS_FIRST, MINUTES_FIRST = DURATION_FORMS = ("h:mm", "m:ss")

_DURATION = re.compile(
    r"(?=.)(?:(?P<days>-?\d{1,9}) days?,? ?)?"
    r"(?:(?P<sign>[-+])?(?P<clock>\d{1,9}(?::[0-5]\d){1,2})(?P<fraction>[.,]\d+)?(?: ?(?P<half>[ap])\.?m\.?)?)?"
)


def seconds(key: str, form: str = HOURS_FIRST) -> float | None:
    """Return the seconds in a folded cell, or None if it is no duration or time of day."""
    if not (written := _DURATION.fullmatch(key)):
        return None
    parts = [int(part) for part in (written["clock"] or "0:00").split(":")]
    if len(parts) == 2:
        parts = [0, *parts] if form == MINUTES_FIRST else [*parts, 0]
    if written["half"]:
        parts[0] = parts[0] % 12 + 12 * (written["half"] == "p")
    clock = 3600 * parts[0] + 60 * parts[1] + parts[2] + float("0." + (written["fraction"] or ".0")[1:])
    return 86_400 * int(written["days"] or 0) + (-clock if written["sign"] == "-" else clock)


def duration_form(keys: list[str]) -> str:
    """Return the form of a column from a sample of its folded cells, or "" unless most are durations."""
    found = [written for key in keys if (written := _DURATION.fullmatch(key))]
    if 2 * len(found) <= len(keys):
        return ""
    clocks = [written for written in found if written["clock"]]
    short = [written for written in clocks if written["clock"].count(":") == 1]
    # Race times: 4:35.2, or 59:30 beside 1:02:10.
    past_a_day = any(int(written["clock"][:-3]) > 24 for written in short)
    racing = any(written["fraction"] for written in short) or (past_a_day and len(short) < len(clocks))
    return MINUTES_FIRST if racing else HOURS_FIRST

"""The rules that settle a column's ambiguous cells, such as 1,234 and 01/02/2024, from the votes of the others.

Each rule returns its decision and a remark, which completes "Column 'a' ..." and may be empty.
"""

from raysearch.tables.values.votes import AMBIGUOUS, AMBIGUOUS_POINT, DAY_FIRST, MONTH_FIRST, OPPOSITE, Votes

_MARKS = {".": "a decimal point", ",": "a decimal comma"}


class AmbiguousError(Exception):
    """Raised when nothing settles a column's ambiguous cells. The message completes "column 'a' ..."."""


def mark_for_training(own: Votes, table: str | None, *, option: bool, whole: bool) -> tuple[str | None, str]:
    """Decide the decimal mark of a training column. `table` is that of the whole table, or the user's `option`.

    `whole` says that the column looks like whole numbers in thousands, as with 950 beside 1.250.
    """
    leader = own.leader
    if not own.ambiguous:
        mark = leader if leader and (table is None or 2 * own.counts[leader] > own.filled) else table
    elif option:
        mark = table
    elif not (mark := own.winner(own.ambiguous) or table):
        if own.counts[AMBIGUOUS] or own.counts[","] or (whole and not leader):
            raise _ambiguous_mark(own)
        advice = "if the point is for thousands, pass --decimal ','"
        return leader, f"holds {own.example(AMBIGUOUS_POINT)}, read with a decimal point; {advice}"
    elif not own.counts[mark] and 4 * own.counts[OPPOSITE[mark]] > own.ambiguous:
        raise _ambiguous_mark(own)
    return mark, _contradiction(own, mark)


def mark_for_new_table(
    own: Votes, table: Votes, *, option: str | None, trained: str | None, typical: float
) -> tuple[str | None, str]:
    """Decide the decimal mark of a column that was trained with the mark `trained` on values of `typical` size."""
    if not own.ambiguous:
        mark = own.leader if own.leader and 2 * own.counts[own.leader] > own.filled else None
        mark = mark or option or table.leader or trained
    else:
        mark = option or _inferred_mark(own, table, trained, typical)
    return mark, _contradiction(own, mark)


def date_order(own: Votes, table: Votes, trained: bool | None) -> tuple[bool | None, str]:
    """Decide whether a column's dates put the day first. `table` holds the votes of the table's date columns."""
    expected = None if trained is None else DAY_FIRST if trained else MONTH_FIRST
    order = own.leader or expected or DAY_FIRST
    if own.counts[order] and own.counts[OPPOSITE[order]]:
        mixed = f"holds {own.example(OPPOSITE[order])}, but its other dates put the {order} first"
        if own.ambiguous:
            raise AmbiguousError(f"{mixed}. Write them all in one order, or as YYYY-MM-DD.")
        return order == DAY_FIRST, f"{mixed}; each is read in its own order"
    if not own.ambiguous:
        return (trained if own.leader is None else order == DAY_FIRST), ""

    dotted = not own.counts[AMBIGUOUS]  # dates with dots nearly always put the day first
    usual = expected or (DAY_FIRST if dotted else None)
    evidence = table if own.leader in (None, table.leader) else own
    if shown := own.winner(own.ambiguous, expected) or evidence.winner(own.ambiguous, expected):
        return shown == DAY_FIRST, ""
    contrary = usual and (evidence.leader == OPPOSITE[usual] or (dotted and usual == MONTH_FIRST and not own.leader))
    if usual and not contrary:
        return usual == DAY_FIRST, ""
    example = own.example(AMBIGUOUS, AMBIGUOUS_POINT)
    if own.leader:
        raise AmbiguousError(
            f"holds {own.example(order)}, which puts the {order} first, but too few of its dates do to settle "
            f"{example}. Correct that cell, or write the dates as YYYY-MM-DD."
        )
    raise AmbiguousError(
        f"holds {example}, and its dates do not show whether the day or the month comes first. "
        "Write them as YYYY-MM-DD."
    )


def _inferred_mark(own: Votes, table: Votes, trained: str | None, typical: float) -> str:
    """Infer the decimal mark from the column's cells, else the table's, else the training table's.

    A wrong mark is off by a factor of 1,000, so the values' sizes serve as a check.
    """
    fitting, expected = _mark_by_size(own, typical), trained or "."
    if shown := own.winner(own.ambiguous, trained):
        return expected if fitting == expected and own.ambiguous > own.counts[shown] else shown
    if fitting and fitting == own.leader:
        return fitting
    if shown := table.winner(own.ambiguous, trained):
        if shown != expected and fitting == expected:
            raise _ambiguous_mark(own)
        return shown
    # Training on typed numbers leaves 1,234 open, unless its size says that an odd cell should be outvoted.
    mark = trained or ("." if not own.counts[AMBIGUOUS] or (own.leader and fitting == ".") else None)
    if mark and table.counts[mark]:
        return mark
    if table.leader and table.leader == fitting:
        return table.leader
    # A few far-off cells are outliers if training settled the mark.
    misfit = fitting not in (None, mark) and (trained is None or 10 * own.ambiguous >= own.filled)
    if mark is None or misfit or (table.leader and fitting != mark):
        raise _ambiguous_mark(own)
    return mark


def _mark_by_size(own: Votes, typical: float) -> str | None:
    """Return the mark under which the ambiguous cells are of the training values' size, if one clearly is."""
    if own.counts[AMBIGUOUS] and own.counts[AMBIGUOUS_POINT]:
        return None
    written = "," if own.counts[AMBIGUOUS] else "."
    # Many rows are a fair sample: were these cells thousands, training's values would have been as large as they.
    least = min(250, max(30, 500 * (own.ambiguous / own.filled) ** 0.5)) if own.filled >= 30 else 30
    return written if typical < 5 * own.size else OPPOSITE[written] if typical > least * own.size else None


def _contradiction(own: Votes, mark: str | None) -> str:
    if mark is None:
        return _contradiction(own, ".") if own.counts["."] else ""
    other = OPPOSITE[mark]
    if not (count := own.counts[other]):
        return ""
    cells = "a cell" if count == 1 else f"{count:,} cells"
    return f"has {cells} read with {_MARKS[other]} ({own.example(other)}), though the rest use {_MARKS[mark]}"


def _ambiguous_mark(own: Votes) -> AmbiguousError:
    hints = " and ".join(own.example(mark) for mark in _MARKS if own.counts[mark])
    return AmbiguousError(
        f"holds {own.example(AMBIGUOUS, AMBIGUOUS_POINT)}, where the mark could be for thousands or decimals"
        f"{f' (it also holds {hints})' if hints else ''}. Pass --decimal '.' or --decimal ',' to say which mark "
        "this table uses for decimals, or convert the column to numbers."
    )

"""The tables in the report of a `select`."""

from collections.abc import Sequence

from raysearch.reporting.page import Listing, Marked
from raysearch.reporting.selection.search import FinishedSearch, ModelRow
from raysearch.reporting.wording import MISSING, count, number
from raysearch.runs.table_summary import ColumnReading

MAX_COLUMNS = 200
_MAX_UNFOLDED = 30
_MAX_NAME = 80


def model_listing(models: Sequence[ModelRow], *, numbered: bool = False, folded_under: str = "") -> Listing:
    scores = [_scores(model) for model in models]
    names = list(dict.fromkeys(name for each in scores for name in each))
    rows: list[list[str | Marked]] = [
        [
            Marked(f"{position}. {model.name}" if numbered else model.name, "strong") if model.picked else model.name,
            f"{model.outcome.steps:,}",
            *(number(own[name], ".3f") if name in own else MISSING for name in names),
        ]
        for position, (model, own) in enumerate(zip(models, scores, strict=True), 1)
    ]
    header = ["Model", "Steps", *(name.replace("_", " ").capitalize() for name in names)]
    return Listing(header, rows, folded_under=folded_under)


def _scores(model: ModelRow) -> dict[str, float]:
    scores = model.outcome.scores.as_dict() if model.outcome.scores else {}
    return {name: value for name, value in scores.items() if isinstance(value, int | float)}


def unusable_listing(models: Sequence[ModelRow]) -> Listing:
    rows: list[list[str | Marked]] = [
        [model.name, Marked(model.outcome.status, "bad"), model.outcome.reason] for model in models
    ]
    return Listing(["Model", "Status", "Why"], rows, n_text=3, folded_under=_folded(len(rows), "unusable model"))


def column_listing(columns: Sequence[ColumnReading]) -> Listing:
    """Tabulate how each column was read. Of a wide table, show the columns that are likeliest to surprise."""
    caption = ""
    if len(columns) > MAX_COLUMNS:
        caption = (
            f"{MAX_COLUMNS} of {len(columns):,} columns, those with a remark first. "
            "The run folder's table.json has them all, and so does raysearch inspect."
        )
        columns = _most_notable(columns)
    rows: list[list[str | Marked]] = [
        [
            Marked(each.name if len(each.name) <= _MAX_NAME else f"{each.name[:_MAX_NAME]}...", "code"),
            each.kind,
            "; ".join(filter(None, [each.summary, each.remark])),
            "" if each.kind in ("id", "left out") else f"{each.missing:,}",
        ]
        for each in columns
    ]
    header = ["Column", "Read as", "Details", "Missing"]
    return Listing(header, rows, n_text=3, caption=caption, folded_under=_folded(len(rows), "column"))


def _most_notable(columns: Sequence[ColumnReading]) -> list[ColumnReading]:
    # Thousands of constant columns must not crowd out the one that is named like a label.
    def priority(each: ColumnReading) -> tuple[bool, bool, bool]:
        return each.remark in ("", "constant", "empty") and each.kind != "id", not each.remark, each.kind == "numeric"

    return sorted(columns, key=priority)[:MAX_COLUMNS]


def run_facts(search: FinishedSearch) -> Listing:
    manifest, records = search.manifest, [model.record for model in search.models]
    command = manifest.details.get("command_line")
    settings = {"--space": manifest.details.get("space"), **manifest.settings}
    options = [name if value is True else f"{name} {value}" for name, value in settings.items() if value is not None]
    devices = ", ".join(sorted({each.device for each in records if each.device})) or "no recorded device"
    facts: dict[str, str | Marked] = {
        "Command": Marked(command, "code") if command else "None: it was run from Python.",
        "Settings": Marked(" ".join(options), "code"),
        "Training": f"{count(sum(each.outcome.steps for each in records), 'step')} on {devices}; "
        f"{sum(each.seconds for each in records):,.0f} seconds, summed over trials.",
        "Started": f"{manifest.started:%Y-%m-%d %H:%M %Z}",
    }
    return Listing([], [[Marked(name, "strong"), fact] for name, fact in facts.items()], n_text=2)


def _folded(n_rows: int, noun: str) -> str:
    return f"Show {count(n_rows, noun)}" if n_rows > _MAX_UNFOLDED else ""

"""How a study was run, and how many of its models were unusable."""

from raysearch.reporting.page import Listing, Marked
from raysearch.reporting.wording import count, number
from raysearch.studies.analysis.study import UNUSABLE, Study


def run_facts(study: Study) -> Listing:
    details, results = study.manifest.details, study.results
    unusable = " and ".join(f"{study.n_models(status):,} {status}" for status in UNUSABLE)
    facts: dict[str, str | Marked] = {
        "Command": Marked(details["command_line"], "code") if details.get("command_line") else "Not recorded.",
        "Reductions": " ".join(details.get("reductions", [])) or "None: this is the paper's protocol.",
        "Size": f"{count(len(study.tables), 'table')}, {count(study.n_splits, 'split')}, "
        f"{count(len(results), 'model')}, of which {unusable}.",
        "Device": f"{', '.join(sorted(results['device'].unique()))}; "
        f"{number(results['seconds'].sum() / 60, ',.1f')} minutes, summed over trials.",
        "Started": f"{study.manifest.started:%Y-%m-%d %H:%M %Z}",
    }
    return Listing([], [[Marked(name, "strong"), fact] for name, fact in facts.items()], n_text=2)


def unusable_models(study: Study) -> list[str | Listing]:
    rows = [
        [str(table), str(method), *(f"{n:,}" for n in (len(status), *((status == each).sum() for each in UNUSABLE)))]
        for (table, method), status in study.results.groupby(["table", "method"])["status"]
        if status.isin(UNUSABLE).any()
    ]
    listing = Listing(["Table", "Method", "Models", *map(str.capitalize, UNUSABLE)], rows, n_text=2)
    return ["Models that diverged or collapsed.", listing] if rows else ["No model diverged or collapsed."]


def scope(study: Study) -> str:
    """Return the words with which a headline opens: the numbers of tables and splits."""
    reduced = ", reduced from the paper's protocol" if study.manifest.details.get("reductions") else ""
    return f"On {count(len(study.tables), 'table')} and {count(study.n_splits, 'split')}{reduced}"

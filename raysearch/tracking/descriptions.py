"""The Markdown at the top of a run's page: what was picked and why, and how to find the models."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from raysearch.runs.manifest import Manifest
    from raysearch.runs.records import Selection

_MAX_LENGTH = 5000  # the least that one of MLflow's stores holds in a tag


def of_searches(selections: Sequence[Selection]) -> str:
    return _joined([_search(selection) for selection in selections])


def of_study(manifest: Manifest) -> str:
    """Return a study's description, kept short because the UI folds away all but the first few lines."""
    return _joined(
        [
            "The report and its figures are under **Artifacts** once the study has finished. "
            "Child runs lead to each table, split and model; **Views** above the list of runs has the picks. "
            "A split's artifact `models.json` has the scores of all its models, also of those without a run.",
            _literal(" ".join(manifest.details.get("reductions", ()))),
        ]
    )


def _search(selection: Selection) -> str:
    picks = ", ".join(pick.label for pick in selection.picks) or "nothing"
    sentences = [f"tried {len(selection.tried)} and picked {picks}.", *selection.why]
    return f"**{selection.searcher}** {_literal(' '.join(sentences))}"


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]])", r"\\\1", text).replace("&", "&amp;").replace("<", "&lt;")


def _joined(paragraphs: Sequence[str]) -> str:
    return "\n\n".join(filter(None, paragraphs))[:_MAX_LENGTH]

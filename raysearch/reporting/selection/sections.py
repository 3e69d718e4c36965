"""The report of a `select`, section by section. It relies on no particular searcher or method."""

from collections import Counter

from raysearch.reporting.figures import picture
from raysearch.reporting.page import Bullets, Listing, Marked, Page, Picture, Scatter, Section
from raysearch.reporting.selection import figures, listings
from raysearch.reporting.selection.search import NEAR, FinishedSearch
from raysearch.reporting.wording import count
from raysearch.runs.folder import RunFolder
from raysearch.runs.table_summary import TableSummary

Blocks = list[str | Bullets | Listing | Picture | Scatter]

_NO_SUMMARY = "The run folder has no table.json. The command that made the folder writes it again."
_ROW_MAP_HINT: Blocks = [
    "The run folder keeps no ids or labels. This writes a copy of the report whose map is coloured by a column, "
    "and names each row on hover:",
    Listing([], [[Marked("raysearch report RUN --table TABLE --color COL", "code")]]),
]


def selection_page(folder: RunFolder, row_map: Scatter | None = None) -> Page:
    """Build the report's page. A `row_map` replaces the map that the run folder alone can give."""
    search, summary = FinishedSearch.read(folder), TableSummary.load(folder.path)
    sections: dict[str, Blocks] = {
        "The pick": _pick(search),
        "Near ties": _near_ties(search) if search.picks else [],
        "All models": _models(search),
        "Loss curves": _losses(search),
        "Map of the embedding": [row_map] if row_map else _map(summary) if search.picks else [],
        "Columns": _columns(summary) if search.picks else [],
        "Reproducing it": [listings.run_facts(search)],
    }
    title = f"An encoder for {search.selection.table}"
    return Page(title, [Section(name, blocks) for name, blocks in sections.items() if blocks])


def selection_headline(folder: RunFolder) -> list[str]:
    return [_outcome(FinishedSearch.read(folder))]


def _outcome(search: FinishedSearch) -> str:
    trained = f"The {search.selection.searcher} searcher tried {count(len(search.models), 'model')}, without labels,"
    if not search.picks:
        return f"{trained} and found none usable."
    if len(search.picks) == 1:
        return f"{trained} and picked {search.picks[0].name}."
    return f"{trained} and picked {len(search.picks)}, which are fused into one embedding."


def _pick(search: FinishedSearch) -> Blocks:
    if not search.picks:
        return [_outcome(search)]
    return [
        _outcome(search),
        listings.model_listing(search.picks, numbered=len(search.picks) > 1),
        Bullets(search.selection.why),
        "Scores without labels cannot show that the embedding beats the raw features. Once you have labels, this can:",
        Listing([], [[Marked("raysearch evaluate RUN TABLE --target COL", "code")]]),
    ]


def _near_ties(search: FinishedSearch) -> Blocks:
    pick = "the pick" if len(search.picks) == 1 else "a pick"
    close = f"ahead of {pick}, or at most {NEAR:.0%} behind, in both uniformity and shared alignment"
    if not (near := search.near_ties):
        return [f"No other usable model is {close}."]
    return [
        f"{count(len(near), 'other model')} {'is' if len(near) == 1 else 'are'} {close}. "
        "These two scores alone give little reason to prefer what was picked.",
        listings.model_listing(near),
    ]


def _models(search: FinishedSearch) -> Blocks:
    blocks: Blocks = []
    scored = [model for model in search.models if model.outcome.scores]
    if scored:
        caption = (
            "Uniformity is how evenly the validation rows spread out. Shared alignment is how close a row stays to "
            "corrupted copies of itself, which are the same for all models. An encoder that maps every row to one "
            "point is perfectly aligned, so neither score counts alone."
        )
        if unscored := len(search.models) - len(scored):
            caption += f" Not shown: {count(unscored, 'model')} without scores."
        blocks += [
            picture("score-plane", figures.score_plane(search), caption),
            listings.model_listing(scored, folded_under=f"Show the scores of {count(len(scored), 'model')}"),
        ]
    if search.unusable:
        blocks += ["An unusable model is never picked.", listings.unusable_listing(search.unusable)]
    return blocks


def _losses(search: FinishedSearch) -> Blocks:
    if not any(model.outcome.loss_curve for model in search.models):
        return []
    caption = "Each model has its own task, and a milder one gives a lower loss. Compare shapes, not heights."
    return [picture("loss-curves", figures.loss_curves(search), caption)]


def _map(summary: TableSummary | None) -> Blocks:
    if summary is None:
        return [_NO_SUMMARY]
    if not summary.components:
        return ["The embedding does not spread in two directions, so there is no map."]
    caption = (
        f"{count(len(summary.components[0].coordinates), 'training row')} on the first two principal components of "
        f"the embedding's {summary.width:,} columns. Groups that overlap here may be apart in the others."
    )
    return [picture("embedding-map", figures.embedding_map(summary.components), caption), *_ROW_MAP_HINT]


def _columns(summary: TableSummary | None) -> Blocks:
    if summary is None:
        return [_NO_SUMMARY]
    kinds = Counter(column.kind for column in summary.columns)
    return [
        f"{summary.n_training_rows:,} rows were for training and {summary.n_validation_rows:,} for validation. "
        f"Columns: {', '.join(f'{n:,} {kind}' for kind, n in kinds.most_common())}.",
        listings.column_listing(summary.columns),
    ]

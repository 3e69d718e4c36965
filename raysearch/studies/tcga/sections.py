"""The report of `tcga`, section by section."""

import math

from raysearch.reporting.figures import picture
from raysearch.reporting.page import Bullets, Listing, Marked, Page, Picture, Section
from raysearch.reporting.wording import number, spread
from raysearch.studies.analysis import figures
from raysearch.studies.analysis.overview import run_facts, unusable_models
from raysearch.studies.analysis.ranks import CONTROL, LEGEND, PAIR
from raysearch.studies.analysis.regression import SCORES
from raysearch.studies.analysis.statistics import MIN_UNITS
from raysearch.studies.analysis.wording import interval
from raysearch.studies.tcga.findings import MEASURES, Findings
from raysearch.studies.tcga.headline import headline_of
from raysearch.studies.tcga.published import PAPER_AUROC, PAPER_COEFFICIENTS, PAPER_PAIR
from raysearch.studies.tcga.tasks import column_name

_METHOD = (
    "Each split draws its tasks' rows anew, and keeps them out of pretraining and preprocessing. Of the other rows, "
    "90% are pretrained on and 10% give the label-free scores. Tasks share rows with each other.",
    "For each task the encoder is fine-tuned afresh with a linear classifier. Control starts from random weights.",
    "The rule chooses once, from its mean ranks over all splits and fixed rates.",
    "Ranks are taken within a split and rate, on the mean over tasks. Ties share their ranks, and a diverged model "
    "ranks last. The column of means leaves out the random rate.",
    "Intervals are 95% t intervals over splits. Splits share rows, so they speak of this table alone. Telling a "
    f"difference from noise takes at least {MIN_UNITS} of them.",
)


def page_of(findings: Findings) -> Page:
    sections = [
        Section("Result", [Bullets(headline_of(findings)), run_facts(findings.study)]),
        _tasks(findings),
        _ranks(findings),
        _pairs(findings),
        _scores(findings),
        Section("Method", [Bullets(_METHOD), *unusable_models(findings.study)]),
    ]
    return Page("tcga: the balance rule on gene expression", sections)


def _tasks(findings: Findings) -> Section:
    tasks = "; ".join(f"{place}, {name}" for place, name in enumerate(findings.tasks, 1))
    n_rows = findings.study.manifest.details["pretraining_rows"]
    text = (
        "From Khoeini, Peng and Ester (2024), Informed Augmentation Selection Improves Tabular Contrastive Learning. "
        f"It does not say what its tasks predict. Here they are: {tasks}. "
        f"They leave about {sum(n_rows) / len(n_rows):,.0f} rows to pretrain on. {LEGEND}"
    )
    listings = [
        _by_task(findings, measure, balanced, random)
        for balanced in (True, False)
        for measure in ("auroc", "accuracy")
        for random in findings.rate_kinds
    ]
    return Section("Each task", [text, *listings])


def _by_task(findings: Findings, measure: str, balanced: bool, random: bool) -> Listing:
    columns = [column_name(measure, balanced, task) for task in [*range(1, len(findings.tasks) + 1), None]]
    rivals, title = findings.rivals(random), f"{MEASURES[columns[-1]]}, {'random rate' if random else 'fixed rates'}"
    published = PAPER_AUROC[random] if columns[-1] == "auroc" else None
    if measure == "auroc":
        raw = {column.replace("auroc", "raw_probe_auroc"): column for column in columns}
        rivals["Logistic regression, raw"] = rivals[CONTROL][list(raw)].rename(columns=raw)
    rows = [
        [
            f"{name}, {findings.pair}" if name == PAIR else name,
            *(spread(models[column], ".3f") for column in columns),
            *([number(published.get(name, math.nan), ".3f")] if published else []),
        ]
        for name, models in rivals.items()
    ]
    header = [title, *(f"Task {task}" for task in range(1, len(columns))), "Mean", *(["Paper"] if published else [])]
    caption = "Means and standard deviations over splits and rates."
    if published:
        caption += (
            f" The last column is the mean of the paper's Table {5 if random else 1}, whose pair is {PAPER_PAIR}."
        )
    return Listing(header, rows, caption=caption, folded_under="" if published else title)


def _ranks(findings: Findings) -> Section:
    def maps(name: str, titles: dict[str, str], caption: str) -> Picture:
        return picture(
            name, figures.rank_maps({title: findings.ranks[each] for each, title in titles.items()}), caption
        )

    balanced = {measure: title for measure, title in MEASURES.items() if not measure.startswith("imbalanced")}
    imbalanced = {measure: title for measure, title in MEASURES.items() if measure not in balanced}
    gains = {measure: findings.gains(measure) for measure in MEASURES}
    rows: list[list[str | Marked]] = [
        [rival, *(f"{number(each[rival].mean, '+.2f')} ({interval(each[rival])})" for each in gains.values())]
        for rival in gains["auroc"]
    ]
    return Section(
        "Ranks",
        [
            " ".join(line for search in findings.study.searches("balance") for line in search.why),
            maps("score-ranks", {score: score.capitalize() for score in SCORES}, "As the paper's Figures 7 and 10."),
            maps("balanced-ranks", balanced, "As the paper's Figures 7 and 10."),
            maps("imbalanced-ranks", imbalanced, "As the paper's Figure 11."),
            Listing(
                ["The pair's gain over", *MEASURES.values()],
                rows,
                caption="In points, with 95% intervals; at the fixed rates, if the run has any.",
            ),
        ],
    )


def _pairs(findings: Findings) -> Section:
    title = "The rule against all pairs"
    if findings.pairs is None:
        return Section(title, ["The grid has no other pair."])
    caption = f"As the paper's Figure 12. The rule's pair is {findings.pair or 'missing'}."
    return Section(title, [picture("pair-ranks", figures.rank_maps({MEASURES["auroc"]: findings.pairs}), caption)])


def _scores(findings: Findings) -> Section:
    title, points = "Do the scores predict AUROC?", findings.points()
    if points.empty:
        return Section(title, ["The usable single augmentations do not differ in both scores and in AUROC."])
    plane = picture(
        "uniformity-alignment",
        figures.score_plane(points, "", "Mean AUROC"),
        "As the paper's Figure 5. Each point is one single augmentation at one rate, averaged over splits.",
    )
    fits = {"The paper": PAPER_COEFFICIENTS, "All tasks": findings.coefficients()} | {
        name: findings.coefficients(column_name("auroc", number=task)) for task, name in enumerate(findings.tasks, 1)
    }
    listing = Listing(
        ["Coefficients", *map(str.capitalize, SCORES)],
        [[name, *(number(fit[score], "+.3f") for score in SCORES)] for name, fit in fits.items()],
        caption="Least squares on standardised variables; a task whose AUROC does not vary has none. "
        "The paper does not say how it scaled its variables, so compare signs and not sizes.",
    )
    return Section(title, [plane, listing])

"""The result of `tcga` in a few sentences."""

from raysearch.reporting.wording import number
from raysearch.studies.analysis.overview import scope
from raysearch.studies.analysis.ranks import CONTROL, PAIR, Ranks
from raysearch.studies.analysis.wording import comparison
from raysearch.studies.tcga.findings import Findings
from raysearch.studies.tcga.published import PAPER_AUROC, PAPER_PAIR

# The paper's own tasks differ among themselves by about this much.
_LIKE_THE_PAPERS = 0.1


def headline_of(findings: Findings) -> list[str]:
    rivals, opening = findings.rivals(), scope(findings.study)
    if findings.pair is None:
        return [f"{opening}, the balance rule found no usable model."]
    return [
        f"{opening}, the balance rule chose {findings.pair} (paper: {PAPER_PAIR}), "
        f"with a mean AUROC of {number(rivals[PAIR]['auroc'].mean(), '.3f')} on the balanced tasks.",
        _difficulty(findings),
        comparison("In AUROC the pair", findings.gains("auroc")[CONTROL], "Control"),
        f"By mean rank in AUROC it takes {_place(findings.ranks['auroc'])} among the singles and Control, "
        f"and {_place(findings.ranks['imbalanced_auroc'])} with 25:75 classes. In the paper it is first in both.",
        *([f"Among pairs it takes {_place(findings.pairs)}. In the paper it is first."] if findings.pairs else []),
    ]


def _place(ranks: Ranks) -> str:
    return f"place {ranks.place(PAIR)} of {len(ranks.rivals)}"


def _difficulty(findings: Findings) -> str:
    control, published = findings.study.tried("control"), PAPER_AUROC[False][CONTROL]
    auroc = control["auroc"].mean()
    sentence = (
        f"Control, without pretraining, has {number(auroc, '.3f')} (paper: {published:.3f}), "
        f"and logistic regression on the raw columns {number(control['raw_probe_auroc'].mean(), '.3f')}."
    )
    if abs(auroc - published) > _LIKE_THE_PAPERS:
        sentence += f" These tasks are {'easier' if auroc > published else 'harder'} than the paper's."
    return sentence

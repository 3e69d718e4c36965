"""The result of `stab` in a few sentences."""

from raysearch.reporting.wording import number
from raysearch.studies.analysis.overview import scope
from raysearch.studies.analysis.wording import comparison
from raysearch.studies.stab.findings import MASKS, Findings, Row, over_splits


def headline_of(findings: Findings) -> list[str]:
    rows, stab = findings.rows, findings.stab
    if stab is None:
        return [
            f"{scope(findings.study)}, the space has no STab.",
            *(_accuracies(findings, row) for row in rows.values()),
        ]
    return [
        f"{scope(findings.study)}, the accuracy of logistic regression on frozen embeddings is as follows.",
        _accuracies(findings, stab),
        _accuracies(findings, rows[f"stab_{findings.masks[0]}_tuned"]),
        *(
            comparison("Chosen without labels, STab", over_splits(stab.accuracy - rows[name].accuracy), words)
            for name, words in (("raw", "the raw features"), ("control", "an untrained encoder"))
        ),
        *(
            comparison(f"At equal rates and steps, STab with {MASKS[first]}", over_splits(gains), MASKS[second])
            for (first, second), gains in findings.mask_gains.items()
        ),
    ]


def _accuracies(findings: Findings, row: Row) -> str:
    cells = (
        f"{name} {number(row.on(table).mean())}%"
        + (f" (paper: {row.published[table][0]:.2f})" if table in row.published else "")
        for table, name in findings.tables.items()
    )
    return f"{row.label}: {', '.join(cells)}."

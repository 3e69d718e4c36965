"""Find the reading of Khoeini, Peng and Ester (2024) that best reproduces their label-free results.

    python -m benchmarks.reading DATA_DIR JOURNAL

It searches on every second table by name, and checks its choice on the others. It uses no label. Run it again with the
same journal to continue.
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.reading.agreement import agreement, ranks_of
from benchmarks.reading.models import EXPRESSION_TABLE, OUTPUTS, Design, Models, Reading
from raysearch.pretraining.methods.contrastive import PAPER_RATES
from raysearch.runs.journal import Journal
from raysearch.studies.cc18.claims import label_free_claims
from raysearch.studies.openml.catalogue import PAPER_TABLES

BY_NAME = sorted(PAPER_TABLES, key=str.casefold)
SEARCH = Design((*BY_NAME[1::2], EXPRESSION_TABLE), rates=(0.2, 0.8), steps=100, seed=0)
CHECK = Design((*BY_NAME[::2], EXPRESSION_TABLE), rates=PAPER_RATES, steps=150, seed=1)
MIXUP_WEIGHTS = (1.0, 0.5, 0.2)
# The paper's noise is 0.5, on inputs whose scale it does not give. A larger one stands for inputs of less spread.
NOISES = (0.5, 1.0, 2.0)


def variations(reading: Reading) -> list[Reading]:
    """Change one at a time of the settings that need all six augmentations trained again."""
    return [
        replace(reading, temperature=0.1),
        replace(reading, negatives="other_view"),
        replace(reading, linear_output=True),
        replace(reading, scaling="min-max", noise_std=0.5),
    ]


def compare(title: str, readings: Iterable[Reading], design: Design, models: Models) -> Reading:
    """Print each reading's agreement, and return the best. A tie goes to the one with fewer changes."""
    rows = {reading: agreement(models.under(reading, design)) for reading in readings}
    ordered = sorted(rows, key=lambda reading: (rows[reading]["mean"], len(reading.changes)))
    names = [", ".join(f"{name}={value}" for name, value in each.changes.items()) or "defaults" for each in ordered]
    table = pd.DataFrame([rows[reading] for reading in ordered], index=names)
    print(f"\n{title}: {', '.join(design.tables)}\n{table.to_string(float_format='{:.2f}'.format)}", flush=True)
    return ordered[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_dir", type=Path, help=f"holds NAME.parquet for the 21 tables and {EXPRESSION_TABLE}")
    parser.add_argument("journal", type=Path, help="the file that keeps each model's scores")
    arguments = parser.parse_args()
    models = Models(arguments.data_dir, Journal(arguments.journal))

    grid = [Reading(*values) for values in product(MIXUP_WEIGHTS, NOISES, OUTPUTS)]
    best = compare("Mixup weight, noise and scored output", grid, SEARCH, models)
    varied = [replace(each, scored_output=output) for each in variations(best) for output in OUTPUTS]
    best = compare("One further change", [best, *varied], SEARCH, models)
    compare("The choice, on the other tables", [best, Reading()], CHECK, models)
    for title, reading in (("the choice", best), ("the defaults", Reading())):
        print(f"\nThe paper's claims on those tables, under {title}")
        for claim in label_free_claims(ranks_of(models.under(reading, CHECK))):
            print(f"{claim.text} | {claim.verdict} | {claim.evidence}")


if __name__ == "__main__":
    main()

"""Table 1 of Hajiramezanali, Diamant, Scalia and Shen (2022): accuracy in percent, and the spread that it gives."""

from raysearch.studies.openml.catalogue import STAB_TABLES

# Income, Gesture, Robot and Theorem.
_TABLE_1 = {
    "Raw features": ((82.28, 0.08), (46.93, 1.05), (68.46, 1.34), (46.96, 0.1)),
    "VIME-self": ((82.43, 0.16), (46.08, 0.37), (74.23, 1.21), (44.99, 0.9)),
    "SubTab": ((83.97, 0.31), (52.03, 0.98), (88.21, 0.72), (50.81, 0.76)),
    "SCARF": ((83.96, 0.23), (52.28, 1.04), (83.51, 0.86), (51.06, 1.09)),
    "STab w/ DropOut": ((81.37, 1.13), (51.81, 0.95), (81.28, 0.85), (48.88, 1.22)),
    "STab": ((84.53, 0.11), (53.08, 0.91), (88.40, 0.82), (55.06, 0.28)),
}
PUBLISHED = {row: dict(zip(STAB_TABLES, cells, strict=True)) for row, cells in _TABLE_1.items()}

"""Reading OpenML's ARFF files, dense or sparse.

The `openml` package's own reader crashes on a sparse file with a nominal column under pandas 3.
"""

from itertools import islice
from pathlib import Path

import arff
import pandas as pd

# The parser makes a Python object of each cell, several times the size of the number in it.
CELLS_PER_CHUNK = 2_000_000


class UnreadableArff(Exception):
    """The file breaks the format, or has a date or relational column, which the parser does not know."""


def read_arff(path: Path) -> pd.DataFrame:
    """Read an ARFF file, with numeric columns as float64 and the others as categories.

    A cell that a sparse row leaves out is 0, or a nominal column's first level. It is not missing; `?` is.
    """
    try:
        with path.open(encoding="utf-8") as file:
            content = arff.load(file, return_type=arff.DENSE_GEN)
            types = dict(content["attributes"])
            numeric = [name for name, kind in types.items() if kind in ("NUMERIC", "REAL", "INTEGER")]
            dtypes = dict.fromkeys(types, "str") | dict.fromkeys(numeric, "float64")
            chunks = []
            while rows := list(islice(content["data"], max(1, CELLS_PER_CHUNK // len(types)))):
                chunks.append(pd.DataFrame(rows, columns=list(types)).astype(dtypes))
    except (arff.ArffException, ValueError, OverflowError) as error:
        # The parser's own text quotes a whole row, and fails to format when that row holds a percent sign.
        raise UnreadableArff(f"the parser raised {type(error).__name__}") from error
    if not chunks:
        raise UnreadableArff("it has no rows")
    frame = pd.concat(chunks, ignore_index=True)
    return frame.astype({name: "category" for name, dtype in dtypes.items() if dtype == "str"})

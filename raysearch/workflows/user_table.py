"""A user's table in memory, read for a saved encoder, and the labels that go with it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from raysearch.errors import InputError
from raysearch.prediction.views import FloatRows
from raysearch.tables.files.reading import read_table
from raysearch.tables.files.reading_options import ReadingOptions
from raysearch.tables.names import check_unnamed_width, locate, quoted
from raysearch.tables.preprocessing import Preprocessor
from raysearch.tables.splits import RowNumbers
from raysearch.tables.totals import totals_rows

POSITION_COLUMNS = ("row", "table_row")
_SAMPLE_CELLS = 2**25
_ESCAPED = r"^'(?=\s*[-=+@]|[\t\r])"


@dataclass(frozen=True)
class UserTable:
    name: str
    frame: pd.DataFrame
    preprocessor: Preprocessor  # in this table's notation
    rows: RowNumbers  # all but those of totals
    notes: list[str] = field(default_factory=list)  # for the user, about the rows that `inputs` has checked

    @classmethod
    def read(cls, path: Path, preprocessor: Preprocessor, reading: ReadingOptions, decimal: str | None) -> Self:
        return cls.of_frame(read_sheet(path, reading), str(path), preprocessor, decimal)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, name: str, preprocessor: Preprocessor, decimal: str | None) -> Self:
        check_unnamed_width(list(frame.columns), preprocessor.unnamed_columns, name)
        adapted = preprocessor.adapted(frame, name=name, decimal=decimal)
        assert adapted.notation is not None
        rows = np.delete(np.arange(len(frame)), totals_rows(frame, name=name, skip=POSITION_COLUMNS))
        return cls(name, frame, adapted, rows, list(adapted.notation.warnings))

    def inputs(self, rows: RowNumbers, *, check: bool = False) -> FloatRows:
        """Preprocess some rows. With `check`, how they are unlike the training rows is added to `notes`."""
        drift = self.preprocessor.new_drift() if check else None
        try:
            inputs = self.preprocessor.transform(self.frame.iloc[rows], name=self.name, drift=drift)
        except InputError:
            # That message counts the chosen rows. Slices of the table give the row number that the user can look up.
            step = max(len(rows), 1_000)
            for first in range(0, len(self.frame), step):
                self.preprocessor.transform(self.frame.iloc[first : first + step], name=self.name)
            raise
        self.notes.extend(drift.check(self.name) if drift else [])
        return inputs

    def sample(self, most: int, seed: int) -> FloatRows:
        """Preprocess up to `most` random rows, or fewer of a very wide table."""
        most = min(most, _SAMPLE_CELLS // len(self.preprocessor.source))
        return self.inputs(np.random.default_rng(seed).permutation(self.rows)[:most])

    def target_column(self, target: str) -> str:
        """Return the table's spelling of `target`. Refuse a column that the encoder reads."""
        names = list(self.frame.columns)
        (position,) = locate([target], names, table=self.name, why="which --target names")
        if position in locate(
            self.preprocessor.columns, names, table=self.name, why="which the encoder was trained on"
        ):
            name = quoted(names[position])
            raise InputError(
                f"the encoder was trained on column {name}, so its embedding contains the answer. "
                f"Run `select` again with --ignore {name}."
            )
        return names[position]


def read_sheet(path: Path, reading: ReadingOptions) -> pd.DataFrame:
    """Read a table. If `suggest` wrote it, drop the apostrophes that kept its text from being run as formulas."""
    frame = read_table(path, reading)
    if frame.columns[0] not in POSITION_COLUMNS or path.suffix.lower() == ".parquet":
        return frame
    for name in map(str, frame.select_dtypes("str").columns):
        frame[name] = frame[name].str.replace(_ESCAPED, "", regex=True)
    return frame.set_axis(frame.columns.str.replace(_ESCAPED, "", regex=True), axis="columns")

"""Tables with a class for each row, from a folder of Parquet files or from OpenML."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_bool_dtype, is_numeric_dtype

from raysearch.errors import InputError
from raysearch.studies.openml.cache import openml_frames
from raysearch.studies.openml.catalogue import FLAGGED_COLUMNS, PAPER_TABLES, resolve_names
from raysearch.tables.files.columnar import declared_categorical
from raysearch.tables.names import listed

logger = logging.getLogger(__name__)

# Whole numbers with more distinct values than this are counts or prices. CC18's most is 46 classes.
MAX_NUMERIC_CLASSES = 100


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """A table with a class for each row.

    Each column of `features` is numeric or a category; `labels` are class codes from 0, without gaps.
    """

    name: str
    features: pd.DataFrame
    labels: NDArray[np.int64]


def load_tables(names: Sequence[str], data_dir: Path | None) -> list[LabelledTable]:
    """Load tables from `data_dir`/NAME.parquet under any name, or else from OpenML by CC18 name or data id."""
    if data_dir is None:
        frames = openml_frames(resolve_names(names))
        return [labelled_table(name, frame, frame.attrs["target"]) for name, frame in frames.items()]

    files = _files_in(data_dir)
    tables = dict.fromkeys(_name_in_folder(name.strip(), files) for name in names if name.strip())
    if not tables:
        raise InputError(f"no table was named. Give --datasets the names of files in {data_dir}.")
    if missing := [f"{name}.parquet" for name in tables if name not in files]:
        held = f" It has {listed(list(files), 10)}." if files else ""
        raise InputError(
            f"{data_dir} has no {', '.join(missing)}.{held} Add what is missing, choose other tables with --datasets, "
            "or leave out --data-dir to fetch from OpenML."
        )
    return [labelled_table(name, _read_parquet(files[name]), "target") for name in tables]


def table_names(datasets: str | None, data_dir: Path | None, papers: Sequence[str]) -> Sequence[str]:
    """Return the tables that --datasets names. By default the paper's, or all of a folder that has none of those."""
    if datasets is not None:
        return datasets.split(",")
    files = {} if data_dir is None else _files_in(data_dir)
    return list(files) if files and files.keys().isdisjoint(papers) else papers


def _files_in(data_dir: Path) -> dict[str, Path]:
    if not data_dir.is_dir():
        raise InputError(f"--data-dir {data_dir} is not a folder. Give the folder that holds the NAME.parquet files.")
    return {path.stem: path for path in sorted(data_dir.glob("[!.]*.parquet"))}


def _name_in_folder(given: str, files: Collection[str]) -> str:
    """Return OpenML's name for what was given, unless the folder has a file only under the given name."""
    given = given.removesuffix(".parquet")
    try:
        (on_openml,) = resolve_names([given])
    except InputError:
        return given
    return given if given in files and on_openml not in files else on_openml


def labelled_table(name: str, frame: pd.DataFrame, target: str) -> LabelledTable:
    """Split off the class column `target`. Rows without a class are left out, with a warning."""
    frame = _without_flagged(name, frame)
    has_label = frame[target].notna()
    frame = frame[has_label].reset_index(drop=True)
    columns = {column: _numeric_or_category(name, frame[column]) for column in frame}
    labels = _class_codes(name, columns.pop(target))
    if not columns:
        raise InputError(f"{name} has no column besides {target!r}. Add the columns to learn from.")
    if not has_label.all():
        logger.warning("%s: left out %d of %d rows, which have no class.", name, (~has_label).sum(), len(has_label))
    return LabelledTable(name, pd.DataFrame(columns), labels)


def _without_flagged(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """Leave out the columns that OpenML marks as row ids or to be ignored, unless the paper trained on them."""
    flagged = [column for column in frame.attrs.get("flagged", FLAGGED_COLUMNS.get(name, ())) if column in frame]
    if not flagged:
        return frame
    which = f"{listed(flagged, 20)}, which OpenML marks as ids or to be ignored"
    if name in PAPER_TABLES:
        logger.warning("%s keeps %s, since the paper's column count includes them.", name, which)
        return frame
    logger.info("%s: left out %s.", name, which)
    return frame.drop(columns=flagged)


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        content = pq.read_table(path)
    except (OSError, pa.ArrowException) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{path} cannot be read as Parquet ({reason}). Replace it with an undamaged copy.") from error
    frame = content.to_pandas()
    if "target" not in frame:
        raise InputError(f"{path} has no column 'target'. Give that name to the column that holds the class.")
    categories = declared_categorical(content.schema)
    return frame.astype({column: "category" for column in frame if column in categories})


def _numeric_or_category(name: str, column: pd.Series) -> pd.Series:
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        # Nullable dtypes mark a gap with pd.NA, which NumPy cannot hold.
        return column if isinstance(column.dtype, np.dtype) else column.astype("float64")
    if infer_dtype(column) == "decimal":
        return column.astype("float64")
    try:
        return column.astype("category").cat.remove_unused_categories()
    except (TypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"column {column.name!r} of {name} holds lists or records. Flatten or remove it.") from error


def _class_codes(name: str, column: pd.Series) -> NDArray[np.int64]:
    codes, classes = pd.factorize(column, sort=True)
    if len(classes) < 2:
        raise InputError(f"column {column.name!r} of {name} has fewer than two classes. Choose a table with more.")
    measured = is_numeric_dtype(column) and (len(classes) > MAX_NUMERIC_CLASSES or (column % 1 != 0).any())
    if measured or len(classes) == len(column):
        raise InputError(
            f"column {column.name!r} of {name} has {len(classes)} different values in {len(column)} rows, and looks "
            "like a regression target or an id. Choose a table with classes, or store the classes as text."
        )
    return codes.astype(np.int64)

"""One frame gives the same inputs through every file format."""

import datetime
import decimal
import subprocess
import sys
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from raysearch.tables.columns import ColumnChoices, plan_columns
from raysearch.tables.files.reading import read_table, to_frame
from tests.tables.samples import fitted, streamed

START = pd.Timestamp("2019-03-13 05:00")


def each(make, dtype=object):
    return lambda n: pd.Series([None if pd.isna(value) else make(int(value)) for value in n], dtype=dtype)


def instants(n):
    return START + pd.to_timedelta(n * 1_234_567, "s")


def clock(value):
    return datetime.time(value % 24, value % 60, value % 7, 250_000 * (value % 2))


# Each makes a column from whole numbers under 1,000, some of them missing.
PANDAS_TYPES = {
    **{name: lambda n, name=name: n.fillna(1).mod(100).astype(name) for name in ("int8", "uint16", "int64")},
    **{name: lambda n, name=name: n.astype(name) for name in ("Int16", "UInt64", "int32[pyarrow]")},
    **{name: lambda n, name=name: (n / 8).astype(name) for name in ("float32", "float64", "Float64", "float[pyarrow]")},
    "tenths": lambda n: (n / 10).astype("float32"),
    "tiny": lambda n: n * 1e-9,
    "sparse": lambda n: n.astype("Sparse[float64]"),
    "complex": lambda n: n.fillna(0) + 1j,
    "decimal": each(lambda value: decimal.Decimal(value * 250).scaleb(-3)),
    "bool": lambda n: n > n.min(),
    **{name: lambda n, name=name: (n > n.min()).astype(name).mask(n.isna()) for name in ("boolean", "bool[pyarrow]")},
    "object bool": lambda n: (n > n.min()).astype(object).mask(n.isna()),
    **{f"text {name}": each("Ünit {}, b".format, name) for name in ("str", "string", "object", "category")},
    "bytes": each(lambda value: b"k%d" % value),
    "uuid": each(lambda value: uuid.UUID(int=value)),
    "whole categories": lambda n: n.astype("Int64").astype("category"),
    "fraction categories": lambda n: (n / 8).astype("category"),
    "date categories": lambda n: instants(n).astype("category"),
    "binned": lambda n: pd.cut(n, [-1, n.min(), 1000]),
    "binned whole": lambda n: pd.cut(n, [-1, int(n.min()), 1000]),
    "interval": lambda n: pd.Series(pd.arrays.IntervalArray.from_arrays(n, n + 0.5, closed="left")),
    **{f"timestamp {unit}": lambda n, unit=unit: instants(n).dt.as_unit(unit) for unit in ("s", "ms", "us", "ns")},
    "zoned": lambda n: instants(n).dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
    "date": lambda n: instants(n).dt.date,
    "time": each(clock),
    "duration": lambda n: pd.to_timedelta(n * 4000.5, "s"),
    "negative duration": lambda n: pd.to_timedelta(n * 61 - 30_000, "s"),
    "whole days": lambda n: pd.to_timedelta(n, "D"),
    **{f"period {unit}": lambda n, unit=unit: instants(n * 4).dt.to_period(unit) for unit in "YQMWDh"},
    "list": each(lambda value: [value, 1]),
    "record": each(lambda value: {"a": value}),
}
ARROW_TYPES = [
    (pa.float16(), lambda value: np.float16(value / 2)),
    (pa.decimal256(40, 4), decimal.Decimal),
    (pa.string_view(), "v{}".format),
    (pa.large_binary(), lambda value: b"k%d" % value),
    (pa.binary(4), lambda value: b"k%03d" % value),
    (pa.dictionary(pa.int8(), pa.string()), "v{}".format),
    (pa.date32(), lambda value: datetime.date(2001, 1, 1) + datetime.timedelta(value)),
    (pa.date64(), lambda value: datetime.date(2001, 1, 1) + datetime.timedelta(value)),
    (pa.timestamp("ms", "+02:00"), lambda value: START.to_pydatetime() + datetime.timedelta(hours=value)),
    (pa.time32("ms"), clock),
    (pa.time64("ns"), clock),
    (pa.duration("ms"), lambda value: datetime.timedelta(minutes=value)),
    (pa.uuid(), lambda value: uuid.UUID(int=value).bytes),
    (pa.json_(), '{{"a": {}}}'.format),
    (pa.null(), lambda value: None),
]
DURATIONS = ["duration", "negative duration", "whole days", "duration[ms]"]
WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.feather": pd.DataFrame.to_feather,
}
# What pandas cannot write.
UNWRITABLE = {
    "t.xlsx": ["zoned", "timestamp[ms, tz=+02:00]"],
    "t.parquet": ["sparse", "complex", "binned", "binned whole"],
    "t.feather": ["sparse", "complex"],
}
NUMBERS = st.lists(st.integers(0, 999), min_size=3, max_size=6, unique=True)


def tables_of(numbers, gap):
    n = pd.Series(numbers * 2 + [None] * gap, dtype=float)
    arrow = pa.table({str(kind): pa.array(each(make)(n).tolist(), kind) for kind, make in ARROW_TYPES})
    frame = pd.DataFrame({name: make(n) for name, make in PANDAS_TYPES.items()})
    return frame, arrow


def assert_same_inputs(preprocessor, path, frame):
    difference = np.abs(streamed(preprocessor, path) - preprocessor.transform(frame)).max(axis=0)
    assert not {preprocessor.columns[source] for source in preprocessor.source[difference > 1e-4]}, path.name


@settings(max_examples=4, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(numbers=NUMBERS, gap=st.booleans())
@pytest.mark.parametrize("option", ["use", "categorical"])
def test_every_type_gives_the_same_inputs_by_every_route(tmp_path_factory, option, numbers, gap):
    folder = tmp_path_factory.mktemp("routes")
    frame, arrow = tables_of(numbers, gap)
    everything = pd.concat([frame, to_frame(arrow)], axis="columns")
    for name, write in WRITERS.items():
        # In a sheet, pandas writes a duration as a bare number of days, which is not the same category.
        lost = DURATIONS if (name, option) == ("t.xlsx", "categorical") else []
        written = everything.drop(columns=UNWRITABLE.get(name, []) + lost)
        write(written, folder / name)
        assert_same_inputs(fitted(written, **{option: tuple(written.columns)}), folder / name, written)
    pa.parquet.write_table(arrow, folder / "a.parquet")
    pa.feather.write_feather(arrow, folder / "a.feather")
    typed = arrow.to_pandas(types_mapper=pd.ArrowDtype)
    for name in ("a.parquet", "a.feather"):
        assert_same_inputs(fitted(typed, **{option: tuple(typed.columns)}), folder / name, typed)


@pytest.mark.parametrize("name", WRITERS)
def test_an_encoder_trained_on_a_file_reads_the_frame_alike(tmp_path, name):
    frame = tables_of([3, 40, 517, 998], gap=True)[0].drop(columns=UNWRITABLE.get(name, []), errors="ignore")
    frame = frame.drop(columns=DURATIONS, errors="ignore") if name == "t.xlsx" else frame
    WRITERS[name](frame, tmp_path / name)
    assert_same_inputs(fitted(read_table(tmp_path / name), use=tuple(frame.columns)), tmp_path / name, frame)


def test_durations_that_a_spreadsheet_formats_as_such(tmp_path):
    frame = pd.DataFrame({"wait": pd.to_timedelta([30, 4000, 200_000], "s"), "n": [1, 2, 4]})
    book = openpyxl.Workbook()
    for row in [("wait", "n"), *((wait.to_pytimedelta(), n) for wait, n in frame.itertuples(index=False))]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert_same_inputs(fitted(frame), tmp_path / "t.xlsx", frame)


def test_periods_are_read_by_a_process_that_never_wrote_any(tmp_path):
    pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M")}).to_parquet(tmp_path / "t.parquet")
    code = (
        "import pathlib, raysearch.tables.files.reading as r; print(r.read_table(pathlib.Path('t.parquet')).month[1])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "2024-02"


def test_nested_values_that_python_cannot_hold_are_left_out():
    far = pa.array([2**60, 5, None], pa.timestamp("us"))
    frame = to_frame(pa.table({"record": pa.StructArray.from_arrays([far], ["at"]), "n": [1, 2, 4]}))
    assert plan_columns(frame, ColumnChoices()).columns[0].reason == "lists or records"
    assert len(np.unique(fitted(frame[["record"]], use=("record",)).transform(frame), axis=0)) == 3

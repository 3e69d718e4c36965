import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raysearch.errors import InputError
from raysearch.tables.files.overwriting import check_output, copies_rows_of, ends_in_columns
from raysearch.tables.files.reading import read_table
from raysearch.tables.files.writing import write_batches
from tests.tables.samples import people

EMBEDDINGS = pa.table({"id": ["a", "b"], "z0": [0.5, 1.5], "z1": [2.5, 3.5]})
IS_EMBEDDING = ends_in_columns("z0", r"z\d+")


def check(path, is_earlier=IS_EMBEDDING, **options):
    check_output(path, table=path.with_name("in.csv"), folder=path.with_name("run"), is_earlier=is_earlier, **options)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["7", None, "-3", str(2**63 - 1)], [7, None, -3, 2**63 - 1]),
        *((["1", "2", odd, "4"],) * 2 for odd in ["007", "+7", "7.0", "0x7", "-0", str(2**63), "A7"]),
    ],
)
@pytest.mark.parametrize("batch_rows", [1, 4])
def test_whole_number_ids_are_numbers_in_parquet(tmp_path, ids, expected, batch_rows):
    table = pa.table({"id": ids, "late": ["1", "2", "3", "x"], "whole": list("5678"), "typed": list("5678")})
    batches = (table.slice(first, batch_rows) for first in range(0, 4, batch_rows))
    assert write_batches(batches, tmp_path / "z.parquet", untyped=["id", "late", "whole"]) == 4
    written = pq.read_table(tmp_path / "z.parquet").to_pydict()
    assert written == table.to_pydict() | {"id": expected, "whole": [5, 6, 7, 8]}
    assert [path.name for path in tmp_path.iterdir()] == ["z.parquet"]


def test_cells_changed_by_the_apostrophe_are_counted(tmp_path, caplog):
    batch = pa.table({"id": ["=A1", "-5", None], "other": ["-$1,200.50", "-", "-1,5 %"]})
    write_batches(iter([batch, batch]), tmp_path / "z.csv")
    assert "2 cells of 'id' got a leading apostrophe" in caplog.text


@pytest.mark.parametrize("name", ["z.csv", "z.parquet"])
def test_an_earlier_output_and_an_empty_file_may_be_replaced(tmp_path, name):
    (tmp_path / name).touch()
    check(tmp_path / name)
    write_batches(iter([EMBEDDINGS]), tmp_path / name)
    assert IS_EMBEDDING(tmp_path / name)
    check(tmp_path / name)


def test_an_output_of_the_first_release_is_recognised(tmp_path):
    schema = pa.schema([field.with_nullable(field.name == "id") for field in EMBEDDINGS.schema])
    pq.write_table(EMBEDDINGS.cast(schema), tmp_path / "z.parquet")
    assert IS_EMBEDDING(tmp_path / "z.parquet")


def add_labels_with_arrow(path):
    write_batches(iter([EMBEDDINGS]), path)
    pq.write_table(pq.read_table(path).add_column(1, "label", [["x", "y"]]), path)


PRECIOUS = {
    "table.csv": people().to_csv,
    "table.parquet": people().to_parquet,
    "pandas.csv": lambda path: EMBEDDINGS.to_pandas().to_csv(path, index=False),
    "pandas.parquet": lambda path: EMBEDDINGS.to_pandas().to_parquet(path),
    "polars.parquet": lambda path: pl.from_arrow(EMBEDDINGS).write_parquet(path),
    "labelled.parquet": add_labels_with_arrow,
    "another command.csv": lambda path: write_batches(iter([EMBEDDINGS.append_column("label", [["x", "y"]])]), path),
    "damaged.parquet": lambda path: path.write_bytes(b"PAR1"),
}


@pytest.mark.parametrize("name", PRECIOUS)
def test_any_other_file_needs_force(tmp_path, name):
    PRECIOUS[name](tmp_path / name)
    with pytest.raises(InputError, match="--force"):
        check(tmp_path / name)
    check(tmp_path / name, force=True)


def test_force_never_replaces_the_input(tmp_path):
    write_batches(iter([EMBEDDINGS]), tmp_path / "in.csv")
    (tmp_path / "link.csv").hardlink_to(tmp_path / "in.csv")
    with pytest.raises(InputError, match="would change the input"):
        check(tmp_path / "link.csv", force=True)


@pytest.mark.parametrize("source", ["in.csv", "in.parquet"])
@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_suggested_rows_are_precious_once_a_cell_is_filled(tmp_path, source, name):
    table = people().assign(note="=1+1")
    table.to_csv(tmp_path / source, index=False) if source == "in.csv" else table.to_parquet(tmp_path / source)
    frame = read_table(tmp_path / source)
    for labels, replaceable in [([None, None], True), ([None, "yes"], False)]:
        rows = pa.table(frame).take([7, 3]).add_column(0, "row", [[7, 3]])
        write_batches(iter([rows.append_column("label", pa.array(labels, pa.string()))]), tmp_path / name)
        assert copies_rows_of(frame, "row")(tmp_path / name) == replaceable

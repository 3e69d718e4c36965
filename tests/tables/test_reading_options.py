import pandas as pd
import pyarrow as pa
import pytest

from raysearch.errors import InputError
from raysearch.tables.files.reading import read_batches, read_table
from raysearch.tables.files.reading_options import ReadingOptions

GENES = pd.DataFrame({"s1": [1.5, 2.5], "s2": [3.5, None], "s3": [5, 6]}, index=pd.Index(["TP53", "EGFR"], name="gene"))


def read(path, content=None, **typed):
    if content is not None:
        path.write_bytes(content.encode(typed.get("encoding", "utf-8")))
    return read_table(path, ReadingOptions.parse(**typed)).to_dict("list")


@pytest.mark.parametrize(
    ("content", "typed", "expected"),
    [
        ("a:b\n1:2\n", {"sep": ":"}, {"a": ["1"], "b": ["2"]}),
        ("a   b\n1  2\n", {"sep": "space"}, {"a": ["1"], "b": ["2"]}),
        ("a;b\n1;2\n", {"sep": "\\t"}, {"a;b": ["1;2"]}),
        ("город,b\nМосква,2\n", {"encoding": "cp1251"}, {"город": ["Москва"], "b": ["2"]}),  # noqa: RUF001
        ("\ufeffa,b\n1,2\n", {"encoding": "utf-8"}, {"a": ["1"], "b": ["2"]}),
        ('"x,y,z\n\nc,d\na;b\n1;2\n', {"header": "4"}, {"a": ["1"], "b": ["2"]}),
        ("9,3\n4,7\n", {"header": "1"}, {"9": ["4"], "3": ["7"]}),
        ("9,3\n4,7\n", {"header": "none"}, {"0": ["9", "4"], "1": ["3", "7"]}),
        ("9,3\n4,7\n", {"header": "none", "transpose": True}, {"0": ["9", "3"], "1": ["4", "7"]}),
        ("age,9,9\nsize,4,7\n", {"transpose": True}, {"age": ["9", "9"], "size": ["4", "7"]}),
    ],
)
def test_options_override_what_would_be_inferred(tmp_path, content, typed, expected):
    assert read(tmp_path / "t.csv", content, **typed) == expected


def test_a_sheet_and_its_row_are_named_as_the_spreadsheet_shows_them(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        GENES.to_excel(book, sheet_name="first")
        pd.DataFrame([["x", "y"], ["a", "b"], [1, 2]]).to_excel(
            book, sheet_name="Q2", startrow=2, header=False, index=False
        )
    assert read(tmp_path / "t.xlsx", sheet="q2", header="4") == {"a": ["1"], "b": ["2"]}
    with pytest.raises(InputError, match=r"no sheet 'Q3'.*'first', 'Q2'"):
        read(tmp_path / "t.xlsx", sheet="Q3")


WRITERS = {
    "t.csv": GENES.to_csv,
    "titled.csv": lambda path: path.write_text("Expression\n\n" + GENES.to_csv()),
    "r.tsv": lambda path: GENES.to_csv(path, sep="\t", index_label=False),
    "t.xlsx": GENES.to_excel,
    "indexed.parquet": GENES.to_parquet,
    "t.feather": GENES.reset_index().to_feather,
}


@pytest.mark.parametrize("name", WRITERS)
def test_genes_in_rows_become_columns(tmp_path, name):
    WRITERS[name](tmp_path / name)
    batches = list(read_batches(tmp_path / name, ReadingOptions(transpose=True), cells=6))
    assert list(map(len, batches)) == [2, 1]
    frame = pa.concat_tables(batches).to_pandas().set_index("Unnamed: 0" if name == "r.tsv" else "gene")
    pd.testing.assert_frame_equal(frame.astype(float), GENES.T, check_names=False)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"sep": ";;"}, "one character"),
        ({"encoding": "klingon"}, "--encoding is 'klingon'"),
        ({"encoding": "hex"}, "--encoding is 'hex'"),
        ({"encoding": "ascii"}, "not ascii text"),
        ({"header": "0"}, "from 1"),
        ({"header": "9"}, "line 9 .* holds nothing"),
        ({"sheet": "data"}, "--sheet does not apply"),
    ],
)
def test_options_that_cannot_hold_are_refused(tmp_path, typed, message):
    (tmp_path / "t.csv").write_bytes("a,b\n1,é\n".encode())
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv", **typed)

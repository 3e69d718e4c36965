import csv
import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raysearch.errors import InputError
from raysearch.tables.files.reading import read_batches, read_table
from tests.tables.samples import fitted, matrix_of, people

PEOPLE = people()
CSV = PEOPLE.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines()


def lines(*parts):
    return "\n".join(parts) + "\n"


SAVED_AS = {
    "plain": CSV,
    "tabs": PEOPLE.to_csv(index=False, sep="\t"),
    "pipes": PEOPLE.to_csv(index=False, sep="|"),
    "german": PEOPLE.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "quoted decimal commas": PEOPLE.to_csv(index=False, decimal=","),
    "american": PEOPLE.assign(income=PEOPLE.income.map("${:,.2f}".format)).to_csv(index=False, date_format="%m/%d/%y"),
    "byte order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mixed line ends": CSV.replace("\n", "\r\n", 5),
    "title": lines("Members", "", HEADER, *ROWS),
    "padded title": lines("Members,,,,,,", "Exported,2024,,,,,", ",,,,,,", HEADER, *ROWS),
    "empty rows": lines(HEADER, *ROWS[:3], "", "  ", ",,,,,,", *ROWS[3:], ",,,,,,"),
    "dashes under the header": lines(HEADER, ",-,-,-,,,", *ROWS),
    "trailing separator": CSV.replace("\n", ",\n"),
    "comma in a title above semicolons": "Members, by city\n" + PEOPLE.to_csv(index=False, sep=";", decimal=","),
    "notes as wide as the table": lines("notes,at,the,top,,of,it", "or,merged,,,,,cells", HEADER, *ROWS),
    "a name merged over two rows": lines("id,Person,,,,,", HEADER.removeprefix("id"), *ROWS),
    "Excel's separator line": "sep=;\n" + PEOPLE.to_csv(index=False, sep=";"),
    "R with tabs": PEOPLE.to_csv(sep="\t", index_label=False),
    "R with spaces": PEOPLE.rename(index=str).to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "spaces": PEOPLE.to_csv(index=False, sep=";").replace(";", "; "),
    "pandas index": PEOPLE.to_csv(),
    "missing as NA": PEOPLE.to_csv(index=False, na_rep="NA"),
}


def assert_reads_as_people(path):
    frame = read_table(path)
    assert frame["id"].tolist() == PEOPLE["id"].tolist()
    np.testing.assert_allclose(matrix_of(frame), matrix_of(PEOPLE), atol=1e-6)
    np.testing.assert_allclose(fitted(PEOPLE).transform(frame), matrix_of(PEOPLE), atol=1e-6)


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_files_give_the_clean_result(tmp_path, form):
    path = tmp_path / "people [1].CSV"
    path.write_bytes(SAVED_AS[form].encode())
    assert_reads_as_people(path)


def write_parts(path):
    path.mkdir()
    PEOPLE[:25].to_parquet(path / "part-0.parquet")
    PEOPLE[25:].to_parquet(path / "part-1.parquet")
    (path / "_SUCCESS").touch()


WRITERS = {
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "t.parquet": PEOPLE.to_parquet,
    "t.parquet.gzip": lambda path: PEOPLE.to_parquet(path, compression="gzip"),
    "cp1252.csv": lambda path: path.write_bytes(CSV.encode("cp1252")),
    "utf16.txt": lambda path: PEOPLE.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "indexed.parquet": PEOPLE.set_index("id").to_parquet,
    "folder": write_parts,
    "t.feather": PEOPLE.to_feather,
    "t.xlsx": lambda path: PEOPLE.to_excel(path, index=False, startrow=2, startcol=1),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats_give_the_clean_result(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_reads_as_people(tmp_path / name)


@pytest.mark.parametrize("name", WRITERS)
def test_batches_add_up_to_the_table(tmp_path, name):
    WRITERS[name](tmp_path / name)
    batches = list(read_batches(tmp_path / name, cells=70))
    assert max(map(len, batches)) == 10
    assert pa.concat_tables(batches)["id"].to_pylist() == PEOPLE["id"].tolist()


def test_a_cover_sheet_is_passed_over_and_other_sheets_are_reported(tmp_path, caplog):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Members": ["as of May"]}).to_excel(book, sheet_name="cover", index=False)
        PEOPLE.to_excel(book, sheet_name="members", index=False)
        PEOPLE[:2].to_excel(book, sheet_name="former", index=False)
    assert len(read_table(tmp_path / "t.xlsx")) == len(PEOPLE)
    assert "'former', 'cover'" in caplog.text


@pytest.mark.parametrize("header", ["0,1,2", "2021,2022,2023", "a,1,b", ",a,b", "a,NA,b"])
def test_unusual_names_are_still_a_header(tmp_path, header):
    (tmp_path / "t.csv").write_text(lines(header, "5,7,9", "6,4,2"))
    assert read_table(tmp_path / "t.csv").to_numpy().tolist() == [["5", "7", "9"], ["6", "4", "2"]]


@pytest.mark.parametrize("rows", [["a,3,9,2", "b,7,1,8"], ["a,0.5,1.5,2.5", "b,1.1,2.2,3.3"]])
def test_doses_are_a_header(tmp_path, rows):
    (tmp_path / "t.csv").write_text(lines("gene,1,5,10", *rows))
    assert list(read_table(tmp_path / "t.csv")) == ["gene", "1", "5", "10"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("word", ["1€", "é", "São Paulo", "20°C", "m³/h"])
@pytest.mark.parametrize("plain_rows", [0, 20_000])
def test_a_single_special_character_is_decoded(tmp_path, encoding, word, plain_rows):
    (tmp_path / "t.csv").write_bytes(lines("a,b", *["1,x"] * plain_rows, f"2,{word}").encode(encoding))
    assert read_table(tmp_path / "t.csv")["b"].iloc[-1] == word


@pytest.mark.parametrize(("name", "fields"), [("README", 2), ("Sheet1", 2), ("Sheet1", 4)])
def test_a_data_sheet_is_found_behind_a_description(tmp_path, name, fields):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame([[column] * fields for column in PEOPLE]).add_prefix("field").to_excel(
            book, sheet_name=name, index=False
        )
        PEOPLE.to_excel(book, sheet_name="members", index=False)
    assert_reads_as_people(tmp_path / "t.xlsx")


def test_a_small_first_sheet_of_data_is_not_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        PEOPLE[:3].to_excel(book, sheet_name="new", index=False)
        PEOPLE.to_excel(book, sheet_name="all", index=False)
    assert len(read_table(tmp_path / "t.xlsx")) == 3


def test_empty_rows_among_the_data_are_reported(tmp_path, caplog):
    (tmp_path / "t.csv").write_text(lines("a,b", "1,2", ",", "3,4", ","))
    assert len(read_table(tmp_path / "t.csv")) == 2
    assert "(2, the first on line 3)" in caplog.text


def test_a_missing_cell_of_a_single_column_keeps_its_row(tmp_path):
    (tmp_path / "t.csv").write_text(lines("size", '""', "1.5", "", "2.5", '""', ""))
    assert read_table(tmp_path / "t.csv")["size"].fillna("-").tolist() == ["-", "1.5", "-", "2.5", "-"]


def test_a_very_long_cell_is_read(tmp_path):
    (tmp_path / "t.csv").write_text(lines("a,b", "1,x", "2," + "y" * 200_000))
    assert read_table(tmp_path / "t.csv")["b"].str.len().tolist() == [1, 200_000]


def test_numbers_stored_as_categories_stay_categories(tmp_path):
    pd.DataFrame({"grade": pd.Categorical([10, 20, None, 40] * 10)}).to_parquet(tmp_path / "t.parquet")
    assert fitted(read_table(tmp_path / "t.parquet")).features[0].categories == ("10", "20", "40")


def test_an_empty_categorical_column_is_left_out(tmp_path):
    PEOPLE.assign(unused=pd.Series(None, PEOPLE.index, object).astype("category")).to_parquet(tmp_path / "t.parquet")
    assert pq.read_schema(tmp_path / "t.parquet").field("unused").type == pa.null()
    assert_reads_as_people(tmp_path / "t.parquet")


def test_one_column_and_no_rows(tmp_path):
    (tmp_path / "one.csv").write_text(lines("size", "1.5", "2.5"))
    (tmp_path / "none.csv").write_text(lines(HEADER))
    assert read_table(tmp_path / "one.csv").to_dict("list") == {"size": ["1.5", "2.5"]}
    assert read_table(tmp_path / "none.csv").shape == (0, 7)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", lines(HEADER, *ROWS, "00099,3").encode(), "line 42 .* has 2 cells"),
        ("t.csv", lines(HEADER, *ROWS[:3], ROWS[3] + ",9", *ROWS[4:]).encode(), "line 5 .* has 8 cells"),
        ("t.csv", lines(HEADER, *ROWS, '1,"2').encode(), "line 42 .* double quotes"),
        ("t.csv", lines(*ROWS).encode(), "--header none"),
        ("t.csv", lines("a,b", "r1,x,y", "r2,y,x").encode(), "line 2 .* has 3 cells"),
        ("t.csv", lines("a,b,a", "1,2,3").encode(), "more than one column named 'a'"),
        ("t.csv", lines('"a,b,c"', '"1,2,3"').encode(), "reads as one column"),
        ("t.csv.gz", gzip.compress(CSV.encode())[:-40], "cannot be read"),
        ("t.csv.gz", CSV.encode(), "cannot be read"),
        ("t.parquet", CSV.encode(), "cannot be read as Parquet"),
        ("t.feather", CSV.encode(), "cannot be read"),
        ("t.xlsx", CSV.encode(), "cannot be read as a spreadsheet"),
        ("t.json", b"[]", "Save the table as CSV"),
        ("t.h5ad", b"\x89HDF", "is an AnnData file"),
        ("t.mtx.gz", gzip.compress(b"%%MatrixMarket"), "is a Matrix Market file"),
        ("t.csv.zst", b"(", "Unpack it"),
        ("t.bin", bytes(range(256)), "is not text"),
        ("t.csv", CSV.replace("Paris", "Москва").encode("cp1251", "replace"), "--encoding"),
        ("t.csv", lines("a,b", "1,Wrocław").encode("cp1250"), "--encoding"),
        ("t.csv", lines("a,b", "1,Zürich").encode("mac_roman"), "--encoding"),
        ("t.csv", CSV.encode() + b"\xe9", "--encoding"),
        ("t.csv", lines("1,,Paris", "4,2.5,Lima", "2,1.5,Oslo").encode(), "--header none"),
        ("t.csv", lines("x,s,n", "x,y,w", "b,s,n", "x,s,n", "b,y,w", "x,s,n").encode(), "--header none"),
        ("t.csv", lines("25,48107,a", "18,31388,b", "24,42219,c").encode(), "--header none"),
        ("t.txt", lines("1.5 2.5 3.5", "4.5 5.5 6.5").encode(), "--sep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_files_are_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


def test_paths_without_a_table(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="folder without Parquet files"):
        read_table(tmp_path)

"""Labels that come from several files, each saved by another program."""

import pandas as pd
import pytest

from raysearch.errors import InputError
from raysearch.prediction.targets import TO_TRAIN
from raysearch.tables.columns import ColumnChoices, plan_columns
from raysearch.tables.files.reading_options import INFERRED
from raysearch.tables.preprocessing import Preprocessor
from raysearch.workflows.labels import labels_of
from raysearch.workflows.user_table import UserTable

pytestmark = pytest.mark.filterwarnings("error")
FRAME = pd.DataFrame({"dose": [row / 4 + 0.1 for row in range(40)], "site": ["north", "south"] * 20})
PREPROCESSOR = Preprocessor.fit(FRAME, plan_columns(FRAME.astype("str"), ColumnChoices()))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sheet(labels, first=0):
    rows = list(range(first, first + len(labels)))
    return FRAME.iloc[rows].assign(row=rows, outcome=labels)[["row", *FRAME, "outcome"]]


def read(tmp_path, *sheets, own=(), task=None, commas=()):
    """Read the table's `own` labels, which are its last, with those of 1.csv, 2.csv, ..."""
    table = tmp_path / "table.parquet"
    FRAME.assign(outcome=pd.Series(own, range(40 - len(own), 40), object)).to_parquet(table)
    files = [tmp_path.joinpath(f"{number}.csv").relative_to(tmp_path) for number in range(1, len(sheets) + 1)]
    for number, (file, cells) in enumerate(zip(files, sheets, strict=True), 1):
        cells.to_csv(file, index=False, **({"sep": ";", "decimal": ","} if number in commas else {}))
    user_table = UserTable.read(table.relative_to(tmp_path), PREPROCESSOR, INFERRED, None)
    return labels_of(user_table, "outcome", files, None, may_be_new=True).read(task, TO_TRAIN)


@pytest.mark.parametrize(
    ("first", "second", "classes"),
    [
        (["FALSE", "TRUE"], ["0", "1"], ["FALSE", "TRUE"]),
        (["0", "1"], ["False", "True"], [0, 1]),
        (["No", "Yes"], ["FALSE", "TRUE"], ["No", "Yes"]),
        (["FALSE", "TRUE", "unsure"], ["0", "1", "unsure"], ["FALSE", "TRUE", "unsure"]),
        (["007", "010"], ["7", "10"], ["007", "010"]),
        (["0.50", "1.25", "other"], ["0,5", "1,25", "other"], ["0.50", "1.25", "other"]),
        (["2024-01-31", "2024-02-29"], ["1/31/2024", "2/29/2024"], ["2024-01-31", "2024-02-29"]),
        (["06:00", "14:00"], ["06:00:00", "14:00:00"], ["06:00", "14:00"]),
    ],
)
def test_a_class_that_a_spreadsheet_respelled_stays_one_class(tmp_path, caplog, first, second, classes):
    target = read(tmp_path, sheet(first * 3), sheet(second * 4, 12), task="classification")
    assert list(map(str, target.classes)) == list(map(str, classes))
    assert target.values.tolist() == list(range(len(classes))) * 7
    assert "In 2.csv, labels written as" in caplog.text


def test_true_and_1_are_one_class_within_a_file_and_beside_the_tables_own(tmp_path, caplog):
    mixed = sheet(["True", "0", "1", "False"], 34)
    target = read(tmp_path, mixed, own=[True, False, True, False, True, False])
    assert target.classes == (False, True) and target.values.tolist() == [1, 0] * 3 and "changes" not in caplog.text


@pytest.mark.parametrize(
    ("first", "second"),
    [(["N", "V"], ["F", "V"]), (["1", "2"], ["yes", "2"]), (["1.1", "x"], ["1.10", "1.1"]), (["T", "x"], ["1", "x"])],
)
def test_classes_that_only_look_alike_stay_apart(tmp_path, first, second):
    assert read(tmp_path, sheet(first * 3), sheet(second * 3, 6), task="classification").n_classes == 3


@pytest.mark.parametrize("commas", [(1,), (2,), (1, 2)])
@pytest.mark.parametrize("own", [(), (9.125, 8.5)])
def test_a_quantity_is_read_with_the_decimal_mark_of_its_own_file(tmp_path, commas, own):
    first, second = [1.125, 2.375, 3.625, 4.875], [5.5, 6.25, 7.125, 8.75]
    target = read(tmp_path, sheet(first), sheet(second, 4), own=own, commas=commas)
    assert target.values.tolist() == [*first, *second, *own]


@pytest.mark.parametrize(
    ("sheets", "options", "message"),
    [
        ([sheet(["a", "b"])], {}, r"'outcome' of 1\.csv has 2 usable labels"),
        ([sheet(["a"] * 3), sheet(["a"] * 3, 3)], {}, r"of 1\.csv and 2\.csv has only one value"),
        ([sheet(["a"]), sheet([""], 3)], {"own": ["b"]}, r"of table\.parquet and 1\.csv has 2 usable"),
        ([sheet(["", ""])], {}, r"of 1\.csv is empty"),
        ([sheet([1, 2]), sheet(list("3xyz"), 2)], {"task": "regression"}, r"'outcome' of 2\.csv holds 'x'"),
        ([sheet(["", "a", "b"]).assign(dose=[1, 2, "lots"])], {}, r"in 1\.csv, row 3 of column 'dose' holds 'lots'"),
        ([sheet(["", "a", "b"]).assign(row=[0, 1, ""])], {}, r"in 1\.csv, row 3 has a label, but its column 'row' is"),
        ([sheet(["", "a", "b"]).assign(row=[0, 1, 40])], {}, r"in 1\.csv, row 3 of column 'row' holds '40'"),
    ],
)
def test_an_error_names_the_file_that_holds_the_label(tmp_path, sheets, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, *sheets, **options)


def test_a_note_names_the_file_that_holds_the_label(tmp_path):
    target = read(tmp_path, sheet([1.5, 2.5, 3.5]), sheet([4.5, "pending", 6.5], 3))
    assert "'pending' in 2.csv" in target.notes[0]

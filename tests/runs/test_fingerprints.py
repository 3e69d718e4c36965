import pandas as pd
import pytest

from raysearch.errors import InputError
from raysearch.runs.fingerprints import count_seen, fingerprints_of, save_fingerprints
from raysearch.tables.columns import ColumnChoices, plan_columns
from raysearch.tables.files.reading import read_table
from raysearch.tables.preprocessing import Preprocessor
from tests.samples import tumours


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_rows_are_recognised_in_another_format_and_order(tmp_path, monkeypatch, dtype):
    frame = tumours()
    frame = frame.astype(dict.fromkeys(frame.columns[:8], dtype))
    frame["day"] = pd.date_range("2020-01-01", periods=len(frame))
    preprocessor = Preprocessor.fit(frame[:120], plan_columns(frame, ColumnChoices()))
    save_fingerprints(tmp_path, fingerprints_of(frame[:120], preprocessor))

    monkeypatch.setattr("raysearch.runs.fingerprints._BLOCK_VALUES", 1_000)
    frame.assign(target=7).iloc[::-1, ::-1].to_csv(tmp_path / "table.csv", index=False)
    assert count_seen(tmp_path, read_table(tmp_path / "table.csv"), preprocessor) == 120
    frame.loc[:9, "mean area"] *= 1.0001
    frame.loc[10:14, "size"] = "new"
    assert count_seen(tmp_path, frame, preprocessor) == 105


def test_missing_fingerprints_are_unknown_and_damaged_ones_refused(tmp_path):
    frame = tumours()
    preprocessor = Preprocessor.fit(frame, plan_columns(frame, ColumnChoices()))
    assert count_seen(tmp_path, frame, preprocessor) is None
    (tmp_path / "rows.npy").write_text("torn")
    with pytest.raises(InputError, match=r"rows\.npy is damaged"):
        count_seen(tmp_path, frame, preprocessor)

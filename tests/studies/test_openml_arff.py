import numpy as np
import pandas as pd
import pytest

from raysearch.studies.openml import arff
from raysearch.studies.openml.arff import UnreadableArff, read_arff

HEADER = "@relation r\n@attribute n integer\n@attribute 'a level' {low,high}\n@attribute digit {0,1}\n@data\n"
DENSE = "?,?,0\n0,low,0\n200,high,1\n"
SPARSE = "{0 ?,1 ?}\n{}\n{0 200,1 high,2 1}\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "table.arff").write_text(text)
        return read_arff(tmp_path / "table.arff")

    return read_text


@pytest.mark.parametrize("rows", [DENSE, SPARSE])
@pytest.mark.parametrize("cells", [1, 6, 100])
def test_dense_and_sparse_agree_however_they_are_chunked(read, monkeypatch, rows, cells):
    monkeypatch.setattr(arff, "CELLS_PER_CHUNK", cells)
    expected = {
        "n": [np.nan, 0.0, 200.0],
        "a level": pd.Categorical([None, "low", "high"]),
        "digit": pd.Categorical(["0", "0", "1"]),
    }
    pd.testing.assert_frame_equal(read(HEADER + rows), pd.DataFrame(expected))


@pytest.mark.parametrize(
    "text",
    [
        "",
        HEADER,
        HEADER + "1,low\n",
        HEADER + "1,50%,0\n",
        HEADER + "1,50%,0,0\n",
        HEADER + "one,low,0\n",
        HEADER + "inf,low,0\n",
        HEADER + "{7 1}\n",
        HEADER + "1," * 5000 + "1\n",
        "@relation r\n@data\n",
        "@relation r\n@attribute day date\n@data\n2020-01-01\n",
    ],
    ids=lambda text: repr(text[-12:]),
)
def test_a_broken_file_gets_a_short_reason(read, text):
    with pytest.raises(UnreadableArff, match=r"^.{10,200}$"):
        read(text)

import functools
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from raysearch.encoder.embedding import embed_frame
from raysearch.encoder.saved import SavedEncoder
from raysearch.errors import InputError
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.methods import candidate_from_json
from raysearch.pretraining.random_streams import RandomStream
from raysearch.tables.files.reading import read_batches
from raysearch.workflows.embed import embed
from tests.faults.workers import PATIENCE_SECONDS
from tests.tables.samples import fitted, people

PEOPLE = people()
Z = [f"z{index}" for index in range(8)]


def save_untrained(run, frame):
    preprocessor = fitted(frame, ids=("id",))
    candidate = candidate_from_json({"method": "control", "width": 8, "depth": 1})
    weights = encoder_of(candidate, len(preprocessor.source)).initial_weights(RandomStream(0))
    encoder = SavedEncoder.of_model(preprocessor, candidate, weights)
    encoder.save(run)
    return encoder


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """The embeddings of PEOPLE under the encoder in `run`, with a row or a few in each batch and step."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("raysearch.tables.streaming.read_batches", functools.partial(read_batches, cells=21))
    monkeypatch.setattr("raysearch.tables.preprocessing.STEP_VALUES", 20)
    encoder = save_untrained(tmp_path / "run", PEOPLE)
    return encoder.embed(encoder.preprocessor.transform(PEOPLE))


def embedded(folder, frame, output="z.parquet", **csv_options):
    frame.to_csv(folder / "new.csv", index=False, **csv_options)
    assert embed(folder / "run", folder / "new.csv", folder / output) == len(frame)
    return pd.read_csv(folder / output, dtype={"id": str}) if output.endswith("csv") else pd.read_parquet(output)


@pytest.mark.parametrize("output", ["z.parquet", "new/folder/z.csv"])
@pytest.mark.parametrize("rows", [40, 1, 0])
def test_one_row_out_for_each_row_in(tmp_path, expected, output, rows):
    result = embedded(tmp_path, PEOPLE.iloc[:rows, ::-1].rename(columns=str.upper), output)
    assert list(result.columns) == ["id", *Z]
    assert result["id"].tolist() == PEOPLE["id"].tolist()[:rows]
    np.testing.assert_array_equal(result[Z].to_numpy(np.float32), expected[:rows])


def test_pieces_embedded_side_by_side_are_written_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encoder = save_untrained(tmp_path / "run", PEOPLE)
    expected = encoder.embed(encoder.preprocessor.transform(PEOPLE))
    alone, another_is_done, finished = SavedEncoder.embed, threading.Event(), []

    def first_ends_late(self, matrix, order):
        embedding = alone(self, matrix, order)
        if np.array_equal(embedding, expected[:3]):
            assert another_is_done.wait(PATIENCE_SECONDS)
        finished.append(len(matrix))
        another_is_done.set()
        return embedding

    monkeypatch.setattr(SavedEncoder, "embed", first_ends_late)
    monkeypatch.setattr("raysearch.workflows.embed._PIECE_ROWS", 3)
    monkeypatch.setattr("raysearch.workflows.embed.torch", SimpleNamespace(get_num_threads=lambda: 3))
    result = embedded(tmp_path, PEOPLE)
    assert sorted(finished) == [1] + [3] * 13
    assert result["id"].tolist() == PEOPLE["id"].tolist()
    np.testing.assert_array_equal(result[Z].to_numpy(), expected)


def test_notation_shown_early_holds_in_later_batches(tmp_path, expected):
    frame = PEOPLE[:4].assign(income=[1.5, 2.5, 3.5, 1.234], score=1)
    frame["joined"] = pd.to_datetime(["2020-01-31"] * 3 + ["2020-02-01"])
    clean = embedded(tmp_path, frame)
    pd.testing.assert_frame_equal(embedded(tmp_path, frame, sep=";", decimal=",", date_format="%d/%m/%Y"), clean)


def test_a_file_and_its_frame_embed_alike_and_name_the_same_odd_cell(tmp_path, expected, caplog):
    frame = PEOPLE.assign(
        income=PEOPLE["income"].map("{:,.0f}".format), joined=PEOPLE["joined"].dt.strftime("%d/%m/%Y")
    )
    frame.loc[33, "income"] = "2,50"
    with pytest.warns(UserWarning, match="'2,50' in row 34"):
        in_memory = embed_frame(SavedEncoder.load(tmp_path / "run"), frame)
    np.testing.assert_array_equal(embedded(tmp_path, frame)[Z].to_numpy(), in_memory)
    assert "'2,50' in row 34" in caplog.text


def test_ids_keep_their_type_and_digits(tmp_path, expected):
    ids = [2**62 + 1] * 39 + [None]
    PEOPLE.assign(id=pd.array(ids, "Int64")).to_parquet("new.parquet")
    embed(tmp_path / "run", tmp_path / "new.parquet", tmp_path / "z.parquet")
    assert pq.read_table("z.parquet")["id"].to_pylist() == ids


def test_csv_output_holds_no_formula(tmp_path, expected):
    frame = PEOPLE[:5].assign(id=["=1+1", "@SUM(A1)", "-2+3", "-5", "a=b"])
    assert embedded(tmp_path, frame, "z.csv")["id"].tolist() == ["'=1+1", "'@SUM(A1)", "'-2+3", "-5", "a=b"]
    assert embedded(tmp_path, frame)["id"].tolist() == frame["id"].tolist()


def test_new_categories_are_reported_once(tmp_path, expected, caplog):
    embedded(tmp_path, PEOPLE.assign(city="Oslo"))
    assert caplog.text.count("40 cells") == 1
    assert all("'city'" in message for message in caplog.messages)


def test_a_table_with_nothing_usable_leaves_no_output(tmp_path, expected):
    with pytest.raises(InputError):
        embedded(tmp_path, PEOPLE.assign(**dict.fromkeys(PEOPLE.columns[1:])))
    assert not (tmp_path / "z.parquet").exists()


def test_rows_that_overturn_the_first_batch_are_written_once(tmp_path, expected):
    frame = PEOPLE.assign(joined=pd.to_datetime(["2020-02-01"] * 20 + ["2020-01-31"] * 20))
    clean = embedded(tmp_path, frame)
    pd.testing.assert_frame_equal(embedded(tmp_path, frame, date_format="%d/%m/%Y"), clean)


def test_a_late_failure_leaves_the_old_output(tmp_path, expected):
    before = embedded(tmp_path, PEOPLE)
    with pytest.raises(InputError, match="row 40 of column 'age'"):
        embedded(tmp_path, PEOPLE.assign(age=[30] * 39 + ["old"]))
    pd.testing.assert_frame_equal(pd.read_parquet("z.parquet"), before)
    assert {path.name for path in tmp_path.iterdir()} == {"run", "new.csv", "z.parquet"}


def test_a_missing_id_column_is_named(tmp_path, expected):
    with pytest.raises(InputError, match="no column 'id', which was named in --id"):
        embedded(tmp_path, PEOPLE.drop(columns="id"))


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("run/../new.csv", "would change the input"),
        ("run/results.parquet", "belongs to the run"),
        ("run", "is a folder"),
        ("z.txt", "which format"),
        ("new.csv/z.csv", "would change the input"),
        ("run/results.parquet/z.csv", "cannot be written"),
    ],
)
def test_outputs_that_are_refused(tmp_path, expected, output, message):
    PEOPLE.to_parquet("run/results.parquet")
    with pytest.raises(InputError, match=message):
        embedded(tmp_path, PEOPLE, output)


def test_embeddings_kept_in_the_run_folder_can_be_replaced(tmp_path, expected):
    embedded(tmp_path, PEOPLE, "run/z.parquet")
    assert len(embedded(tmp_path, PEOPLE[:2], "run/z.parquet")) == 2


def test_drift_is_judged_over_all_batches_and_a_blank_table_leaves_no_output(expected, tmp_path, caplog):
    with pytest.raises(InputError, match="nothing to embed"):
        embedded(tmp_path, PEOPLE[["id"]].reindex(columns=PEOPLE.columns))
    assert not (tmp_path / "z.parquet").exists()
    embedded(tmp_path, PEOPLE.assign(age=PEOPLE["age"] * 12))
    (warning,) = caplog.messages
    assert "column 'age' has 100% of its values outside" in warning

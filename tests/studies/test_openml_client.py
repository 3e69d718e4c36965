"""The client against a loopback server, which the real `openml` package also has to understand."""

import gzip
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import sklearn.datasets

from raysearch.errors import InputError, RaysearchError
from raysearch.studies.openml import client
from tests.studies.openml_server import ARFF, SLOW_PAUSE_SECONDS, SLOW_PIECES, Dataset, serving

TIMEOUT = 0.6 * SLOW_PIECES * SLOW_PAUSE_SECONDS  # a slow download outlasts it
TARGET = {"default_target_attribute": "class"}


@pytest.fixture(scope="module")
def server():
    with serving({}) as server:
        yield server


@pytest.fixture
def fetch(server, tmp_path, monkeypatch):
    """Publishes a dataset under a new id, and fetches it."""
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(client, "BACKOFF_SECONDS", (0,))
    openml = client.OpenMLClient(server.url, TIMEOUT, tmp_path)

    def publish_and_fetch(dataset):
        data_id = len(server.datasets) + 1
        server.datasets[data_id] = dataset
        return openml.fetch("plants", data_id)

    yield publish_and_fetch
    assert not list(tmp_path.glob("download-*"))


def recorded_mice_protein():
    """OpenML's real description of MiceProtein and the first rows of its file, which scikit-learn ships."""
    folder = Path(sklearn.datasets.__file__).parent / "tests" / "data" / "openml" / "id_40966"
    fields = json.loads(gzip.decompress((folder / "api-v1-jd-40966.json.gz").read_bytes()))["data_set_description"]
    for pointing_at_openml in ("id", "url", "parquet_url", "minio_url", "md5_checksum"):
        fields.pop(pointing_at_openml, None)
    return Dataset(gzip.decompress(next(folder.glob("*.arff.gz")).read_bytes()).decode(), fields)


OPENML_PACKAGE = """
import json, sys, openml
openml.config.server = sys.argv[1]
dataset = openml.datasets.get_dataset(int(sys.argv[2]))
dataset.get_data(include_row_id=True, include_ignore_attribute=True)[0].to_parquet(sys.argv[3])
numeric = [each.name for each in dataset.features.values() if each.data_type == "numeric"]
print(json.dumps([dataset.default_target_attribute, [*dataset.ignore_attribute, dataset.row_id_attribute], numeric]))
"""


def test_a_real_table_agrees_with_the_openml_package_in_both_formats(fetch, server, tmp_path):
    mice = recorded_mice_protein()
    ours = fetch(mice)
    homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "OPENML_CACHE_DIR"), str(tmp_path))
    command = [sys.executable, "-c", OPENML_PACKAGE, server.url, str(len(server.datasets)), tmp_path / "theirs.pq"]
    target, flagged, numeric = json.loads(subprocess.check_output(command, env=os.environ | homes))
    assert ours.attrs == {"target": target, "flagged": flagged}
    assert flagged == ["Genotype", "Treatment", "Behavior", "MouseID"]
    assert list(ours.select_dtypes("float64")) == numeric
    mice.fault, mice.parquet = "down", (tmp_path / "theirs.pq").read_bytes()
    pd.testing.assert_frame_equal(fetch(mice), ours)


CODED = """@relation r
@attribute n integer
@attribute code {1,2,10}
@attribute flag {TRUE,FALSE}
@attribute class {0,1}
@data
200,10,TRUE,0
3,?,FALSE,1
4,2,?,1
"""
CODED_PARQUET = pd.DataFrame(
    {
        "n": pd.array([200, 3, 4], "uint8"),
        "code": [10, None, 2],
        "flag": [True, False, None],
        "class": pd.Categorical([0, 1, 1]),
    }
).to_parquet()


@pytest.mark.parametrize("fault", ["down", "stall", "cut", "corrupt"])
def test_parquet_stands_in_for_arff_and_the_other_way_round(fetch, server, fault):
    expected = fetch(Dataset(CODED))
    pd.testing.assert_frame_equal(fetch(Dataset(CODED, fault=fault, parquet=CODED_PARQUET)), expected)
    fetch(Dataset(CODED, parquet=CODED_PARQUET))
    assert len(server.datasets) not in server.downloads, "the format that failed is not tried first again"
    for broken in (b"", CODED_PARQUET[:-9], pd.DataFrame({"other": [1]}).to_parquet()):
        fetch(Dataset(CODED, fault="down", parquet=CODED_PARQUET))
        pd.testing.assert_frame_equal(fetch(Dataset(CODED, parquet=broken)), expected)


@pytest.mark.parametrize("fault", ["silent", "busy", "gateway", "down", "stall", "cut", "corrupt"])
def test_a_passing_fault_is_outlasted(fetch, fault):
    assert fetch(Dataset(fault=fault, n_faults=1)).equals(fetch(Dataset()))


def test_the_pauses_grow_and_the_error_names_both_formats(fetch, monkeypatch):
    pauses = []
    monkeypatch.undo()
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(client.time, "sleep", pauses.append)
    with pytest.raises(RaysearchError, match=r"5 attempts: ARFF: .*checksum; Parquet: .*503"):
        fetch(Dataset(fault="corrupt", parquet=b""))
    assert pauses == [1, 2, 3, 4]


def test_ignored_and_id_columns_are_kept_and_flagged(fetch):
    frame = fetch(Dataset(fields=TARGET | {"ignore_attribute": "colour", "row_id_attribute": "note"}))
    assert list(frame) == ["height", "colour", "note", "class"]
    assert frame["colour"].dropna().tolist() == ["red", "grün", "red"]
    assert frame.attrs == {"target": "class", "flagged": ["colour", "note"]}


def test_sparse_arff_with_nominal_columns(fetch):
    arff = "@relation s\n@attribute x numeric\n@attribute class {no,yes}\n@data\n{0 2.5}\n{1 yes}\n"
    frame = fetch(Dataset(arff, TARGET | {"format": "Sparse_ARFF"}))
    assert frame.to_dict("list") == {"x": [2.5, 0], "class": ["no", "yes"]}


def test_a_slow_download_is_not_cut_off(fetch):
    assert fetch(Dataset(fault="slow")).equals(fetch(Dataset()))


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("silent", "nothing arrived"),
        ("stall", "nothing arrived"),
        ("cut", "broke off"),
        ("corrupt", "checksum"),
        ("gateway", "502"),
        ("busy", "Database connection error"),
        ("login page", "not OpenML's"),
    ],
)
def test_a_failing_server_gets_one_line_that_names_the_way_out(fetch, fault, reason):
    with pytest.raises(RaysearchError, match=f"^could not fetch plants .*{reason}.*--data-dir.*$") as caught:
        fetch(Dataset(fault=fault))
    assert caught.value.exit_status == 1


def test_a_refused_connection(fetch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}/download/1"
        with pytest.raises(RaysearchError, match=r"cannot be reached.*--data-dir"):
            fetch(Dataset(fields=TARGET | {"url": url}))


@pytest.mark.parametrize(
    ("dataset", "reason", "downloaded"),
    [
        (None, "does not exist", False),
        (Dataset(fault="private"), "is private", False),
        (Dataset(fields={}), "no default target", False),
        (Dataset(fields={"default_target_attribute": "class,colour"}), "several targets", False),
        (Dataset(fields={"default_target_attribute": "height"}), "regression", True),
        (Dataset(fields={"default_target_attribute": "kind"}), "no such column", True),
        (Dataset(ARFF + "1,2\n"), "cannot be read", True),
    ],
)
def test_an_unusable_dataset_is_the_users_to_change(fetch, server, dataset, reason, downloaded):
    with pytest.raises(InputError, match=f"{reason}.*Choose another table"):
        fetch(dataset)
    assert (len(server.datasets) in server.downloads) == downloaded


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan", "inf"])
def test_a_bad_timeout_names_its_variable(monkeypatch, value):
    monkeypatch.setenv("RAYSEARCH_OPENML_TIMEOUT", value)
    with pytest.raises(InputError, match="RAYSEARCH_OPENML_TIMEOUT"):
        client.timeout_seconds()


@pytest.mark.parametrize("value", ["localhost", "file:///data", "http://[", "http://"])
def test_a_bad_server_names_its_variable(monkeypatch, value):
    monkeypatch.setenv("RAYSEARCH_OPENML_SERVER", value)
    with pytest.raises(InputError, match="RAYSEARCH_OPENML_SERVER"):
        client.server_url()

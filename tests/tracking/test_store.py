"""Which store and experiment get the runs, and where their files go."""

import shutil
import tempfile
from pathlib import Path
from urllib.parse import quote

import mlflow
import psutil
import pytest

from raysearch.errors import RaysearchError
from raysearch.tracking import store as stores
from raysearch.tracking.experiments import experiment_for
from raysearch.tracking.layout import Layout
from raysearch.tracking.retries import RetryingClient
from tests.samples import tumours
from tests.selected import selected
from tests.tracking.folders import LOW, run_folder, trained
from tests.tracking.stores import Store


def experiment_of(store, name):
    return store.client.get_experiment(store.run(name).info.experiment_id)


def test_a_new_database_is_closed_when_it_gets_its_name(empty_database):
    """Windows cannot rename an open file. A connection from before the renaming would still be open here."""
    assert str(empty_database) not in [file.path for file in psutil.Process().open_files()]


def test_the_environment_names_the_experiment_of_a_new_folder(store, tmp_path, monkeypatch):
    earlier = run_folder(tmp_path / "earlier", [trained(LOW)])
    store.log(earlier)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", store.client.create_experiment("mine"))
    store.log(run_folder(tmp_path / "by id"))
    monkeypatch.delenv("MLFLOW_EXPERIMENT_ID")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Users/ann/tables")
    store.log(run_folder(tmp_path / "by name"))
    store.log(earlier)

    names = [experiment_of(store, f"select sick -o {each}").name for each in ("earlier", "by id", "by name")]
    assert names == ["raysearch select", "mine", "/Users/ann/tables"]
    assert "mlflow.sharedViewState.tree" in experiment_of(store, "select sick -o by id").tags
    assert len(store.runs()) == 4


def test_databricks_needs_a_path(store, tmp_path):
    databricks = stores.Store(RetryingClient(store.client), is_databricks=True)
    with pytest.raises(RaysearchError, match="path in MLFLOW_EXPERIMENT_NAME"):
        experiment_for(databricks, Layout(run_folder(tmp_path / "run")).source)


@pytest.mark.parametrize(
    ("move", "made_by_version_0_1", "name"),
    [(shutil.move, False, "50%25 done? #1"), (shutil.move, True, "Ann's é"), (shutil.copytree, True, "a%20b")],
)
def test_artifacts_follow_the_store(move, made_by_version_0_1, name, empty_database, tmp_path, monkeypatch):
    frame, old, new = tumours(40), tmp_path / "old", tmp_path / name
    old.mkdir()
    store = Store(shutil.copy(empty_database, old))
    if made_by_version_0_1:
        store.client.create_experiment("raysearch select", str(old / "mlruns" / "1"))
    store.log(selected(tmp_path / "first", frame))
    move(old, new)
    left_behind = sorted(old.rglob("*"))

    store = Store(quote(str(new / "mlflow.db")))
    store.log(selected(tmp_path / "second", frame))
    assert sorted(old.rglob("*")) == left_behind and old.exists() == bool(left_behind)
    assert len(list(new.rglob("MLmodel"))) == 2
    shutil.rmtree(old, ignore_errors=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    for search in store.runs("tags.level = 'search'"):
        # MLflow cannot load in place from a path that has a percent sign.
        copy = tempfile.mkdtemp(dir=tmp_path) if "%" in name else None
        assert mlflow.pyfunc.load_model(search.data.tags["encoder"], dst_path=copy).predict(frame).shape == (40, 16)


@pytest.mark.parametrize("place", ["chosen/by/user", "other/mlruns/1"])
def test_artifacts_that_are_kept_elsewhere_stay_there(place, store, tmp_path):
    (tmp_path / place).mkdir(parents=True)
    store.client.create_experiment("raysearch select", str(tmp_path / place))
    store.log(selected(tmp_path / "run", tumours(40)))
    (model,) = Path(tmp_path).rglob("MLmodel")
    assert model.is_relative_to(tmp_path / place)

import os
import shutil

import pytest

from tests.tracking.stores import Store


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    from raysearch.tracking.store import create_database

    path = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    create_database(path)
    return path


@pytest.fixture(autouse=True)
def no_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


@pytest.fixture
def store(empty_database, tmp_path):
    """The default store of the test's directory."""
    return Store(shutil.copy(empty_database, tmp_path))

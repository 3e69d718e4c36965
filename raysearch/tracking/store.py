"""Opens an MLflow store, which other searches may be opening or creating at the same moment."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
from mlflow import MlflowClient
from sqlalchemy import URL

from raysearch.environment import environment
from raysearch.tracking import watchdog
from raysearch.tracking.retries import RetryingClient


@dataclass(frozen=True)
class Store:
    client: RetryingClient
    database: Path | None = None  # if it is a SQLite file
    is_databricks: bool = False


def open_store(uri: str, database: Path | None) -> Store:
    """Connect to the store. From then on, a call to it that hangs ends this process."""
    if database:
        create_database(database)
    client = RetryingClient(MlflowClient(uri), on_request=watchdog.start, on_retry=watchdog.stop)
    return Store(client, database, uri.startswith("databricks"))


def create_database(path: Path) -> None:
    """Create a SQLite store unless it exists.

    MLflow's migrations take no lock and cannot be resumed, so they run on a file that nobody else opens.
    """
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{path}.lock"):
        if not path.exists():
            partial = Path(f"{path}.partial")
            for leftover in (partial, Path(f"{partial}-journal")):
                leftover.unlink(missing_ok=True)
            # A pool would keep the file open, and Windows cannot rename an open file.
            with environment({"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}):
                MlflowClient(URL.create("sqlite", database=str(partial)).render_as_string())
            if not path.exists():  # `mlflow ui` may have made one in the meantime
                partial.rename(path)
            partial.unlink(missing_ok=True)
        with suppress(PermissionError):  # Windows deletes no open file; filelock does so there on release
            Path(f"{path}.lock").unlink(missing_ok=True)

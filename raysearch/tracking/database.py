"""Direct access to a SQLite store, for the two things that MLflow's client cannot do."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from raysearch.tracking.entries import FOLDER

ARTIFACT_ROOT, OUR_ARTIFACTS = "mlruns", "raysearch"
_LOCATIONS = [
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]
_OUR_RUNS = "SELECT artifact_uri FROM runs JOIN tags USING (run_uuid) WHERE key = ? AND experiment_id = ?"


def holds_folder(database: Path, folder_id: str) -> bool:
    """Return whether the store has runs of this run folder. Unlike MLflow, this never creates or migrates it."""
    if not database.exists():
        return False
    with closing(_connect(database)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'tags'").fetchone():
            return False
        query = "SELECT 1 FROM tags WHERE key = ? AND value = ?"
        return bool(connection.execute(query, [FOLDER, folder_id]).fetchone())


def relocate_artifacts(database: Path, experiment_id: str, location: str, to_path: Callable[[str], str]) -> None:
    """Point an experiment at the `mlruns` beside the store, if its folder was renamed, moved or copied.

    MLflow stores absolute paths and has no call to change them. `to_path` is how it reads a local `location`.
    """
    old = Path(to_path(location))
    if old.parent.name != ARTIFACT_ROOT or old.name not in (experiment_id, OUR_ARTIFACTS):
        return  # the user chose it
    new = database.parent / ARTIFACT_ROOT / old.name
    # MLflow's default is `mlruns` in the current directory, which need not be the store's. But it misreads a plain
    # path that has a percent sign, and then writes elsewhere by mistake.
    in_use_elsewhere = old.name == experiment_id and old.exists() and not new.exists() and Path(location) != new
    if old == new or in_use_elsewhere:
        return
    with closing(_connect(database)) as connection, connection:
        ours = {uri for (uri,) in connection.execute(_OUR_RUNS, [FOLDER, experiment_id])}
        for table, column in _LOCATIONS:
            rows = connection.execute(f"SELECT rowid, {column} FROM {table} WHERE {column} IS NOT NULL").fetchall()
            for row, uri in rows:
                if not uri.startswith(location + "/"):
                    continue
                moved = new / uri.removeprefix(location + "/")
                # Files that stayed behind keep their address. A run of ours without files may yet get some.
                if moved.exists() or (uri in ours and not Path(to_path(uri)).exists()):
                    connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", [moved.as_uri(), row])
        update = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?"
        connection.execute(update, [new.as_uri(), experiment_id])


def _connect(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(database, timeout=20)

"""A real MLflow server, and what a store holds."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import requests

from tests.faults.workers import wait_until


class Server:
    def __init__(self, folder):
        self._folder, self.database = folder, folder / "server.db"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.uri = f"http://127.0.0.1:{self._port}"

    def start(self):
        options = f"--host=127.0.0.1 --port={self._port} --workers=1 --backend-store-uri=sqlite:///server.db"
        self._process = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "server", *options.split()],
            cwd=self._folder,
            env=os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            start_new_session=True,
        )
        wait_until(self._answers, unless=lambda: self._process.poll() is not None and "the server ended")

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def _answers(self):
        with suppress(requests.RequestException), requests.Session() as session:
            session.trust_env = False
            return session.get(f"{self.uri}/health", timeout=5).ok


def runs_in(database):
    """Each run's name and status. Deleted runs count too, since a duplicate must not be made at all."""
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        return sorted(connection.execute("select name, status from runs"))


def runs_of(project):
    """What `runs_in` should say of a finished search."""
    return sorted((name, "FINISHED") for name in ["select table.csv -o run", *project.results()["label"]])

"""With real processes, each of which takes seconds to import MLflow."""

import logging
import os
import signal
import sys
from subprocess import PIPE, STDOUT, Popen
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from raysearch.errors import RaysearchError
from raysearch.tracking import following, sync
from tests.tracking.folders import HIGH, LOW, contrastive, failed, run_folder, selection, trained
from tests.tracking.stores import Store, wait_until

FINISHED = "attributes.status = 'FINISHED'"
DRIVER = """
import contextlib, signal, sys
from pathlib import Path
from raysearch.tracking import following
assert not {"mlflow", "torch", "pandas"} & sys.modules.keys()
from raysearch.runs.folder import RunFolder
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
with contextlib.suppress(KeyboardInterrupt), following(RunFolder(Path(sys.argv[1]))):
    sys.stdin.read()
assert "mlflow" not in sys.modules
"""
# Loaded by every Python that a driver starts. It notes each import of MLflow, and refuses and notes the network.
WITNESS = """
import os, sys
def witness(event, arguments):
    network = event in ("socket.connect", "socket.getaddrinfo", "socket.sendto")
    if network or (event == "import" and arguments[0] == "mlflow"):
        with open("witnessed", "a") as file:
            print(event, os.environ.get("MLFLOW_DISABLE_TELEMETRY"), file=file)
    if network:
        raise OSError
sys.addaudithook(witness)
"""
SERVER = """
from mlflow.server import app
from werkzeug.serving import make_server
server = make_server("127.0.0.1", 0, app)
print(server.port, flush=True)
server.serve_forever()
"""


MANY = [contrastive(rate / 10) for rate in range(1, 10)]


@pytest.fixture(scope="module")
def two_searches(tmp_path_factory):
    """Two drivers start at once where there is no store. `a` gets kill -9 while it logs, and `b` Ctrl-C."""
    directory = tmp_path_factory.mktemp("searches") / "50% done?"
    folders = [run_folder(directory / name, [trained(each, name) for each in MANY], tables=(name,)) for name in "ab"]
    (directory / "sitecustomize.py").write_text(WITNESS)
    # Without the variables of pytest and CI, under which MLflow turns its telemetry off by itself.
    bare = {
        "PATH": os.environ["PATH"],
        "HOME": str(directory),
        "PYTHONPATH": os.pathsep.join([str(directory), *sys.path]),
    }
    options = {"cwd": directory, "env": bare, "stdin": PIPE, "stdout": PIPE, "stderr": STDOUT, "process_group": 0}
    a, b = (Popen([sys.executable, "-c", DRIVER, folder.path], **options) for folder in folders)
    with a, b:
        wait_until((directory / "mlflow.db").exists)
        store = Store(quote(str(directory / "mlflow.db")))
        wait_until(lambda: store.runs("params.table = 'a' and tags.level = 'model'"))
        a.kill()
        wait_until(lambda: len(store.runs(f"params.table = 'b' and {FINISHED}")) == len(MANY))
        os.killpg(b.pid, signal.SIGINT)
        output = a.stdout.read() + b.stdout.read()
    return SimpleNamespace(directory=directory, store=store, killed=folders[0], output=output)


def test_two_searches_share_a_fresh_store(two_searches):
    store = two_searches.store
    assert [path.name for path in two_searches.directory.glob("mlflow*") if "journal" not in path.name] == ["mlflow.db"]
    assert store.run("select a -o a").info.experiment_id == store.run("select b -o b").info.experiment_id
    parents = [store.parent(run).info.run_name for run in store.runs("tags.level = 'model' and params.table = 'b'")]
    assert parents == len(MANY) * ["select b -o b"]


def test_mlflow_prints_nothing_and_opens_no_connection(two_searches):
    assert two_searches.output == b""
    assert set((two_searches.directory / "witnessed").read_text().splitlines()) == {"import true"}


def test_ctrl_c_marks_the_search_as_killed(two_searches):
    assert two_searches.store.run("select b -o b").info.status == "KILLED"


def test_after_kill_9_the_same_search_completes_its_runs(two_searches, monkeypatch, caplog):
    store, folder = two_searches.store, two_searches.killed
    assert store.run("select a -o a").info.status == "RUNNING"
    monkeypatch.chdir(two_searches.directory)
    caplog.set_level(logging.INFO, "raysearch")
    with following(folder):
        folder.finish([selection([HIGH], MANY, table="a")])

    assert store.names(f"params.table = 'a' and {FINISHED}") == [*(each.label for each in MANY), "select a -o a"]
    assert len(store.runs()) == 2 * (len(MANY) + 1)
    for run in store.runs("tags.level = 'model'"):
        assert (len(store.history(run, "pretraining/loss")), len(store.history(run, "uniformity"))) == (3, 1)
    assert store.names("tags.picked = 'true'") == [HIGH.label]
    assert "run `mlflow ui` here" in caplog.messages[-1]


def test_a_search_without_a_pick_is_logged_and_marked_as_failed(store, tmp_path):
    folder = run_folder(tmp_path / "run")
    with pytest.raises(RaysearchError, match="no model"), following(folder):
        folder.journal.append([failed(LOW)])
        folder.finish([selection([], [LOW])])
        raise RaysearchError("no model can be picked")
    assert store.names("attributes.status = 'FAILED'") == [LOW.label, "select sick -o run"]
    assert "picked nothing" in store.run("select sick -o run").data.tags["mlflow.note.content"]


def test_a_server_that_dies_costs_one_warning_and_sync_catches_up(store, tmp_path, monkeypatch, caplog):
    folder = run_folder(tmp_path / "run", [trained(LOW)])
    settings = {"_MLFLOW_SERVER_FILE_STORE": store.uri, "_MLFLOW_SERVER_ARTIFACT_ROOT": str(tmp_path)}
    with Popen([sys.executable, "-c", SERVER], env=os.environ | settings, stdout=PIPE) as server:
        try:
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:s3cret@127.0.0.1:{int(server.stdout.readline())}")
            with following(folder):
                wait_until(lambda: store.runs(FINISHED))
                server.kill()
                server.wait()
                folder.journal.append([trained(HIGH)])
                folder.finish([selection([HIGH], [LOW, HIGH])])
        finally:
            server.kill()

    (warning,) = (record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING)
    assert "Connection refused" in warning and "raysearch report" in warning and "s3cret" not in warning
    assert store.names() == [LOW.label, "select sick -o run"]

    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    sync(folder)
    assert store.names() == store.names(FINISHED) == [LOW.label, HIGH.label, "select sick -o run"]
    assert store.names("tags.picked = 'true'") == [HIGH.label]


def test_sync_says_why_it_cannot_write(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database, though it has the name of one")
    with pytest.raises(RaysearchError, match=r"file is not a database.*MLFLOW_TRACKING_URI"):
        sync(run_folder(tmp_path / "run"))

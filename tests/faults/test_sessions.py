import enum
import os
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

import raysearch
from raysearch.tune.session import output_to, ray_session
from tests.faults.workers import PATIENCE_SECONDS

SESSION = """
from raysearch.tune.session import ray_session
with ray_session(None):
    import ray
    print("answer", ray.get(ray.remote(lambda: 42).remote()))
"""


def python(script, project, **settings):
    environment = {"PATH": os.environ["PATH"], "HOME": project.path, "TMPDIR": project.temporary} | settings
    return subprocess.run(
        [sys.executable, "-c", script],
        env=environment | {"LOKY_MAX_CPU_COUNT": "1"},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


def test_one_process_can_start_ray_twice_and_its_home_stays_as_it_was(new_project):
    """Ray keeps the first session's token in memory, and the second session has another temporary home."""
    project = new_project()
    before = set(project.path.iterdir())
    finished = python(2 * SESSION, project)
    assert (finished.returncode, finished.stdout.count("answer 42")) == (0, 2), finished.stderr
    assert set(project.path.iterdir()) == before


def test_workers_run_the_callers_copy_of_the_package(new_project):
    project = new_project()
    copy = shutil.copytree(raysearch.__path__[0], project.path / "elsewhere/raysearch")
    script = SESSION.replace("42", "__import__('raysearch').__path__[0]")
    finished = python(f"import sys; sys.path.insert(0, {str(copy.parent)!r})" + script, project)
    assert f"answer {copy}" in finished.stdout, finished.stderr


def test_a_ray_that_cannot_start_says_why(new_project):
    project = new_project()
    last_line = python(SESSION, project, RAY_TMPDIR=project.path / "table.csv").stderr.splitlines()[-1]
    assert "RaysearchError: Ray cannot start on this machine" in last_line
    assert "table.csv" in last_line and "RAY_TMPDIR" in last_line


def test_output_comes_back_after_an_error(tmp_path, capfd):
    with pytest.raises(KeyboardInterrupt), output_to(tmp_path / "log"):
        os.write(2, b"noise")
        raise KeyboardInterrupt
    os.write(2, b"message")
    assert ((tmp_path / "log").read_text(), capfd.readouterr().err) == ("noise", "message")


def test_a_session_asks_only_about_signals_that_the_system_has(monkeypatch):
    """Windows lists CTRL_C_EVENT, whose number is 0, among `signal.Signals`, and `getsignal` refuses it."""
    monkeypatch.setattr(signal, "Signals", enum.IntEnum("Signals", {"CTRL_C_EVENT": 0, "SIGINT": signal.SIGINT}))
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=lambda: True))
    with ray_session(None) as embedded:
        assert not embedded


def test_on_windows_pythons_own_streams_go_to_the_log_too(tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        with output_to(tmp_path / "log"):
            print("\N{GREEK SMALL LETTER MU}")
    assert ((tmp_path / "log").read_text("utf-8"), capsys.readouterr().out) == ("\N{GREEK SMALL LETTER MU}\n", "")

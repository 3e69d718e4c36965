import os
import shutil
import subprocess
import sys

import pytest

import raysearch
from raysearch.tune.session import output_to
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

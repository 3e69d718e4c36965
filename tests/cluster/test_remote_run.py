"""Ray's command runner, rsync and the head's job program are real; ssh, Docker and the command are stand-ins."""

import os
import shutil
import signal
import sys
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import pytest
from ray.autoscaler.sdk import get_docker_host_mount_location

from raysearch.cluster import remote_run, transfer
from raysearch.cluster.head import Head
from raysearch.cluster.remote_run import Command, run_on_head
from raysearch.errors import InputError, RaysearchError
from raysearch.runs.folder import RunFolder

pytestmark = pytest.mark.skipif(not shutil.which("rsync") or sys.platform != "linux", reason="needs Linux and rsync")

PROGRAM = str(Path(__file__).with_name("pretend_command.py"))
RUN = Path("runs/my run")


def send(content="rows", *, status=0, table="t.csv", text="", dry_run=False):
    Path(table).write_text(content)
    command = Command(
        lambda paths: [PROGRAM, paths["output"], paths["table"], str(status), text],
        {"table": Path(table)},
        RUN,
        f"pretend {content}",
        dry_run,
    )
    return run_on_head(Head(Path("cluster.yaml")), command)


def journal():
    return (RUN / "journal.jsonl").read_text().split()


def jobs(head_home):
    return list((head_home / "raysearch-jobs").iterdir())


@contextmanager
def in_mid_run(head_home, event):
    """Calls `event` when the command's first line arrives; the command goes on until the file `hold` is deleted."""
    (head_home / "hold").touch()
    with redirect_stdout(SimpleNamespace(write=lambda text: "read" in text and event(), flush=lambda: None)):
        yield


def disconnect_in_mid_run(head_home, **options):
    def hang_up():
        os.kill(int((head_home / "follow.pid").read_text()), signal.SIGTERM)

    with in_mid_run(head_home, hang_up), pytest.raises(RaysearchError, match="the same command attaches again"):
        send(**options)


def test_user_text_stays_text_and_a_second_run_resumes_from_the_local_folder(head_home, capsys):
    odd = "~ $(touch made) `touch made`; 'a' \"b\" * é"
    assert send(table=f"{odd}.csv", text=f"{odd} ~/x", status=3) == 3
    assert capsys.readouterr().out == f"read {odd}.csv {odd} ~/x on auto\n"
    assert not list(head_home.parent.rglob("made"))
    assert jobs(head_home) == []
    assert send("more") == 0
    assert journal() == ["rows", "more"]

    before = {path: path.stat().st_mtime_ns for path in RUN.glob("[!.]*")}
    capsys.readouterr()
    assert send(status=2) == 2
    assert capsys.readouterr().err.endswith("error: t.csv does not suit runs/my run\n")
    assert {path: path.stat().st_mtime_ns for path in RUN.glob("[!.]*")} == before


def test_the_same_command_attaches_again_and_another_is_refused(head_home, capsys):
    disconnect_in_mid_run(head_home, status=3)
    with pytest.raises(InputError, match=r"in use on the cluster.*: pretend rows"):
        send("other rows", status=3)
    with in_mid_run(head_home, (head_home / "hold").unlink):
        assert send(status=3) == 3
    assert "Attached" in capsys.readouterr().err
    assert journal() == ["rows"]


def test_the_work_of_a_killed_run_comes_home_and_is_resumed(head_home):
    disconnect_in_mid_run(head_home)
    (job,) = jobs(head_home)
    os.killpg(int((job / "pid").read_text()), signal.SIGKILL)
    (head_home / "hold").unlink()
    assert send() == 0
    assert journal() == ["rows", "rows"]


def after_each_backup(monkeypatch, event):
    update_run_folder = transfer.update_run_folder

    def watched(archive, run, *, final):
        aside = update_run_folder(archive, run, final=final)
        if not final:
            event()
        return aside

    monkeypatch.setattr(transfer, "update_run_folder", watched)


def test_the_journal_comes_home_in_mid_run_and_outlives_the_head(head_home, monkeypatch):
    def lose_the_head():
        (job,) = jobs(head_home)
        os.kill(int((head_home / "follow.pid").read_text()), signal.SIGTERM)
        os.killpg(int((job / "pid").read_text()), signal.SIGKILL)
        job.rename(head_home / "lost")

    (head_home / "hold").touch()
    with monkeypatch.context() as patch, pytest.raises(RaysearchError, match="resumes from the work"):
        after_each_backup(patch, lose_the_head)
        send()
    assert journal() == ["rows"]
    (head_home / "hold").unlink()
    assert send("more") == 0
    assert journal() == ["rows", "more"]


def test_a_failed_backup_only_warns_and_the_end_of_the_run_is_still_fetched(head_home, monkeypatch, capsys):
    def finish_and_fail():
        (job,) = jobs(head_home)
        with (job / "run" / "journal.jsonl").open("a") as file:
            file.write("last\n")
        (head_home / "hold").unlink()
        raise OSError("No space left on device")

    (head_home / "hold").touch()
    after_each_backup(monkeypatch, finish_and_fail)
    assert send() == 0
    assert "the run goes on: No space left" in capsys.readouterr().err
    assert journal() == ["rows", "last"]


def test_ctrl_c_stops_the_run_and_brings_its_work_home(head_home):
    def press():
        raise KeyboardInterrupt

    with in_mid_run(head_home, press):
        assert send() == 130
    assert journal() == ["rows"]
    assert jobs(head_home) == []


def test_a_dry_run_leaves_nothing_and_an_old_version_on_the_head_is_pointed_out(head_home, monkeypatch, capsys):
    monkeypatch.setattr(remote_run, "source_digest", lambda: "edited since")
    assert send(dry_run=True) == 0
    assert "another version of raysearch" in capsys.readouterr().err
    assert not RUN.parent.exists()
    assert jobs(head_home) == []


def test_the_openml_settings_reach_the_head(head_home, monkeypatch, capsys):
    monkeypatch.setenv("RAYSEARCH_OPENML_TIMEOUT", "90")
    monkeypatch.setenv("RAYSEARCH_OPENML_SERVER", "http://127.0.0.1:9/xml")
    assert send(dry_run=True) == 0
    assert "timeout 90 http://127.0.0.1:9/xml" in capsys.readouterr().out


def test_through_docker(head_home, cluster_file):
    cluster_file.write_text(cluster_file.read_text() + "docker: {image: image, container_name: container}\n")
    assert send() == 0
    assert journal() == ["rows"]
    staged = Path(get_docker_host_mount_location("raysearch") + str(head_home))
    assert not list(staged.rglob("*.tar"))
    shutil.rmtree(staged)


def test_a_head_that_does_not_answer_is_an_error(head_home):
    (head_home / "unplugged").touch()
    with pytest.raises(RaysearchError, match=r"does not answer \(.*No route to host\).*--local"):
        send()


def test_a_folder_that_is_in_use_or_holds_something_else_is_refused_before_anything_is_sent(head_home):
    with RunFolder(RUN).locked(), pytest.raises(InputError, match="in use"):
        send()
    (RUN / "thesis.tex").touch()
    with pytest.raises(InputError, match="not a run folder"):
        send()
    assert not (head_home / "reached").exists()

"""One run folder meets one fault after another, and each time the same command is run again."""

import os
import shutil
import signal
from collections import Counter

import pandas as pd
import pytest

from tests.faults.commands import N_MODELS
from tests.faults.sockets import addresses, beyond_loopback
from tests.faults.tracking import Server, runs_in, runs_of
from tests.faults.workers import wait_until


@pytest.fixture(scope="module")
def project(new_project):
    return new_project()


@pytest.fixture(scope="module")
def server(project):
    server = Server(project.path)
    server.start()
    yield server
    server.kill()


@pytest.fixture(scope="module")
def same_command(project, server, launch):
    return lambda name: launch(project, name, MLFLOW_TRACKING_URI=server.uri)


def wait_for_mlflow(command, server):
    command.wait_until(lambda: len(runs_in(server.database)) > len(command.project.keys()))


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def killed(same_command, server):
    command = same_command("killed")
    command.let_finish(0)
    command.let_finish(1)
    command.start(2)
    wait_for_mlflow(command, server)

    before = contents(command.project.folder)
    command.intruder = same_command("intruder").wait()
    command.intruder.left_untouched = contents(command.project.folder) == before

    command.n_processes = len(command.processes())
    command.process.kill()
    return command.wait()


@pytest.fixture(scope="module")
def interrupted(killed, project, same_command):
    journal = project.folder.journal.path
    os.truncate(journal, journal.stat().st_size - 100)
    command = same_command("interrupted")
    command.let_finish(0)
    command.start(1)
    command.processes()
    os.killpg(command.process.pid, signal.SIGINT)  # as a terminal sends it
    return command.wait()


@pytest.fixture(scope="module")
def disk_full(interrupted, project, same_command):
    """Writing to /dev/full fails as on a full disk, and needs no right to mount one."""
    log = project.folder.ray_log
    log.unlink()
    log.symlink_to("/dev/full")
    command = same_command("disk full")
    command.let_finish(0)
    doomed = command.start(1)
    project.folder.weights_path(doomed.keys[-1]).with_suffix(".safetensors.partial").symlink_to("/dev/full")
    command.workers.release(doomed)
    command.wait()
    log.unlink()
    return command


@pytest.fixture(scope="module")
def bereft(disk_full, same_command, server):
    """It loses its MLflow server, and then a worker."""
    command = same_command("bereft")
    command.let_finish(0)
    wait_for_mlflow(command, server)
    server.kill()
    command.victim = command.start(1)
    os.kill(command.victim.pid, signal.SIGKILL)
    return command.finish()


@pytest.fixture(scope="module")
def caught_up(bereft, same_command, server):
    server.start()
    return same_command("caught up").wait()


def test_a_folder_in_use_is_refused_and_left_untouched(killed):
    assert killed.intruder.status == 2
    assert "is in use by another run" in killed.intruder.output
    assert killed.intruder.left_untouched


def test_kill_9_of_the_driver_keeps_the_finished_packs(killed):
    assert len(killed.keys_after) == 8


def test_a_torn_record_loses_its_own_pack_alone(killed, interrupted):
    first, torn = (set(start.keys) for start in killed.workers.starts()[:2])
    assert interrupted.keys_before == first
    assert torn <= set(interrupted.trained())


def test_ctrl_c_stops_everything_and_says_how_to_continue(interrupted):
    assert interrupted.status == 130
    assert "the same command continues" in interrupted.output
    assert "Traceback" not in interrupted.output
    assert wait_until(lambda: not interrupted.processes())
    assert len(interrupted.keys_after) == 8


def test_a_full_disk_ends_the_run_with_one_message(disk_full):
    assert disk_full.status == 1
    assert "error: No space left on device (run/weights/" in disk_full.output
    assert "Traceback" not in disk_full.output
    assert len(disk_full.keys_after) == 12


def test_a_killed_worker_costs_its_own_pack_alone(bereft):
    assert bereft.status == 0, bereft.output
    assert "A trial was lost (its process died)" in bereft.output
    assert {key for key, count in Counter(bereft.trained()).items() if count > 1} == set(bereft.victim.keys)


def test_mlflow_going_down_is_one_warning(bereft):
    assert bereft.output.count("warning: MLflow") == 1
    assert len(bereft.keys_after) == N_MODELS


@pytest.mark.parametrize("attempt", ["interrupted", "disk_full", "bereft"])
def test_no_finished_pack_is_trained_again(attempt, request):
    command = request.getfixturevalue(attempt)
    assert command.keys_before and command.trained()
    assert not command.keys_before & set(command.trained())


def test_a_finished_run_trains_nothing_and_mlflow_has_each_run_once(caught_up, project, server):
    assert caught_up.status == 0, caught_up.output
    assert not caught_up.trained()
    assert runs_in(server.database) == runs_of(project)


def assert_same_outcome(project, reference):
    pd.testing.assert_frame_equal(project.results(), reference.results(), check_exact=True)
    ours, theirs = project.folder, reference.folder
    assert ours.selections() == theirs.selections()
    for part in ("encoder", "weights"):
        files = [{path.name: path.read_bytes() for path in (each.path / part).iterdir()} for each in (ours, theirs)]
        assert files[0] == files[1]


def test_the_results_are_those_of_an_undisturbed_run(caught_up, project, undisturbed):
    assert_same_outcome(project, undisturbed.project)
    assert "Fused 4 encoders" in caught_up.output


def test_an_undisturbed_run_trains_each_model_once_and_leaves_no_noise(undisturbed):
    assert len(undisturbed.trained()) == len(set(undisturbed.trained())) == N_MODELS
    assert undisturbed.project.folder.ray_log.read_text() == ""


def test_a_default_run_keeps_to_loopback(traced, undisturbed):
    dialled, listened = addresses(undisturbed.project.path / "strace.log")
    assert (undisturbed.project.path / "mlflow.db").exists()
    assert dialled and not beyond_loopback(dialled)
    assert listened and not beyond_loopback(listened)


def test_a_folder_with_a_different_search_is_refused_and_left_untouched(undisturbed, launch):
    before = contents(undisturbed.project.folder)
    command = launch(undisturbed.project, "other seed", "--seed", "1").wait()
    assert command.status == 2
    assert "holds a different search: its --seed is 0, not 1" in command.output
    assert contents(undisturbed.project.folder) == before


@pytest.fixture(scope="module")
def together(undisturbed, new_project, launch, tmp_path_factory):
    """A new search, and a finished one with more candidates, start at once on a store that does not exist yet."""
    database = tmp_path_factory.mktemp("store") / "mlflow.db"
    fresh, grown = new_project(), new_project().create(rates=(0.2, 0.4, 0.6, 0.8, 0.9))
    shutil.copytree(undisturbed.project.folder.path, grown.folder.path)
    commands = [launch(each, "together", MLFLOW_TRACKING_URI=f"sqlite:///{database}") for each in (fresh, grown)]
    return database, *(command.finish() for command in commands)


def test_two_searches_can_start_on_one_fresh_store(together, undisturbed):
    database, fresh, grown = together
    for command in (fresh, grown):
        assert command.status == 0 and "warning: MLflow" not in command.output, command.output
    assert runs_in(database) == sorted(runs_of(fresh.project) + runs_of(grown.project))
    assert_same_outcome(fresh.project, undisturbed.project)


def test_more_candidates_train_only_the_new_ones(together):
    grown = together[-1]
    assert len(grown.keys_before) == N_MODELS
    assert sorted(grown.trained()) == sorted(grown.keys_after - grown.keys_before)
    assert len(grown.trained()) == 6  # those at the new rate


def test_no_process_survives_kill_9_of_the_driver(killed):
    """Last, since two of Ray's agents spend a minute trying to report the death before they end."""
    assert killed.n_processes > 5
    assert wait_until(lambda: not killed.processes())

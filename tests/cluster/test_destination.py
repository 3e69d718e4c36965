import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from raysearch.cluster.cluster_file import ClusterFile, ray_temp_folder
from raysearch.cluster.destination import Destination, find_destination
from raysearch.errors import InputError, RaysearchError
from tests.cluster.conftest import CHECKOUT

HERE = Destination("Running on this machine.")


def plain():
    return find_destination(local=False, cluster=None)


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def address_of(server):
    return f"127.0.0.1:{server.getsockname()[1]}"


def record_ray_start(address):
    ray_temp_folder().mkdir(exist_ok=True)
    (ray_temp_folder() / "ray_current_cluster").write_text(address)


def test_a_fresh_checkout_runs_here_without_ray_a_child_process_or_a_socket():
    shutil.copy(CHECKOUT / "cluster.yaml", ".")
    program = """
import sys
events = []
sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.")) and events.append(event))
from raysearch.cluster.destination import find_destination
print(find_destination(local=False, cluster=None).description, events, {"ray", "torch", "boto3"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "Running on this machine. [] set()\n"


@pytest.mark.parametrize("content", ["kind: Cluster\n", "a: 1\n---\nb: 2\n", ""])
def test_another_tools_cluster_yaml_is_ignored_unless_named(content):
    Path("cluster.yaml").write_text(content)
    assert plain() == HERE
    with pytest.raises(InputError, match=r"cluster\.yaml is not"):
        find_destination(local=False, cluster=Path("cluster.yaml"))


def test_bad_options():
    with pytest.raises(InputError, match="one of them"):
        find_destination(local=True, cluster=Path("cluster.yaml"))
    with pytest.raises(InputError, match=r"nowhere\.yaml cannot be read"):
        find_destination(local=False, cluster=Path("nowhere.yaml"))


def test_local_wins_over_everything(launched, listener, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address_of(listener))
    assert find_destination(local=True, cluster=None) == Destination("Running on this machine (--local).")


def test_a_node_uses_its_own_cluster_before_the_files(launched, listener):
    record_ray_start(address_of(listener))
    destination = plain()
    assert (destination.address, destination.cluster_file) == (address_of(listener), None)


def test_ray_address_wins_over_the_nodes_own_cluster(listener, monkeypatch):
    record_ray_start("127.0.0.1:9")
    monkeypatch.setenv("RAY_ADDRESS", address_of(listener))
    assert plain().address == address_of(listener)
    monkeypatch.setenv("RAY_ADDRESS", "local")
    assert plain().address is None


def test_a_cluster_that_does_not_answer_is_an_error(listener, monkeypatch):
    record_ray_start(address_of(listener))
    listener.close()
    with pytest.raises(RaysearchError, match=r"does not answer.*--local"):
        plain()
    shutil.rmtree(ray_temp_folder())
    monkeypatch.setenv("RAY_ADDRESS", "auto")
    with pytest.raises(RaysearchError, match="not running on this node"):
        plain()


@pytest.mark.parametrize("address", ["ray://127.0.0.1:10001", "http://127.0.0.1:8265", "localhost", "localhost:port"])
def test_an_address_that_is_not_a_heads_is_refused(address, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address)
    with pytest.raises(InputError, match="HOST:PORT"):
        plain()


def test_a_launched_cluster_is_found_through_edits_and_a_reboot_until_ray_down(cluster_file, launched):
    cluster_file.write_text(cluster_file.read_text() + "idle_timeout_minutes: 1\n")
    found = Destination("Running on the cluster 'raysearch' of cluster.yaml (head 127.0.0.1).", None, cluster_file)
    assert plain() == found
    shutil.rmtree(ray_temp_folder())
    assert plain() == found
    launched.terminate_node("127.0.0.1")
    assert plain() == Destination("Running on this machine (the cluster of cluster.yaml is down).")
    assert not ClusterFile.read(cluster_file).seen_running.exists()


def test_a_named_cluster_must_be_running(cluster_file):
    with pytest.raises(InputError, match=r"ray up cluster\.yaml"):
        find_destination(local=False, cluster=cluster_file)


def test_a_head_whose_setup_failed_is_an_error(launched):
    launched.set_node_tags("127.0.0.1", {"ray-node-status": "update-failed"})
    with pytest.raises(RaysearchError, match="not ready: its state is update-failed"):
        plain()


def test_a_broken_file_does_not_hide_a_launched_cluster(cluster_file, launched):
    cluster_file.write_text(cluster_file.read_text() + "setup_commands: [\n")
    with pytest.raises(InputError, match="not valid YAML"):
        plain()


def test_a_cloud_that_cannot_be_asked_is_an_error(monkeypatch):
    shutil.copy(CHECKOUT / "cluster.yaml", ".")
    (Path.home() / ".ssh").mkdir()
    (Path.home() / ".ssh" / "raysearch.pem").touch()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(RaysearchError, match=r"cannot tell whether.*credentials.*--local"):
        plain()

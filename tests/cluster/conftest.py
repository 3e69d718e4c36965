import getpass
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

CHECKOUT = Path(__file__).parents[2]

# Stands in for ssh: runs the command in the head's home, and hangs up on it as sshd would, even under nohup.
# As with ssh, the OpenML settings do not travel by themselves.
SSH = """#!/bin/bash
test -e "$HEAD/unplugged" && echo "ssh: connect to host 127.0.0.1 port 22: No route to host" >&2 && exit 255
while [[ $1 == -* ]]; do [[ $1 == -tt ]] || shift; shift; done
shift
[[ $* == *follow* ]] && echo $$ > "$HEAD/follow.pid"
touch "$HEAD/reached"
cd "$HEAD"
unset "${!RAYSEARCH_OPENML_@}"
HOME=$HEAD env --default-signal=HUP --unset=SHLVL setsid bash -c "$*" <&0 &
trap 'kill -HUP -- -$!; exit 255' TERM
wait $!
"""

# Stands in for Docker, with the host as the container.
DOCKER = """#!/bin/bash
[[ $1 == inspect ]] && exec echo true
shift
while [[ $1 == -* ]]; do shift; done
shift
exec "$@"
"""


@pytest.fixture(autouse=True)
def laptop(tmp_path, monkeypatch):
    """A working folder on a machine that has never seen Ray, and whose AWS is a closed port."""
    for name in ("home", "tmp", "work"):
        (tmp_path / name).mkdir()
    for name in ("RAY_ADDRESS", "XDG_STATE_HOME", "AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    environment = {
        "HOME": tmp_path / "home",
        "TMPDIR": tmp_path / "tmp",
        "RAY_TMPDIR": tmp_path / "tmp",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def cluster_file():
    """./cluster.yaml: the example for one's own machines, with this machine as the head."""
    config = yaml.safe_load((CHECKOUT / "examples" / "own-machines.yaml").read_text())
    config["provider"] |= {"head_ip": "127.0.0.1", "worker_ips": []}
    config["auth"]["ssh_user"] = getpass.getuser()
    Path("cluster.yaml").write_text(yaml.safe_dump(config))
    return Path("cluster.yaml")


@pytest.fixture
def launched(cluster_file):
    """Ray's provider for that file, in the state that `ray up` leaves."""
    from raysearch.cluster.cluster_file import ClusterFile
    from raysearch.cluster.provider import provider_of

    provider = provider_of(ClusterFile.read(cluster_file))
    provider.create_node({}, {"ray-node-type": "head", "ray-node-status": "up-to-date"}, 1)
    return provider


@pytest.fixture
def head_home(tmp_path, monkeypatch, launched):
    home, programs = tmp_path / "head", tmp_path / "bin"
    home.mkdir()
    programs.mkdir()
    for name, script in (("ssh", SSH), ("docker", DOCKER)):
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
    # As on a real host, only an interactive shell may greet, or rsync would take the greeting for its protocol.
    greeting = "[[ $- == *i* ]] && echo Welcome"
    (home / ".bashrc").write_text(f"{greeting}; export PATH='{programs}:{Path(sys.executable).parent}':$PATH\n")
    monkeypatch.setenv("HEAD", str(home))
    monkeypatch.setenv("PATH", str(programs), prepend=":")
    return home

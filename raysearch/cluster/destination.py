"""Where a run goes. Ray is never imported here: an embedded Ray needs its environment set first."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from raysearch.cluster.cluster_file import ClusterFile, any_launched, ray_temp_folder
from raysearch.errors import InputError, RaysearchError

DEFAULT_FILE = Path("cluster.yaml")
PROVIDER_TIMEOUT_S = 60
CONNECT_TIMEOUT_S = 10
EMBEDDED = "Running on this machine"


@dataclass(frozen=True)
class Destination:
    """Where a run goes: an embedded Ray, a Ray `address`, or the head of the cluster in `cluster_file`."""

    description: str
    address: str | None = None
    cluster_file: Path | None = None


def find_destination(*, local: bool, cluster: Path | None) -> Destination:
    """Return where to run. The options decide, then RAY_ADDRESS or this machine's cluster, then ./cluster.yaml."""
    if local and cluster is not None:
        raise InputError("--local and --cluster name different places to run. Give one of them.")
    if local:
        return Destination(f"{EMBEDDED} (--local).")
    if cluster is not None:
        if (destination := _head_of(ClusterFile.read(cluster))) is None:
            raise InputError(f"the cluster of {cluster} is not running. Start it with `ray up {cluster}`.")
        return destination
    return _surrounding_cluster() or _launched_from_default_file() or Destination(f"{EMBEDDED}.")


def _surrounding_cluster() -> Destination | None:
    named = os.environ.get("RAY_ADDRESS", "")
    if named == "local":
        return Destination(f"{EMBEDDED} (RAY_ADDRESS=local).")
    if named not in ("", "auto"):
        return _answering(named, source="RAY_ADDRESS", remedy="Correct or unset RAY_ADDRESS")
    record = ray_temp_folder() / "ray_current_cluster"  # `ray start` writes it, and `ray stop` removes it.
    if os.access(record, os.R_OK):
        return _answering(record.read_text().strip(), source=str(record), remedy="Start it again or delete that file")
    if named == "auto":
        raise RaysearchError("Ray is not running on this node. Start it with `ray up` or `ray start`, or add --local.")
    return None


def _answering(address: str, *, source: str, remedy: str) -> Destination:
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host, port = None, None
    if not host or not port:
        raise InputError(
            f"{source} holds {address!r}, but a run needs the head's HOST:PORT, from one of the cluster's nodes. "
            f"{remedy}; from any other machine, use --cluster FILE."
        )
    try:
        socket.create_connection((host, port), timeout=CONNECT_TIMEOUT_S).close()
    except OSError as error:
        raise RaysearchError(
            f"the Ray cluster at {address} (from {source}) does not answer: {error.strerror or error}. "
            f"{remedy}, or add --local."
        ) from None
    return Destination(f"Running on the Ray cluster at {address}.", address=address)


def _launched_from_default_file() -> Destination | None:
    if not DEFAULT_FILE.is_file():
        return None
    try:
        cluster = ClusterFile.read(DEFAULT_FILE)
    except InputError:
        # Where `ray up` has never run, a file of this name belongs to some other tool.
        if any_launched():
            raise
        return None
    if not cluster.was_launched():
        return None
    return _head_of(cluster) or Destination(f"{EMBEDDED} (the cluster of {DEFAULT_FILE} is down).")


def _head_of(cluster: ClusterFile) -> Destination | None:
    """Ask the provider for the head, in a child process that may import Ray. None if the cluster is down."""
    question = [sys.executable, "-m", "raysearch.cluster.provider", str(cluster.path)]
    try:
        reply = subprocess.run(question, capture_output=True, text=True, errors="replace", timeout=PROVIDER_TIMEOUT_S)
        if reply.returncode != 0:
            raise _unknown(cluster, reply.stderr.strip().rpartition("\n")[2])
    except subprocess.TimeoutExpired:
        raise _unknown(cluster, f"no answer in {PROVIDER_TIMEOUT_S} s") from None
    answer = json.loads(reply.stdout.splitlines()[-1])
    if "error" in answer:
        raise RaysearchError(answer["error"])
    if (head := answer["head"]) is None:
        cluster.seen_running.unlink(missing_ok=True)
        return None
    cluster.seen_running.parent.mkdir(parents=True, exist_ok=True)
    cluster.seen_running.touch()
    description = f"Running on the cluster {cluster.name!r} of {cluster.path} (head {head})."
    return Destination(description, cluster_file=cluster.path)


def _unknown(cluster: ClusterFile, reason: str) -> RaysearchError:
    return RaysearchError(
        f"cannot tell whether the cluster {cluster.name!r} of {cluster.path} is running: {reason.rstrip('.')}. "
        "Check the connection and your credentials, or add --local."
    )

"""A cluster file, and the traces that `ray up` leaves of it on this machine. Reads files only."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from raysearch.errors import InputError


@dataclass(frozen=True)
class ClusterFile:
    path: Path
    name: str
    provider: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "ClusterFile":
        try:
            config = yaml.safe_load(path.read_bytes())
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Name the file given to `ray up`.") from None
        except yaml.YAMLError as error:
            reason = " ".join(str(error).split())
            raise InputError(f"{path} is not valid YAML ({reason}). Repair it, or add --local.") from None
        match config:
            case {"provider": {"type": str()} as provider}:
                return cls(path, str(config.get("cluster_name", "default")), provider)
        raise InputError(f"{path} is not a Ray cluster file: it has no provider type. Repair it, or add --local.")

    @property
    def seen_running(self) -> Path:
        """A marker file that exists while the head is known to be up. Ray's own traces end at a reboot."""
        return state_folder() / "clusters" / quote(f"{self.provider['type']}-{self.name}", safe="")

    def was_launched(self) -> bool:
        """Return whether `ray up` ran on this machine. Only the provider knows whether `ray down` followed.

        Clusters are told apart by name and provider, as Ray does, so other edits to the file do not hide one.
        """
        if self.seen_running.exists() or (self.name, self.provider["type"]) in _cached_clusters():
            return True
        if self.provider["type"] == "local":
            return (ray_temp_folder() / f"cluster-{self.name}.state").exists()
        if self.provider["type"] == "aws":
            key = self.provider.get("key_pair", {}).get("key_name")
            patterns = (
                [f"{key}.pem", f"{key}_key-*.pem"] if key else [f"ray-autoscaler_*{self.provider.get('region')}.pem"]
            )
            return any(any((Path.home() / ".ssh").glob(pattern)) for pattern in patterns)
        return False


def any_launched() -> bool:
    traces = (_cached_clusters(), ray_temp_folder().glob("cluster-*.state"), state_folder().glob("clusters/*"))
    return any(map(any, traces))


def _cached_clusters() -> Iterator[tuple[str, str]]:
    """Yield the name and provider of each cluster whose settings `ray up` has cached."""
    for path in Path(tempfile.gettempdir()).glob("ray-config-*"):
        try:
            config = json.loads(path.read_bytes())["config"]
            if path.stat().st_uid == Path.home().stat().st_uid:
                yield config["cluster_name"], config["provider"]["type"]
        except (OSError, ValueError, KeyError):
            continue  # The folder is shared with other users, and the file may be half written.


def ray_temp_folder() -> Path:
    """Return Ray's temporary folder without importing Ray, which must wait until its environment is set."""
    system = {"linux": os.environ.get("TMPDIR", "/tmp"), "darwin": "/tmp"}.get(sys.platform) or tempfile.gettempdir()
    return Path(os.environ.get("RAY_TMPDIR", system), "ray")


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "raysearch")

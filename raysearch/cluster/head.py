"""A cluster's head, reached through Ray's command runner: ssh, rsync, and Docker where the cluster uses it."""

import io
import json
import logging
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import yaml
from ray.autoscaler.sdk import bootstrap_config, configure_logging, get_docker_host_mount_location

from raysearch.cluster import job
from raysearch.cluster.cluster_file import ClusterFile
from raysearch.cluster.provider import find_head, provider_of
from raysearch.errors import InputError, RaysearchError

CONNECT_TIMEOUT_S = 20
SSH_FAILED = 255


class HeadError(RaysearchError):
    """The head did not answer, or could not do what was asked."""


class Head:
    def __init__(self, cluster_file: Path) -> None:
        # Outside its own command line, Ray's launcher narrates every step.
        configure_logging(log_style="pretty", verbosity=0)
        logging.getLogger("ray.autoscaler").setLevel(logging.WARNING)
        cluster = ClusterFile.read(cluster_file)
        provider = provider_of(cluster)
        if (node := find_head(cluster, provider)) is None:
            raise InputError(f"the cluster of {cluster_file} is not running. Start it with `ray up {cluster_file}`.")
        self.cluster = cluster
        self._processes = _Processes(cluster)
        internal = cluster.provider.get("use_internal_ips", False) and not cluster.provider.get("use_external_head_ip")
        narration = io.StringIO()
        try:
            with redirect_stdout(narration), redirect_stderr(narration):
                # Fills in the SSH key that `ray up` chose.
                config = bootstrap_config(yaml.safe_load(cluster_file.read_bytes()))
                self._docker = config.get("docker") or {}
                self._runner = provider.get_command_runner(
                    "", node, config["auth"], cluster.name, cast(ModuleType, self._processes), internal, self._docker
                )
                self._runner.remote_shell_command_str()  # Looks up the address now, while Ray is muted.
        except Exception as error:  # Ray, jsonschema and each cloud's client raise their own types.
            reason = str(error).partition("\n")[0]
            raise RaysearchError(f"Ray cannot use {cluster_file}: {reason}. Check it with `ray up`.") from error

    def call(self, verb: str, key: str, on_message: Callable[[dict[str, Any]], None] | None = None) -> dict[str, Any]:
        """Run a subcommand of `job` on the head, and return its last message.

        No text of the user's reaches the shell.
        """
        last: dict[str, Any] = {}

        def receive(message: dict[str, Any]) -> None:
            nonlocal last
            last = message
            if on_message is not None:
                on_message(message)

        # `on_message` may itself call the head.
        outer, self._processes.receive = self._processes.receive, receive
        try:
            command = shlex.join(["python", "-m", job.__name__, verb, key])
            self._runner.run(command, timeout=CONNECT_TIMEOUT_S, with_output=True)
        finally:
            self._processes.receive = outer
        return last

    def upload(self, source: Path, target: str) -> None:
        self._runner.run_rsync_up(str(source), target)
        self._remove_staging_copy(target)

    def download(self, source: str, target: Path) -> None:
        self._runner.run_rsync_down(source, str(target))
        self._remove_staging_copy(source)

    def _remove_staging_copy(self, path: str) -> None:
        """Delete the copy that Ray leaves on a container's host when it moves a file in or out."""
        if self._docker.get("container_name"):
            staged = get_docker_host_mount_location(self.cluster.name) + path
            self._runner.run(shlex.join(["rm", "-f", staged]), run_env="host")


class _Processes:
    """A stand-in for `subprocess` in Ray's command runner, which would hand ssh the terminal and lose its errors."""

    DEVNULL, PIPE = subprocess.DEVNULL, subprocess.PIPE

    def __init__(self, cluster: ClusterFile) -> None:
        self.cluster = cluster
        self.receive: Callable[[dict[str, Any]], None] = lambda message: None

    def check_call(self, command: list[str], **streams: Any) -> None:
        self.check_output(command)

    def check_output(self, command: list[str]) -> bytes:
        """Pass on the messages of `job` as they come, and return the rest, such as a login shell's greetings."""
        rest = b""
        # A file, since ssh's shared connection can outlive the command and would hold a pipe open.
        with tempfile.TemporaryFile() as errors:
            try:
                process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors)
            except FileNotFoundError:
                raise HeadError(f"{command[0]} is needed to reach a cluster. Install it on this machine.") from None
            try:
                assert process.stdout is not None
                for line in process.stdout:
                    _, mark, message = line.partition(job.MARK.encode())
                    if mark and line.endswith(b"\n"):
                        self.receive(json.loads(message))
                    else:
                        rest += line
                status = process.wait()
            finally:
                with process:
                    process.terminate()
            errors.seek(0)
            if status != 0:
                raise self._failure(status, said=rest, complained=errors.read())
        return rest

    def _failure(self, status: int, *, said: bytes, complained: bytes) -> HeadError:
        head, path = f"the head of the cluster {self.cluster.name!r}", self.cluster.path
        if status == SSH_FAILED or status < 0:
            return HeadError(
                f"{head} does not answer ({_last_line(complained)}). "
                f"Check the connection, or add --local. If the head is gone, `ray up {path}` starts another."
            )
        return HeadError(f"{head} failed ({_last_line(said or complained)}). `ray up {path}` sets it up again.")


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2].strip().rstrip(".") or "no reason given"

"""Running a command on a head as if it ran here: same output, same exit status, same run folder."""

import hashlib
import os
import sys
import tempfile
import uuid
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raysearch.cluster import transfer
from raysearch.cluster.cluster_file import state_folder
from raysearch.cluster.head import Head, HeadError
from raysearch.cluster.job import ARCHIVE, RUN, source_digest
from raysearch.errors import InputError, RaysearchError
from raysearch.files import write_atomically
from raysearch.runs.folder import LOCK, MANIFEST, RunFolder

INTERRUPTED = 130
KILLED = 137
# The variables that a command takes along. The others describe this machine, or may hold secrets.
SENT_VARIABLES = ("RAYSEARCH_OPENML_SERVER", "RAYSEARCH_OPENML_TIMEOUT")


@dataclass(frozen=True)
class Command:
    # Python's arguments, given where each input and "output" lie on the machine that runs it.
    arguments: Callable[[Mapping[str, str]], list[str]]
    inputs: Mapping[str, Path]
    output: Path
    # As the user typed it, since the head's arguments hold the head's paths.
    typed: str
    dry_run: bool = False


def run_on_head(head: Head, command: Command) -> int:
    """Start the command, or attach to it if it was sent before. Returns its exit status."""
    files = transfer.input_files(command.inputs)
    run = RunFolder(command.output)
    _refuse_other_content(run.path)
    with nullcontext() if command.dry_run else run.locked(), tempfile.TemporaryDirectory() as scratch:
        return _RemoteRun(head, command, files, Path(scratch)).run_to_end()


class _RemoteRun:
    def __init__(self, head: Head, command: Command, files: Mapping[str, Path], scratch: Path) -> None:
        self.head, self.command, self.files = head, command, files
        self.local_archive = scratch / ARCHIVE
        self.run = RunFolder(command.output)
        # A dry run gets a job of its own, so that it cannot disturb the real one.
        self.key = uuid.uuid4().hex if command.dry_run else _job_key(command.output)
        self.job = head.call("describe", self.key)
        folder = self.job["folder"]
        self.archive = f"{folder}/{ARCHIVE}"
        self.there = {name: f"{folder}/{transfer.place_of(name, path)}" for name, path in command.inputs.items()}
        self.there["output"] = f"{folder}/{RUN}"
        self.here = {name: str(path) for name, path in {**command.inputs, "output": command.output}.items()}

    def run_to_end(self) -> int:
        if self.job["source"] != source_digest():
            _note(
                f"warning: the cluster has another version of raysearch. `ray up {self.head.cluster.path}` updates it."
            )
        self._start_or_attach()
        try:
            status = self.head.call("follow", self.key, self._on_message)["status"]
        except KeyboardInterrupt:
            _note("Stopping the run on the cluster.")
            self.head.call("stop", self.key)
            status = INTERRUPTED
        except HeadError as error:
            raise RaysearchError(
                "lost the connection to the cluster. The run goes on there, and the same command attaches again. "
                f"If the head is gone, it resumes from the work that is already in {self.run.path}."
            ) from error
        self._collect()
        if status is None or status == KILLED:
            raise RaysearchError(
                "the run was killed on the head, which may have run out of memory. The same command resumes it."
            )
        return status

    def _start_or_attach(self) -> None:
        arguments = self.command.arguments(self.there)
        digest = transfer.digest_of(arguments, self.files)
        if (sent := self.job["request"]) is not None:
            if sent["digest"] == digest and (
                self.job["running"] or self.job["status"] not in (None, INTERRUPTED, KILLED)
            ):
                return _note("Attached to the run that this command started earlier.")
            if self.job["running"]:
                raise InputError(
                    f"{self.run.path} is in use on the cluster, with other options or inputs: {sent['typed']}. "
                    "Repeat that command to attach (Ctrl-C then stops it), or name another folder with -o."
                )
            _note("Bringing home the work of an earlier run first.")
            self._collect()
            self.head.call("describe", self.key)
        settings = {name: os.environ[name] for name in SENT_VARIABLES if name in os.environ}
        request = {"arguments": arguments, "digest": digest, "typed": self.command.typed, "settings": settings}
        transfer.write_archive(self.local_archive, request, self.files, self.run)
        self.head.upload(self.local_archive, self.archive)
        self.local_archive.unlink()
        self.head.call("start", self.key)
        if not self.command.dry_run:
            _note("The run survives a lost connection, and the same command attaches again. Ctrl-C stops it.")

    def _on_message(self, message: dict[str, Any]) -> None:
        if "journal_bytes" in message and not self.command.dry_run:
            self._back_up(message["journal_bytes"])
        elif "text" in message:
            text = message["text"]
            for name, path in self.there.items():
                text = text.replace(path, self.here[name])
            print(text, end="", flush=True, file=sys.stderr if message["stream"] == "stderr" else sys.stdout)

    def _back_up(self, journal_bytes: int) -> None:
        """Download the run folder so far, so that losing the head costs little."""
        journal = self.run.journal.path
        # Reports queue up behind a slow transfer, which may have brought their work too.
        if journal.exists() and journal.stat().st_size >= journal_bytes:
            return
        try:
            self._fetch(final=False)
        except (RaysearchError, OSError) as error:
            _note(f"warning: the work so far could not be brought home, and the run goes on: {error}")

    def _fetch(self, *, final: bool) -> Path | None:
        self.head.call("wrap", self.key)
        # rsync sends only what differs from the last archive, and nothing if size and time of change are the same.
        if self.local_archive.exists():
            os.utime(self.local_archive, (0, 0))
        self.head.download(self.archive, self.local_archive)
        return transfer.update_run_folder(self.local_archive, self.run, final=final)

    def _collect(self) -> None:
        """Download the run folder, and only then delete the head's copy."""
        aside = None if self.command.dry_run else self._fetch(final=True)
        self.head.call("discard", self.key)
        if aside is not None:
            raise InputError(
                f"{self.run.path} was changed here while its run was on the cluster. It is left as it is, and "
                f"the cluster's work is in {aside}. Pass the folder to continue as -o."
            )


def _refuse_other_content(path: Path) -> None:
    """Refuse a folder that is not a run's. The command on the head checks that it holds the same search."""
    if (path / MANIFEST).exists():
        RunFolder(path).manifest()
    elif path.exists() and not (
        path.is_dir() and all(each.name.startswith((LOCK, MANIFEST)) for each in path.iterdir())
    ):
        raise InputError(f"{path} exists and is not a run folder. Name a new or empty folder with -o.")


def _job_key(output: Path) -> str:
    """Name a job by its output folder and an id of this machine, whose host name may change with its network."""
    sender = state_folder() / "sender-id"
    if not sender.exists():
        write_atomically(sender, uuid.uuid4().hex.encode())
    return hashlib.sha256(sender.read_bytes() + bytes(output.resolve())).hexdigest()[:16]


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

"""The head's side of a remote run: `python -m raysearch.cluster.job VERB KEY`.

A job is a folder, from when a command is sent until its run folder has gone home. The command runs in a
session of its own and writes to files, so no connection has to last.
"""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from raysearch.cluster.archives import unpack

# Sets our messages apart from whatever a login shell prints.
MARK = "@raysearch@"
# These names stay as they are, so that a job left on a head by an earlier version can still be collected.
REQUEST, RUN, INPUTS, ARCHIVE = "request.json", "run", "inputs", "parcel.tar"
JOURNAL = "journal.jsonl"
TYPED = "RAYSEARCH_COMMAND_LINE"
POLL_S = 0.2
BACKUP_S = 30
STOP_GRACE_S = 60
# The trap lets the shell outlive a Ctrl-C, so that it still records how the command ended.
RECORD_STATUS = 'trap : INT; "$@"; echo $? > status.partial; mv status.partial status'


def source_digest() -> str:
    """Return a hash of the package, which tells whether two machines have the same raysearch."""
    package = Path(__file__).parents[1]
    files = [path for path in package.rglob("*") if path.suffix in (".py", ".yaml")]
    files.sort(key=lambda path: path.parts)  # Paths themselves sort without letter case on Windows.
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def say(**message: Any) -> None:
    print(MARK + json.dumps(message), flush=True)


@dataclass(frozen=True)
class Job:
    folder: Path

    def describe(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        running = self._is_running()
        sent = (self.folder / "pid").exists()
        request = json.loads((self.folder / REQUEST).read_bytes()) if sent else None
        say(folder=str(self.folder), source=source_digest(), request=request, running=running, status=self._status())

    def start(self) -> None:
        with (self.folder / "alive").open("w") as alive:
            if not _lock(alive.fileno()):
                sys.exit("this job is already running")
            for leftover in (RUN, INPUTS):
                shutil.rmtree(self.folder / leftover, ignore_errors=True)
            unpack(self.folder / ARCHIVE, self.folder)
            (self.folder / ARCHIVE).unlink()
            request = json.loads((self.folder / REQUEST).read_bytes())
            # Without RAY_ADDRESS, a head whose Ray has stopped would quietly train by itself.
            environment = os.environ | {"RAY_ADDRESS": "auto", "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
            environment |= request.get("settings", {}) | {TYPED: request["typed"]}
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGINT, signal.default_int_handler)  # An ignored signal would be inherited.
            with (self.folder / "stdout").open("w") as stdout, (self.folder / "stderr").open("w") as stderr:
                process = subprocess.Popen(
                    ["sh", "-c", RECORD_STATUS, "sh", sys.executable, *request["arguments"]],
                    cwd=self.folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                    pass_fds=[alive.fileno()],  # The lock lasts exactly as long as the command.
                )
            (self.folder / "pid").write_text(str(process.pid))

    def follow(self) -> None:
        """Report all that the command has printed and goes on to print, then its exit status.

        At most every BACKUP_S, also report that the journal has changed, so that the sender can fetch it.
        """
        journal, reported_size, next_report = self.folder / RUN / JOURNAL, 0, 0.0
        with (self.folder / "stdout").open("rb") as stdout, (self.folder / "stderr").open("rb") as stderr:
            while True:
                running = self._is_running()
                for name, file in (("stdout", stdout), ("stderr", stderr)):
                    text = file.read()
                    whole = text[: text.rfind(b"\n") + 1] if running else text
                    file.seek(len(whole) - len(text), os.SEEK_CUR)
                    if whole:
                        say(stream=name, text=whole.decode(errors="replace"))
                if not running:
                    return say(status=self._status())
                size = journal.stat().st_size if journal.exists() else 0
                if size != reported_size and time.monotonic() >= next_report:
                    say(journal_bytes=size)
                    reported_size, next_report = size, time.monotonic() + BACKUP_S
                time.sleep(POLL_S)

    def stop(self) -> None:
        deadline = time.monotonic() + STOP_GRACE_S
        self._signal(signal.SIGINT)
        while self._is_running():
            time.sleep(POLL_S)
            if time.monotonic() > deadline:
                self._signal(signal.SIGKILL)

    def wrap(self) -> None:
        """Archive the run folder, if there is one yet. The command may be writing to it."""
        run = self.folder / RUN
        descriptor, partial = tempfile.mkstemp(dir=self.folder)
        try:
            with os.fdopen(descriptor, "wb") as file, tarfile.open(fileobj=file, mode="w", dereference=True) as tar:
                # The journal before the folder is even listed, so that every model in it has its weights.
                _add(tar, run / JOURNAL, self.folder)
                for path in sorted(run.rglob("*")):
                    if path != run / JOURNAL and path.suffix != ".partial" and not path.is_dir():
                        _add(tar, path, self.folder)
            # Docker's host, which copies it out of the container, may be another user.
            Path(partial).chmod(0o644)
            Path(partial).replace(self.folder / ARCHIVE)
        finally:
            Path(partial).unlink(missing_ok=True)

    def discard(self) -> None:
        (self.folder / "pid").unlink(missing_ok=True)  # First, so that half a job is never taken for a whole one.
        shutil.rmtree(self.folder)

    def _is_running(self) -> bool:
        with (self.folder / "alive").open("a") as alive:
            return not _lock(alive.fileno(), shared=True)

    def _signal(self, number: int) -> None:
        if self._is_running():
            with suppress(ProcessLookupError):
                os.killpg(int((self.folder / "pid").read_text()), number)

    def _status(self) -> int | None:
        """Return the exit status, or None while the command runs and if it vanished, as in a reboot."""
        path = self.folder / "status"
        return int(path.read_text()) if path.exists() else None


def _add(tar: tarfile.TarFile, path: Path, root: Path) -> None:
    # Measured once open, since the command may replace or remove the file at any time.
    with suppress(FileNotFoundError), path.open("rb") as file:
        tar.addfile(tar.gettarinfo(arcname=str(path.relative_to(root)), fileobj=file), file)


def _lock(descriptor: int, *, shared: bool = False) -> bool:
    import fcntl  # The sending side imports this module too, and Windows has no fcntl.

    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


if __name__ == "__main__":
    verb, key = sys.argv[1:]
    getattr(Job(Path.home() / "raysearch-jobs" / key), verb)()

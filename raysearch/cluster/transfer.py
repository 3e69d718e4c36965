"""Copying inputs and the run so far to a cluster's head, and the run folder back."""

import filecmp
import hashlib
import io
import itertools
import json
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from raysearch.cluster.archives import unpack
from raysearch.cluster.job import INPUTS, REQUEST, RUN
from raysearch.errors import InputError
from raysearch.files import write_atomically
from raysearch.runs.folder import LOCK, MANIFEST, RunFolder


def place_of(name: str, path: Path) -> str:
    """Return an input's path in the job's folder. It keeps its file name, which gives a table its format."""
    return f"{INPUTS}/{name}/{path.name if path.is_file() else path.resolve().name}"


def input_files(inputs: Mapping[str, Path]) -> dict[str, Path]:
    """Return each file to send, by its path in the job's folder."""
    files: dict[str, Path] = {}
    for name, path in inputs.items():
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        found = [path] if path.is_file() else list(_files_under(path))
        if not found:
            raise InputError(f"{path} holds no file to send to the cluster. Name a file, or a folder of tables.")
        files |= {Path(place_of(name, path), file.relative_to(path)).as_posix(): file for file in found}
    return files


def digest_of(arguments: list[str], files: Mapping[str, Path]) -> str:
    """Return a hash of a command and the content of its inputs."""
    contents = {}
    for place, path in files.items():
        try:
            with path.open("rb") as file:
                contents[place] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    return hashlib.sha256(json.dumps([arguments, contents], sort_keys=True).encode()).hexdigest()


def write_archive(path: Path, request: Mapping[str, Any], files: Mapping[str, Path], run: RunFolder) -> None:
    # User-chosen names travel inside the archive, so that no shell or rsync ever reads them.
    with tarfile.open(path, "w", dereference=True) as tar:
        content = json.dumps(request).encode()
        entry = tarfile.TarInfo(REQUEST)
        entry.size = len(content)
        tar.addfile(entry, io.BytesIO(content))
        for place, file in files.items():
            tar.add(file, place)
        if (run.path / MANIFEST).exists():
            for file in _files_under(run.path):
                tar.add(file, f"{RUN}/{file.relative_to(run.path).as_posix()}")


def update_run_folder(archive: Path, run: RunFolder, *, final: bool = True) -> Path | None:
    """Update `run` from an archive of the head's run folder.

    If each has work that the other lacks, `run` is left alone, and a `final` archive goes to a new folder beside it,
    which is returned.
    """
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        unpack(archive, Path(scratch))
        arrived = RunFolder(Path(scratch, RUN))
        if not (arrived.path / MANIFEST).exists():
            return None
        if (run.path / MANIFEST).exists():
            here, there = _whole_lines(run), _whole_lines(arrived)
            same_run = arrived.manifest().id == run.manifest().id
            if same_run and here != there and here.startswith(there):
                return None
            if not (same_run and there.startswith(here)):
                return _set_aside(arrived, run.path.resolve()) if final else None
        _copy_changes(arrived, run)
    return None


def _copy_changes(arrived: RunFolder, run: RunFolder) -> None:
    # The manifest first and the journal last: wherever this is cut short, what is left is a run folder that resumes.
    order = {arrived.path / MANIFEST: 0, arrived.journal.path: 2}
    for file in sorted(_files_under(arrived.path), key=lambda file: order.get(file, 1)):
        target = run.path / file.relative_to(arrived.path)
        if not (target.exists() and filecmp.cmp(file, target, shallow=False)):
            write_atomically(target, file.read_bytes())


def _set_aside(arrived: RunFolder, beside: Path) -> Path:
    names = (beside.with_name(f"{beside.name}-cluster-{number}") for number in itertools.count(1))
    free = next(path for path in names if not path.exists())
    return Path(shutil.copytree(arrived.path, free, ignore=shutil.ignore_patterns(LOCK)))


def _whole_lines(run: RunFolder) -> bytes:
    content = run.journal.path.read_bytes() if run.journal.path.exists() else b""
    return content[: content.rfind(b"\n") + 1]


def _files_under(folder: Path) -> Iterator[Path]:
    """Yield a folder's files, except hidden ones and those of run folders, which change while a command runs."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink() and not (path / MANIFEST).exists():
            yield from _files_under(path)

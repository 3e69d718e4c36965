"""Writing a file so that a crash or a full disk leaves the old one whole."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

PARTIAL = ".partial"


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + PARTIAL)
    try:
        write_durably(partial, content, "wb")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync_folder(path.parent)


def write_durably(path: Path, content: bytes, mode: Literal["wb", "ab"]) -> None:
    try:
        with path.open(mode) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        # A failed write names no file, and the user has to know which disk is full.
        error.filename = error.filename or str(path)
        raise


def _sync_folder(folder: Path) -> None:
    """Flush the folder to disk, so that a rename survives a power cut.

    Otherwise a journal record could outlive the renaming of the weights that it refers to.
    """
    with suppress(OSError):  # not every system can open or sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, (json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode())

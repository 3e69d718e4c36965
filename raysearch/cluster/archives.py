"""The tar files that travel between this machine and a head. Both sides use this module."""

import tarfile
from pathlib import Path

from raysearch.errors import RaysearchError


def unpack(archive: Path, folder: Path) -> None:
    """Write an archive's files under `folder`, and nowhere else."""
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
    except tarfile.FilterError as error:
        raise RaysearchError(f"{archive} cannot be unpacked: {error}.") from error

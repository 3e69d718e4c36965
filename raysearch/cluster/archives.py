"""The tar files that travel between this machine and a head. Both sides use this module."""

import shutil
import tarfile
from pathlib import Path

from raysearch.errors import RaysearchError


def unpack(archive: Path, folder: Path) -> None:
    """Write an archive's files under `folder`. `extractall` has no safe mode before Python 3.11.4."""
    folder = folder.resolve()
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isdir():
                continue
            target = (folder / member.name).resolve()
            if not (member.isfile() and target.is_relative_to(folder)):
                raise RaysearchError(f"{archive} holds {member.name!r}, which is not a plain file inside it.")
            target.parent.mkdir(parents=True, exist_ok=True)
            content = tar.extractfile(member)
            assert content is not None
            with target.open("wb") as file:
                shutil.copyfileobj(content, file)

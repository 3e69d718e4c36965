"""Our own copy of each OpenML table, so that only the first run needs the network.

A file is named ID-SHA256.parquet: with the checksum in the name, one rename stores table and checksum together.
"""

import hashlib
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlparse

import pandas as pd
from platformdirs import user_cache_path

from raysearch.errors import RaysearchError
from raysearch.studies.openml.client import OpenMLClient, server_url, timeout_seconds

logger = logging.getLogger(__name__)


def cache_folder(server: str) -> Path:
    root = Path(os.environ.get("RAYSEARCH_CACHE_DIR") or user_cache_path("raysearch")).expanduser()
    # One id means different tables on different servers.
    return root / "openml" / urlparse(server).netloc.rpartition("@")[2].replace(":", "_")


def openml_frames(data_ids: Mapping[str, int]) -> dict[str, pd.DataFrame]:
    """Return each named table from the cache, after fetching those that are absent or damaged.

    A frame has every column. `attrs["target"]` names its class column, and `attrs["flagged"]` the other columns that
    OpenML marks as row ids or to be ignored.
    """
    server = server_url()
    folder = cache_folder(server)
    try:
        paths = {name: path for name, data_id in data_ids.items() if (path := find_intact(folder, data_id))}
        if absent := [name for name in data_ids if name not in paths]:
            folder.mkdir(parents=True, exist_ok=True)
            client = OpenMLClient(server, timeout_seconds(), folder)
            for number, name in enumerate(absent, start=1):
                logger.info("Fetching %s from OpenML (%d of %d)", name, number, len(absent))
                paths[name] = store(folder, data_ids[name], client.fetch(name, data_ids[name]))
        # A fresh table is read back too, so that the first run and later ones see the same dtypes.
        frames = {name: pd.read_parquet(paths[name]) for name in data_ids}
    except OSError as error:
        raise RaysearchError(
            f"cannot keep OpenML's tables in {folder} ({error.strerror or error}). "
            "Set RAYSEARCH_CACHE_DIR to a folder that can be written, or pass --data-dir."
        ) from error
    for frame in frames.values():
        frame.attrs["flagged"] = _flagged_columns(frame)
    return frames


def _flagged_columns(frame: pd.DataFrame) -> list[str]:
    """Return the columns that the flags name. Some uploaders put several in one flag, with commas and quotes."""
    names = set(frame.attrs["flagged"])
    names |= {part.strip(" \"'") for flag in names if flag not in frame for part in flag.split(",")}
    return [column for column in frame.columns if column in names and column != frame.attrs["target"]]


def find_intact(folder: Path, data_id: int) -> Path | None:
    """Return the table's file, if one matches its checksum."""
    for path in sorted(folder.glob(f"{data_id}-*.parquet")):
        if path.name == _file_name(data_id, path):
            return path
        logger.warning("%s does not match its checksum, so it is fetched again.", path)
        path.unlink(missing_ok=True)
    return None


def store(folder: Path, data_id: int, frame: pd.DataFrame) -> Path:
    with TemporaryDirectory(prefix="write-", dir=folder) as scratch:
        written = Path(scratch, "table.parquet")
        frame.to_parquet(written, compression="zstd")
        return written.replace(folder / _file_name(data_id, written))


def _file_name(data_id: int, path: Path) -> str:
    with path.open("rb") as file:
        return f"{data_id}-{hashlib.file_digest(file, 'sha256').hexdigest()}.parquet"

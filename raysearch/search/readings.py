"""Bundled spaces whose reading of the paper has changed, and the run folders that hold their earlier one."""

import logging
from pathlib import Path
from typing import get_args

from raysearch.pretraining.candidates import Precision
from raysearch.runs.folder import MANIFEST, RunFolder
from raysearch.search.spaces import Space, load_space

logger = logging.getLogger(__name__)

_EARLIER = {name: f"{name}-defaults" for name in ("paper", "tcga", "ft-transformer")}


def space_to_continue(space: Space, run: Path | None) -> Space:
    """Return `space`, or its earlier reading if the folder `run` was started with that."""
    if run is None or space.name not in _EARLIER or not (run / MANIFEST).exists() or space != load_space(space.name):
        return space
    held, earlier = set(RunFolder(run).manifest().scope.get("candidates", ())), load_space(_EARLIER[space.name])
    # A study's --precision is part of each key.
    keys = (each.replace(precision=precision).key for precision in get_args(Precision) for each in earlier.candidates)
    if held.isdisjoint(keys):
        return space
    logger.info("%s keeps the space %s that it started with. A new folder gets %s.", run, earlier.name, space.name)
    return earlier

"""Fetches tables from OpenML, trying again and changing between ARFF and Parquet when a request fails."""

import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlparse

import pandas as pd
from pandas.api.types import is_numeric_dtype

from raysearch.errors import InputError, RaysearchError
from raysearch.studies.openml.api import Api, Description, RequestFailed, Unusable
from raysearch.studies.openml.arff import UnreadableArff, read_arff
from raysearch.studies.openml.parquet import UnreadableParquet, read_parquet

logger = logging.getLogger(__name__)

DEFAULT_SERVER = "https://www.openml.org/api/v1/xml"
DEFAULT_TIMEOUT_SECONDS = 15.0
# The pauses between five attempts, as in the `openml` package.
BACKOFF_SECONDS = (1, 2, 3, 4)


def server_url() -> str:
    url = os.environ.get("RAYSEARCH_OPENML_SERVER") or DEFAULT_SERVER
    with suppress(ValueError):
        if urlparse(url).scheme in ("http", "https") and urlparse(url).hostname:
            return url
    raise InputError(f"RAYSEARCH_OPENML_SERVER is {url!r}. Unset it, or give an address such as {DEFAULT_SERVER}.")


def timeout_seconds() -> float:
    text = os.environ.get("RAYSEARCH_OPENML_TIMEOUT") or DEFAULT_TIMEOUT_SECONDS
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise InputError(f"RAYSEARCH_OPENML_TIMEOUT is {text!r}. Unset it, or give a positive number of seconds.")


class OpenMLClient:
    """Fetches tables from OpenML.

    Gives a request up after `timeout` seconds without a byte. Downloads pass through the folder `scratch`.
    """

    def __init__(self, server: str, timeout: float, scratch: Path) -> None:
        self._api, self._scratch = Api(server, timeout), scratch
        # ARFF has a checksum, so it comes first until it has failed where Parquet worked.
        self._preferred = "ARFF"

    def fetch(self, name: str, data_id: int) -> pd.DataFrame:
        """Return a table with all its columns.

        `attrs["target"]` names the class column, and `attrs["flagged"]` those marked as row ids or to be ignored.
        """
        local_copy = f"pass --data-dir with a folder that holds {name}.parquet, the class in a column 'target'"
        try:
            description = _retrying(name, lambda: self._api.description(data_id))
            frame = _retrying(name, lambda: self._in_any_format(name, data_id, description))
            target = description.target
            if target not in frame:
                raise Unusable(f"has the target {target!r} on OpenML, but no such column")
            if is_numeric_dtype(frame[target]):
                raise Unusable(f"is a regression table: its target {target!r} is numeric, and a study needs classes")
        except Unusable as error:
            raise InputError(f"data id {data_id} {error}. Choose another table, or {local_copy}.") from error
        except RequestFailed as error:
            raise RaysearchError(
                f"could not fetch {name} from {urlparse(self._api.server).hostname} in {len(BACKOFF_SECONDS) + 1} "
                f"attempts: {error}. Try again, or {local_copy}."
            ) from error
        frame.attrs = {"target": target, "flagged": description.flagged}
        return frame

    def _in_any_format(self, name: str, data_id: int, description: Description) -> pd.DataFrame:
        errors: dict[str, Exception] = {}
        for form in sorted(description.urls, key=lambda form: form != self._preferred):
            try:
                frame = self._in_format(form, data_id, description)
            except (RequestFailed, UnreadableArff, UnreadableParquet) as error:
                errors[form] = error
                continue
            for failed, reason in errors.items():
                logger.info("Fetched %s as %s, since its %s file failed: %s.", name, form, failed, reason)
                self._preferred = form
            return frame
        reasons = "; ".join(f"{form}: {error}" for form, error in errors.items())
        if any(isinstance(error, RequestFailed) for error in errors.values()):
            raise RequestFailed(reasons)
        raise Unusable(f"has a file that cannot be read ({reasons})")

    def _in_format(self, form: str, data_id: int, description: Description) -> pd.DataFrame:
        with TemporaryDirectory(prefix="download-", dir=self._scratch) as folder:
            path = Path(folder, "table")
            self._api.download(description.urls[form], path, description.arff_md5 if form == "ARFF" else None)
            if form == "ARFF":
                return read_arff(path)
            return read_parquet(path, self._api.columns(data_id), optional=description.flagged)


def _retrying[Result](name: str, attempt: Callable[[], Result]) -> Result:
    for seconds in BACKOFF_SECONDS:
        try:
            return attempt()
        except RequestFailed as error:
            logger.info("Fetching %s failed (%s). Trying again in %g s.", name, error, seconds)
            time.sleep(seconds)
    return attempt()

"""The three requests that raysearch makes of OpenML's REST API. Each is tried once.

Neither existing client will do. The `openml` package has no timeout and writes into the home folder on import.
scikit-learn's `fetch_openml` has no timeout, a fixed server and no Parquet, and drops the flagged columns.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import requests
from urllib3.exceptions import ReadTimeoutError

_OML = "{http://openml.org/openml}"
_REFUSALS = {"111": "does not exist on OpenML", "112": "is private on OpenML"}


class RequestFailed(Exception):
    """Raised when a request fails, and another attempt or the other file format may succeed."""


class Unusable(Exception):
    """Raised when no attempt to fetch a table can succeed. The text completes "data id N ..."."""


@dataclass(frozen=True)
class Description:
    target: str
    flagged: list[str]  # the columns that OpenML marks as row ids or to be ignored
    urls: dict[str, str]  # by format, "ARFF" or "Parquet"
    arff_md5: str | None


@dataclass(frozen=True)
class Api:
    server: str
    timeout: float  # seconds without a byte

    def description(self, data_id: int) -> Description:
        root = self._xml(f"data/{data_id}", "data_set_description")
        target = root.findtext(f"{_OML}default_target_attribute", "").strip()
        if not target:
            raise Unusable("has no default target on OpenML")
        if "," in target:
            raise Unusable(f"has several targets on OpenML ({target})")
        flags = [each.text for tag in ("ignore_attribute", "row_id_attribute") for each in root.findall(_OML + tag)]
        tags = {"ARFF": "url", "Parquet": "parquet_url"}
        urls = {form: url.strip() for form, tag in tags.items() if (url := root.findtext(_OML + tag))}
        if not urls:
            raise Unusable("has no file on OpenML")
        return Description(target, [flag for flag in flags if flag], urls, root.findtext(f"{_OML}md5_checksum"))

    def columns(self, data_id: int) -> dict[str, list[str] | None]:
        """Return each column's levels: None for a numeric column, and none for text or dates."""
        return {
            column.findtext(f"{_OML}name", ""): None
            if column.findtext(f"{_OML}data_type") == "numeric"
            else [level.text or "" for level in column.findall(f"{_OML}nominal_value")]
            for column in self._xml(f"data/features/{data_id}", "data_features").findall(f"{_OML}feature")
        }

    def download(self, url: str, path: Path, md5: str | None) -> None:
        digest = hashlib.md5(usedforsecurity=False)
        with self._get(url) as response, path.open("wb") as file:
            if not response.ok:
                raise RequestFailed(f"the server answered with status {response.status_code}")
            for chunk in response.iter_content(2**20):
                digest.update(chunk)
                file.write(chunk)
        if md5 and digest.hexdigest() != md5.strip():
            raise RequestFailed("the download does not match OpenML's checksum")

    def _xml(self, endpoint: str, tag: str) -> ElementTree.Element:
        with self._get(f"{self.server.rstrip('/')}/{endpoint}") as response, suppress(ElementTree.ParseError):
            root = ElementTree.fromstring(response.content)
            if root.tag == _OML + tag:
                return root
            if root.tag == f"{_OML}error":
                if refusal := _REFUSALS.get(root.findtext(f"{_OML}code", "")):
                    raise Unusable(refusal)
                raise RequestFailed(root.findtext(f"{_OML}message", "the server answered with an error"))
        raise RequestFailed(
            "the answer is not OpenML's" if response.ok else f"the server answered with status {response.status_code}"
        )

    @contextmanager
    def _get(self, url: str) -> Iterator[requests.Response]:
        try:
            with requests.get(url, stream=True, timeout=self.timeout) as response:
                yield response
        except requests.RequestException as error:
            raise RequestFailed(self._reason(error)) from error

    def _reason(self, error: requests.RequestException) -> str:
        # A timeout in the middle of a body arrives as a ConnectionError.
        if isinstance(error, requests.Timeout) or any(isinstance(each, ReadTimeoutError) for each in error.args):
            return f"nothing arrived for {self.timeout:g} s (RAYSEARCH_OPENML_TIMEOUT sets that limit)"
        if isinstance(error, requests.exceptions.SSLError):
            return "no secure connection could be made"
        if isinstance(error, requests.exceptions.ChunkedEncodingError):
            return "the download broke off"
        return "the server cannot be reached" if isinstance(error, requests.ConnectionError) else str(error)

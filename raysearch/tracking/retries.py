"""Retries the requests that a busy server refuses, without making anything twice.

MLflow's own retries would keep the user waiting for four minutes on a server that is down, so they are on only once
a server has answered that it is busy. A request to create something may have been carried out all the same.
"""

import random
import time
from collections.abc import Callable
from typing import Any

import requests
from mlflow import MlflowClient, MlflowException
from mlflow import environment_variables as settings

from raysearch.environment import environment

_CREATING = {"create_experiment", "create_run", "create_logged_model", "log_outputs"}
_LONGEST_PAUSE_SECONDS = 120  # as in MLflow


class RetryingClient:
    """An MlflowClient whose calls are retried, except those that create: pass these to `create_once`.

    `on_request` is called before each first try, and `on_retry` before the retries, which can take minutes.
    """

    def __init__(
        self,
        client: MlflowClient,
        on_request: Callable[[], None] = lambda: None,
        on_retry: Callable[[], None] = lambda: None,
    ) -> None:
        self._client, self._on_request, self._on_retry = client, on_request, on_retry

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._client, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            self._on_request()
            try:
                with environment({"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}):
                    return method(*args, **kwargs)
            except Exception as error:
                if name in _CREATING or not self._is_busy(error) or not settings.MLFLOW_HTTP_REQUEST_MAX_RETRIES.get():
                    raise
            self._on_retry()
            return method(*args, **kwargs)

        return call

    def create_once[T](self, create: Callable[[], T], find: Callable[[], T | None]) -> T:
        """Retry `create` with MLflow's backoff, unless `find` shows that a request that seemed to fail was done."""
        attempt = 0
        while True:
            try:
                return create()
            except MlflowException as error:
                if not self._is_busy(error) or attempt >= settings.MLFLOW_HTTP_REQUEST_MAX_RETRIES.get():
                    raise
            self._on_retry()
            pause = settings.MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR.get() * 2**attempt if attempt else 0
            jitter = random.random() * settings.MLFLOW_HTTP_REQUEST_BACKOFF_JITTER.get()
            time.sleep(min(pause + jitter, _LONGEST_PAUSE_SECONDS))
            if (found := find()) is not None:
                return found
            attempt += 1

    def _is_busy(self, error: BaseException) -> bool:
        """Return whether a server answered with a status that MLflow retries. It reports 408 and 502 as 500."""
        if not self._client.tracking_uri.startswith(("http", "databricks")):
            return False
        cause: BaseException | None = error
        while cause := cause and (cause.__cause__ or cause.__context__):
            if isinstance(cause, OSError):  # as all errors of `requests` are
                return isinstance(cause, requests.exceptions.RetryError)
        return isinstance(error, MlflowException) and error.get_http_status_code() in (429, 500, 503, 504)

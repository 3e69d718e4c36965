"""Adapts a function of a table to what MLflow's pyfunc models and scoring server pass and expect."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from mlflow import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE

from raysearch.errors import InputError
from raysearch.tables.files.reading import as_frame


class ServedInputError(MlflowException, InputError):
    """An InputError whose message reaches the client. The scoring server hides that of any other exception."""


class ServedModel:
    """A function of a table as an MLflow pyfunc model, which a loader module's `_load_pyfunc` returns."""

    def __init__(self, function: Callable[[pd.DataFrame], pd.DataFrame]) -> None:
        self._function = function

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        try:
            return self._function(_as_table(model_input))
        except InputError as error:
            raise ServedInputError(str(error), INVALID_PARAMETER_VALUE) from error


def _as_table(given: Any) -> pd.DataFrame:
    """Read a frame, an array, a dict of columns, a list of records or one record."""
    if hasattr(given, "columns"):
        return as_frame(given)
    given = _unwrapped(given)
    if isinstance(given, Mapping) and not any(map(pd.api.types.is_list_like, given.values())):
        given = [given]
    try:
        return pd.DataFrame(given)
    except ValueError as error:
        raise InputError(f"the input is not a table ({error}). Send records, or columns of one length.") from error


def _unwrapped(value: Any) -> Any:
    """Undo the server's wrapping of each JSON value in an array, inside which a null is not seen as missing."""
    if isinstance(value, np.ndarray) and (value.ndim == 0 or value.dtype == object):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _unwrapped(each) for name, each in value.items()}
    return [_unwrapped(each) for each in value] if isinstance(value, list) else value

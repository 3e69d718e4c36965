"""The loader's name in MLflow models of format 1."""

from raysearch.tracking.pyfunc import _load_pyfunc

__all__ = ["_load_pyfunc"]

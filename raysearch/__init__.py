"""Label-free selection of self-supervised encoders for tables."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from raysearch.estimators.encoder import TabularEncoder
    from raysearch.estimators.predictors import TabularClassifier, TabularRegressor

__all__ = ["TabularClassifier", "TabularEncoder", "TabularRegressor"]


def __getattr__(name: str) -> object:
    """Import an estimator on first use.

    The command line and Ray's workers import this package and need no scikit-learn.
    """
    if name in __all__:
        return getattr(
            import_module(
                "raysearch.estimators.encoder" if name == "TabularEncoder" else "raysearch.estimators.predictors"
            ),
            name,
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

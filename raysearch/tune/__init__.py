"""Ray Tune: `trainable` and `BalanceSearcher` for your own `Tuner`, and the packed search that the commands run."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from raysearch.tune.balance_searcher import BalanceSearcher
    from raysearch.tune.candidate_trial import trainable
    from raysearch.tune.session import ray_session

__all__ = ["BalanceSearcher", "ray_session", "trainable"]
_MODULES = {"BalanceSearcher": "balance_searcher", "ray_session": "session", "trainable": "candidate_trial"}


def __getattr__(name: str) -> object:
    """Import on first use, since the session must set Ray's variables before Ray is imported."""
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

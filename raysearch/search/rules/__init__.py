"""The selection rules, by the name that `--searcher` takes. They know nothing of Ray or of labels."""

from collections.abc import Callable

from raysearch.search.rules.balance import Balance
from raysearch.search.rules.best_few import BestFew
from raysearch.search.rules.exhaustive import Exhaustive
from raysearch.search.rules.rule import Rule
from raysearch.search.rules.sampled import Optuna
from raysearch.search.spaces import Space

# Each takes the space and a seed.
RULES: dict[str, Callable[[Space, int], Rule]] = {
    "uniformity": BestFew,
    "balance": Balance,
    "exhaustive": Exhaustive,
    "optuna": Optuna,
}

"""Optuna's TPE sampler over continuous rates, asked and told in fixed generations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.outcomes import Scores
from raysearch.search.rules.ranks import best_balanced
from raysearch.search.rules.rule import Walk
from raysearch.search.spaces import Space

GENERATIONS = 4


@dataclass(frozen=True)
class Optuna:
    """Rates and temperatures range between the least and the greatest that the space lists."""

    space: Space
    seed: int = 0
    n_candidates: int = 28  # what the balance rule costs in the paper

    def walk(self) -> Walk:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        size = math.ceil(self.n_candidates / GENERATIONS)
        sampler = optuna.samplers.TPESampler(seed=self.seed, n_startup_trials=size)
        study = optuna.create_study(directions=["maximize", "maximize"], sampler=sampler)
        table: dict[Candidate, Sequence[Scores | None]] = {}
        for first in range(0, self.n_candidates, size):
            trials = [study.ask() for _ in range(min(size, self.n_candidates - first))]
            generation = [self._suggest(trial) for trial in trials]
            table |= yield list(dict.fromkeys(generation))
            for trial, candidate in zip(trials, generation, strict=True):
                if all(table[candidate]):
                    values = [(each.uniformity, each.shared_alignment) for each in table[candidate] if each]
                    study.tell(trial, np.mean(values, axis=0).tolist())
                else:
                    # Told as the worst, not as failed: the sampler ignores failures and would return to them.
                    study.tell(trial, [-np.inf, -np.inf])
        return best_balanced(table, "shared_alignment")

    def _suggest(self, trial: optuna.Trial) -> Candidate:
        methods = self.space.by_method()
        listed = methods[str(trial.suggest_categorical("method", list(methods)))]
        fields = {
            name: _suggest_field(trial, f"{listed[0].method}.{name}", [getattr(each, name) for each in listed])
            for name in type(listed[0]).model_fields
        }
        return listed[0].replace(**fields)


def _suggest_field(trial: optuna.Trial, name: str, listed: list[Any]) -> Any:
    choices = list(dict.fromkeys(listed))
    match name.split(".")[1]:
        case "corruption_rate":
            return (_between(trial, name, [rate for rates in choices for rate in rates]),)
        case "temperature":
            return _between(trial, name, choices, log=True)
        case "drop_rates":
            n_layers = max(len(view) for views in choices for view in views)
            return [
                [
                    _between(
                        trial, f"{name}.{view}.{layer}", [views[view][layer % len(views[view])] for views in choices]
                    )
                    for layer in range(n_layers)
                ]
                for view in (0, 1)
            ]
    return choices[0] if len(choices) == 1 else choices[trial.suggest_categorical(name, range(len(choices)))]


def _between(trial: optuna.Trial, name: str, values: list[float], *, log: bool = False) -> float:
    low, high = min(values), max(values)
    # Three digits keep names readable.
    return min(max(float(f"{trial.suggest_float(name, low, high, log=log):.3g}"), low), high)

"""Optuna's TPE sampler over continuous rates, asked and told in fixed generations."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from pydantic import ValidationError

from raysearch.pretraining import ft_transformer
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.outcomes import Scores
from raysearch.search.ranges import Range
from raysearch.search.rules.ranks import best_balanced
from raysearch.search.rules.rule import Walk
from raysearch.search.spaces import VIEWS, Space

GENERATIONS = 4


@dataclass(frozen=True)
class Optuna:
    """Sample the space's ranges, and its listed values in the combinations that it has.

    The built-in methods' listed rates and temperatures count as a range from the least to the greatest.
    """

    space: Space
    seed: int = 0
    n_candidates: int = 28  # what the balance rule costs in the paper
    # Keys of the candidates that the run has trained. Runs of raysearch 0.1 also combined values as the space does
    # not, and must come to the same pick when they are resumed.
    trained: Collection[str] = frozenset()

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
        method = str(trial.suggest_categorical("method", list(methods)))
        listed = matching = methods[method]
        sampled: dict[str, Any] = {}
        chosen: dict[str, Any] = {}
        for field in type(listed[0]).model_fields:
            name, values = f"{method}.{field}", list(dict.fromkeys(getattr(each, field) for each in listed))
            if (value := self._sample(trial, name, values, listed[0].is_built_in)) is not None:
                sampled[field] = value
                continue
            chosen[field] = values[trial.suggest_categorical(name, range(len(values))) if len(values) > 1 else 0]
            # Where fields go together, as an encoder and its default sizes do, the earlier one decides.
            matching = [each for each in matching if getattr(each, field) == chosen[field]] or matching
        if "width" in sampled and matching[0].encoder == "ft-transformer":
            sampled["width"] -= sampled["width"] % ft_transformer.N_HEADS
        with suppress(ValidationError):
            if self.trained and (earlier := listed[0].replace(**chosen, **sampled)).key in self.trained:
                return earlier
        return matching[0].replace(**sampled)

    def _sample(self, trial: optuna.Trial, name: str, listed: list[Any], is_built_in: bool) -> Any:
        """Draw a field that is continuous, or return None for one that is not."""
        ranges, field = self.space.ranges, name.split(".")[1]
        if name in ranges:
            value = _draw(trial, name, ranges[name], whole=isinstance(listed[0], int))
            return (value,) if isinstance(listed[0], tuple) else value
        if f"{name}.{VIEWS[0]}" in ranges:
            return [[_draw(trial, f"{name}.{view}", ranges[f"{name}.{view}"])] for view in VIEWS]
        match field if is_built_in else None:
            case "corruption_rate":
                return (_between(trial, name, [rate for rates in listed for rate in rates]),)
            case "temperature":
                return _between(trial, name, listed, log=True)
            case "drop_rates":
                n_layers = max(len(view) for views in listed for view in views)
                return [
                    [
                        _between(
                            trial, f"{name}.{view}.{layer}", [views[view][layer % len(views[view])] for views in listed]
                        )
                        for layer in range(n_layers)
                    ]
                    for view in (0, 1)
                ]
        return None


def _between(trial: optuna.Trial, name: str, values: list[float], *, log: bool = False) -> float:
    return _draw(trial, name, Range(min(values), max(values), log))


def _draw(trial: optuna.Trial, name: str, within: Range, *, whole: bool = False) -> float:
    low, high = within.low, within.high
    if whole:
        return trial.suggest_int(name, int(low), int(high), log=within.log)
    # Three digits keep names readable.
    return min(max(float(f"{trial.suggest_float(name, low, high, log=within.log):.3g}"), low), high)

"""Register your own augmentations, methods, scores and rules.

Each decorator makes its function or class known by name, in this process and in the workers of its searches.
Registering a name again replaces the earlier one. docs/extensions.md has an example of each.
"""

import inspect
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from torch import Tensor

from raysearch.errors import InputError
from raysearch.pretraining.augmentations import AUGMENTATIONS, CleanBatch
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.method import Method
from raysearch.pretraining.methods import BUILT_IN
from raysearch.pretraining.networks import Mlp
from raysearch.pretraining.outcomes import SCORE_NAMES, Scores
from raysearch.pretraining.registry import MARK, name_of
from raysearch.search.rules import RULES
from raysearch.search.rules.own import RuleFunction, register_rule

__all__ = ["Candidate", "CleanBatch", "Method", "Mlp", "Scores", "augmentation", "method", "rule", "score"]


# A score or a method's field becomes a column of the results, beside these.
_RESULT_COLUMNS = {
    *SCORE_NAMES,
    *("table", "seed", "key", "label", "status", "steps", "kept_step", "reason", "seconds", "device", "extension"),
    *("accuracy", "validation_accuracy", "validation_loss", "probe_accuracy", "fine_tuning_steps"),
}
_BUILT_IN_RULES = {*RULES, "fusion"}


def augmentation[Augment: Callable[[CleanBatch], Tensor]](function: Augment) -> Augment:
    """Register a contrastive augmentation under the function's name.

    The function takes a `CleanBatch` and returns its rows with every cell corrupted. The candidate's
    `corruption_rate` then decides which columns of each row take the corrupted values.

    Examples
    --------
    >>> @augmentation
    ... def jitter(batch):
    ...     return batch.rows + 0.1 * batch.random.normal(*batch.rows.shape) * batch.numeric
    """
    _require_arguments("augmentation", function, "batch")
    name_of(_marked("augmentation", function, taken=(*AUGMENTATIONS, "control")))
    return function


def score[Score: Callable[[Tensor, Tensor], Any]](function: Score) -> Score:
    """Register a label-free score under the function's name. A space asks for it under `scores`.

    The function takes one model's embedding of the validation rows, (rows, width), and those rows, (rows, inputs).
    It returns a number, and higher is better. One that is not finite is recorded as missing.

    Examples
    --------
    >>> @score
    ... def live_units(embedding, rows):
    ...     return (embedding.std(0) > 1e-3).float().mean()
    """
    _require_arguments("score", function, "embedding", "rows")
    fields = {name for each in BUILT_IN.values() for name in each.candidate_type.model_fields}
    name_of(_marked("score", function, taken=_RESULT_COLUMNS | fields))
    return function


def method[MethodType: type[Method[Any]]](method_type: MethodType) -> MethodType:
    """Register a subclass of `Method`, under the default of the field `method` of its `candidate_type`."""
    candidate_type = getattr(method_type, "candidate_type", None)
    if not (isinstance(candidate_type, type) and issubclass(candidate_type, Candidate)):
        raise InputError(f"{method_type!r} needs a `candidate_type`, which is a subclass of Candidate.")
    if not issubclass(method_type, Method) or inspect.isabstract(method_type):
        raise InputError(f"{method_type.__name__} must be a subclass of Method with a `loss`.")
    name = candidate_type.model_fields["method"].default
    if not isinstance(name, str):
        raise InputError(f'{candidate_type.__name__} needs the method\'s name, as in `method: str = "mine"`.')
    if clashes := _RESULT_COLUMNS & candidate_type.model_fields.keys():
        raise InputError(f"the field {min(clashes)!r} of {name} has the name of a column of the results. Rename it.")
    name_of(_marked("method", method_type, name, taken=(*BUILT_IN, "scores", "method")))
    return method_type


def rule(function: RuleFunction | None = None, *, n_candidates: int | None = None) -> Any:
    """Register a searcher under the function's name.

    The function is a generator that takes the space and the seed. It yields candidates to train, is sent a dict from
    the usable ones to their `Scores`, and returns its pick: a candidate or a list. To resume, it is run again, so
    equal scores must give equal choices.

    Parameters
    ----------
    n_candidates : the most candidates that it asks for, for progress and estimates. By default, the space's.

    Examples
    --------
    >>> @rule
    ... def highest_rank(space, seed):
    ...     scores = yield space.candidates
    ...     return max(scores, key=lambda candidate: scores[candidate]["effective_rank"])
    """
    if function is None:
        return partial(rule, n_candidates=n_candidates)
    _require_arguments("rule", function, "space", "seed")
    if not inspect.isgeneratorfunction(function):
        raise InputError(f"the rule {function.__name__!r} must yield the candidates that it wants trained.")
    vars(function)["n_candidates"] = n_candidates
    register_rule(_marked("rule", function, taken=_BUILT_IN_RULES))
    return function


def _marked(kind: str, extension: Any, name: str | None = None, *, taken: Collection[str]) -> Any:
    name = extension.__name__ if name is None else name
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
        raise InputError(f"the {kind} {name!r} needs a name of letters, digits, _ and -, which starts with a letter.")
    if name in taken:
        raise InputError(f"raysearch already uses the name {name!r}. Give your {kind} another.")
    setattr(extension, MARK, (kind, name))
    return extension


def _require_arguments(kind: str, function: Any, *arguments: str) -> None:
    try:
        if not inspect.isfunction(function):
            raise TypeError
        inspect.signature(function).bind(*arguments)
    except TypeError:
        name = getattr(function, "__name__", function)
        raise InputError(f"the {kind} {name!r} must be a function that takes ({', '.join(arguments)}).") from None

"""Runs a user's generator function as a rule."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from raysearch.errors import InputError
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.outcomes import Scores
from raysearch.pretraining.registry import MARK
from raysearch.search.rules import RULES
from raysearch.search.rules.rule import NOTHING_USABLE, Pick, Walk
from raysearch.search.spaces import Space

RuleFunction = Callable[[Space, int], Generator[Any, dict[Candidate, Scores], Any]]


def register_rule(searcher: Any) -> Any:
    """Put a function that `extensions.rule` has marked into RULES and return its name. Return a name as it is."""
    kind, name = getattr(searcher, MARK, (None, searcher))
    if kind == "rule":
        RULES[name] = partial(OwnRule, name, searcher)
    return name


@dataclass(frozen=True)
class OwnRule:
    """A user's generator function as a rule.

    The function is sent the scores of the usable models alone, so it cannot mistake a collapsed one for good.
    """

    name: str
    function: RuleFunction
    space: Space
    seed: int = 0

    @property
    def n_candidates(self) -> int:
        return vars(self.function).get("n_candidates") or len(self.space.candidates)

    def walk(self) -> Walk:
        steps = self.function(self.space, self.seed)
        usable: set[Candidate] = set()
        try:
            asked = next(steps)
            while True:
                table = yield self._candidates(asked, "yield")
                # A user's rule runs in `select`, which trains with one seed.
                scores = {candidate: seeds[0] for candidate, seeds in table.items() if seeds[0]}
                usable.update(scores)
                try:
                    asked = steps.send(scores)
                except (ValueError, LookupError):
                    if usable:
                        raise
                    return NOTHING_USABLE  # as from max() of no scores
        except StopIteration as end:
            picks = self._candidates(end.value, "return")
        if unscored := [each.label for each in picks if each not in usable]:
            raise InputError(f"the rule {self.name!r} picked {unscored[0]}, which is untrained or unusable.")
        if not picks and usable:
            raise InputError(f"the rule {self.name!r} picked none of the {len(usable)} usable models.")
        why = f"The rule {self.name} picked {', '.join(each.label for each in picks)}."
        return Pick(picks, (why,)) if picks else NOTHING_USABLE

    def _candidates(self, given: Any, verb: str) -> tuple[Candidate, ...]:
        listed = list(given) if isinstance(given, Iterable) and not isinstance(given, Candidate) else [given]
        if wrong := [each for each in listed if not isinstance(each, Candidate)]:
            raise InputError(f"the rule {self.name!r} must {verb} a candidate or a list of them, not {wrong[0]!r}.")
        return tuple(dict.fromkeys(listed))

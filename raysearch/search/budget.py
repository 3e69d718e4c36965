"""`--budget`: repeat a search with more steps for every model, for as long as the time lasts."""

import json
import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from raysearch.errors import InputError
from raysearch.files import write_json
from raysearch.search.rules.rule import NOTHING_USABLE, Pick, Rule, Walk

logger = logging.getLogger(__name__)

# Stopping Ray, fusing, the report and MLflow come after the search.
FINISHING_SECONDS = 6.0
_FIRST_STEPS, _SECOND_STEPS = 10, 50
# Half of the default's steps. They are trained even if that overruns the budget.
MIN_STEPS = 300
# A round's pace is trusted for one that is this many times as long.
_REACH = 12
_UNITS = {"h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(?:(h)(?:ours?|rs?)?|(m)(?:inutes?|ins?)?|(s)(?:econds?|ecs?)?)\s*"


@dataclass(frozen=True)
class Budget:
    seconds: float
    started: float = field(default_factory=time.monotonic)
    clock: Callable[[], float] = time.monotonic

    @classmethod
    def parse(cls, text: str, started: float) -> Self:
        spelled = text.strip().lower()
        seconds = sum(float(amount) * _UNITS["".join(unit)] for amount, *unit in re.findall(_AMOUNT, spelled))
        if not seconds or not re.fullmatch(f"(?:{_AMOUNT})+", spelled):
            raise InputError(f"the budget is {text!r}. Give a time with its unit, such as 90s, 10m or 1h30m.")
        return cls(seconds, started)

    @property
    def spent(self) -> float:
        return self.clock() - self.started


@dataclass(frozen=True)
class WithinBudget:
    """A rule that repeats another in rounds of more and more steps, until the time is spent.

    Each round is a whole search in which all models take the same steps. The last round with a pick counts.

    The rounds are written to `record`, so that a resumed run asks for the same models.
    """

    rule_at: Callable[[int], Rule]
    budget: Budget
    max_steps: int
    record: Path

    @property
    def n_candidates(self) -> int:
        """The number of candidates in one round."""
        return self.rule_at(1).n_candidates

    def walk(self) -> Walk:
        rounds, filled = self._read()
        pick, pace = NOTHING_USABLE, None
        for steps in rounds:
            pick = yield from self._round(steps, pick)
        if filled:
            return self._explained(pick)
        least = min(MIN_STEPS, self.max_steps)
        while (steps := self._next_steps(rounds, pace)) or rounds[-1] < least:
            # A run that is stopped in a round that was to fill the time resumes with that round, and ends.
            filled = not steps or (pace is not None and len(rounds) > 1 and steps * pace >= self._left() / 2)
            steps = max(steps, least) if filled else steps
            rounds.append(steps)
            write_json(self.record, {"rounds": rounds, "filled": filled})
            logger.info("Round %d: %s steps for each model.", len(rounds), f"{steps:,}")
            before = self.budget.spent
            pick = yield from self._round(steps, pick)
            pace = max(self.budget.spent - before, 1e-9) / steps
        write_json(self.record, {"rounds": rounds, "filled": True})
        if rounds[-1] == least and self._left() < 0:
            logger.warning(
                "The budget of %.0f s is overrun by about %.0f s, since a useful model needs at least %d steps.",
                self.budget.seconds,
                -self._left(),
                least,
            )
        return self._explained(pick)

    def _round(self, steps: int, earlier: Pick) -> Walk:
        found = yield from self.rule_at(steps).walk()
        return found if found.candidates else earlier

    def _left(self) -> float:
        return self.budget.seconds - FINISHING_SECONDS - self.budget.spent

    def _next_steps(self, rounds: list[int], pace: float | None) -> int:
        """Return the next round's number of steps, or 0 if no further round is worth its time."""
        if not rounds:
            return min(_FIRST_STEPS, self.max_steps)
        last = rounds[-1]
        if last >= self.max_steps or self._left() <= 0:
            return 0
        if pace is None:  # replayed rounds say nothing of it
            return last + 1
        affordable = int(self._left() / pace)
        if len(rounds) == 1:  # which paid for starting the workers, so the true pace is better
            return min(self.max_steps, _SECOND_STEPS, max(last + 1, affordable))
        if _REACH * last < affordable < 2 * self.max_steps:
            affordable //= 8
        return min(self.max_steps, affordable) if affordable >= 1.5 * last else 0

    def _explained(self, pick: Pick) -> Pick:
        if not pick.candidates:
            return pick
        steps = pick.candidates[0].training_steps or 0
        why = f"Under the budget, each model took {steps:,} steps. Shorter rounds only measured the pace."
        return Pick(pick.candidates, (why, *pick.why))

    def _read(self) -> tuple[list[int], bool]:
        try:
            held = json.loads(self.record.read_bytes())
            return [int(steps) for steps in held["rounds"]], held["filled"]
        except FileNotFoundError:
            return [], False
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self.record} is damaged. Delete it, and run the command again.") from error

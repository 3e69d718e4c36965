"""A selection rule: from label-free scores to the next candidates, and in the end to a pick."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.outcomes import Scores

# For each candidate, one entry for each seed of the search: None where the model diverged, collapsed or failed.
ScoreTable = Mapping[Candidate, Sequence[Scores | None]]


@dataclass(frozen=True)
class Pick:
    candidates: tuple[Candidate, ...]  # empty if no model was usable
    why: tuple[str, ...]


# Yields the candidates that it needs, is sent their scores once all are known, and returns the pick.
Walk = Generator[Sequence[Candidate], ScoreTable, Pick]
NOTHING_USABLE = Pick((), ("Every model diverged, collapsed or failed.",))


class Rule(Protocol):
    @property
    def n_candidates(self) -> int:
        """The most candidates that a walk asks for."""

    def walk(self) -> Walk:
        """Yield the candidates to train, stage by stage, receive their scores, and return the pick.

        Equal scores must give an equal walk: that is how a run resumes.
        """


def replay(rule: Rule, scores_of: Callable[[Candidate], Sequence[Scores | None]]) -> Pick:
    """Run a rule on scores that are already known."""
    walk = rule.walk()
    try:
        asked = next(walk)
        while True:
            asked = walk.send({candidate: scores_of(candidate) for candidate in asked})
    except StopIteration as end:
        return end.value

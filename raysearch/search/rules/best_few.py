"""The default rule: train every candidate of a space, and pick the most uniform few."""

from dataclasses import dataclass
from statistics import fmean

from raysearch.pretraining.candidates import Candidate
from raysearch.search.rules.ranks import by_balance
from raysearch.search.rules.rule import NOTHING_USABLE, Pick, ScoreTable, Walk
from raysearch.search.spaces import Space


@dataclass(frozen=True)
class BestFew:
    """Pick the `keep` usable candidates with the highest uniformity.

    Adding the rank in alignment, as the other rules do, picks the members of a fusion no better than chance.
    """

    space: Space
    seed: int = 0
    keep: int = 1
    balanced: bool = False  # rank as raysearch 0.1.0 did, so that its folders resume to the same pick

    @property
    def n_candidates(self) -> int:
        return len(self.space.candidates)

    def walk(self) -> Walk:
        table = yield self.space.candidates
        usable = tuple(by_balance(table, "shared_alignment")) if self.balanced else by_uniformity(table)
        if not usable:
            return NOTHING_USABLE
        if len(usable) <= self.keep:
            return Pick(usable, ("Kept every usable model.",))
        merit = "the best ranks in uniformity and shared alignment" if self.balanced else "the highest uniformity"
        why = f"Kept the {self.keep} of {len(usable)} usable models with {merit}."
        return Pick(usable[: self.keep], (why,))


def by_uniformity(table: ScoreTable) -> tuple[Candidate, ...]:
    """Return the usable candidates, the most uniform first."""
    usable = [candidate for candidate, seeds in table.items() if any(seeds)]
    return tuple(sorted(usable, key=lambda each: -fmean(scores.uniformity for scores in table[each] if scores)))

"""Train every candidate of a space."""

from dataclasses import dataclass

from raysearch.search.rules.ranks import best_balanced
from raysearch.search.rules.rule import Walk
from raysearch.search.spaces import Space


@dataclass(frozen=True)
class Exhaustive:
    """Pick the candidate with the best sum of ranks in uniformity and shared alignment."""

    space: Space
    seed: int = 0

    @property
    def n_candidates(self) -> int:
        return len(self.space.candidates)

    def walk(self) -> Walk:
        # Alignment on a model's own positives would reward the mildest augmentation.
        return best_balanced((yield self.space.candidates), "shared_alignment")

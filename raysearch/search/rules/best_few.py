"""Train every candidate of a space, and keep the most uniform few to be fused."""

from dataclasses import dataclass
from statistics import fmean

from raysearch.search.rules.rule import NOTHING_USABLE, Pick, Walk
from raysearch.search.spaces import Space


@dataclass(frozen=True)
class BestFew:
    space: Space
    seed: int = 0
    keep: int = 4

    @property
    def n_candidates(self) -> int:
        return len(self.space.candidates)

    def walk(self) -> Walk:
        table = yield self.space.candidates
        # Adding the rank in alignment, as the other rules do, picked no better than chance for a fusion.
        uniformity = {
            candidate: fmean(scores.uniformity for scores in seeds if scores)
            for candidate, seeds in table.items()
            if any(seeds)
        }
        if not uniformity:
            return NOTHING_USABLE
        kept = tuple(sorted(uniformity, key=lambda candidate: -uniformity[candidate])[: self.keep])
        if len(kept) == len(uniformity):
            why = "Kept every usable model."
        else:
            why = f"Kept the {len(kept)} of {len(uniformity)} usable models with the highest uniformity."
        return Pick(kept, (why, "The embedding fuses what is kept with the table's own columns."))

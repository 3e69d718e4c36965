"""`--keep`: shorten or extend any rule's pick to the models that go into the encoder."""

from collections.abc import Sequence
from dataclasses import dataclass

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.outcomes import Scores
from raysearch.search.rules.best_few import by_uniformity
from raysearch.search.rules.rule import Pick, Rule, ScoreTable, Walk


@dataclass(frozen=True)
class Keeping:
    """Run `rule`, and keep `keep` models: its picks first, then the most uniform of the others that it tried."""

    rule: Rule
    keep: int | None  # None keeps exactly its picks
    fuse: bool  # only to say so among the reasons

    @property
    def n_candidates(self) -> int:
        return self.rule.n_candidates

    def walk(self) -> Walk:
        walk = self.rule.walk()
        tried: dict[Candidate, Sequence[Scores | None]] = {}
        try:
            asked = next(walk)
            while True:
                scores = yield asked
                tried |= scores
                asked = walk.send(scores)
        except StopIteration as end:
            return self._kept(end.value, tried)

    def _kept(self, pick: Pick, tried: ScoreTable) -> Pick:
        if not pick.candidates:
            return pick
        kept, why = pick.candidates, list(pick.why)
        if self.keep:
            kept = tuple(dict.fromkeys([*kept, *by_uniformity(tried)]))[: self.keep]
        if len(kept) > len(pick.candidates):
            why.append(f"Added the most uniform {len(kept) - len(pick.candidates)} of the other models.")
        elif len(kept) < len(pick.candidates):
            why.append(f"Kept the first {len(kept)} of the searcher's {len(pick.candidates)} picks.")
        if self.fuse:
            why.append(f"Fused {len(kept)} encoder{'s' * (len(kept) > 1)} with the table's columns.")
        return Pick(kept, tuple(why))

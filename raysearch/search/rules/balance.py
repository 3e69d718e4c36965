"""The two-stage rule of Khoeini, Peng and Ester (2024)."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from raysearch.errors import InputError
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.methods.contrastive import ContrastiveCandidate
from raysearch.search.rules.ranks import best_balanced, value_of
from raysearch.search.rules.rule import NOTHING_USABLE, Pick, ScoreTable, Walk
from raysearch.search.spaces import Space


@dataclass(frozen=True)
class Balance:
    """Pair the augmentation that leads uniformity with the one that leads alignment, and train the pair afresh.

    The pair draws its rate at each step from those of the space, or with `each_rate` is trained once for each.
    A method without augmentations has one stage, in which the best sum of the two ranks wins.
    """

    space: Space
    seed: int = 0
    each_rate: bool = False

    def __post_init__(self) -> None:
        if "contrastive" in self.space.by_method() and not self._singles:
            raise InputError(f"the balance rule starts from single augmentations, and {self.space.name} lists none.")

    @property
    def n_candidates(self) -> int:
        return len(self._singles) + len(self._others) + len(self._second_stage(("JR", "MR")))

    def walk(self) -> Walk:
        table = dict((yield [*self._singles, *self._others]))
        picks = [
            best_balanced({candidate: table[candidate] for candidate in candidates}, "alignment")
            for method, candidates in self.space.by_method().items()
            if method != "contrastive"
        ]
        singles: ScoreTable = {candidate: table[candidate] for candidate in self._singles}
        if any(any(seeds) for seeds in singles.values()):
            (first, why_first), (second, why_second) = leader(singles, "uniformity"), leader(singles, "alignment")
            pairs = dict((yield self._second_stage((first, second))))
            table |= pairs
            pick = self._among_pairs(pairs, singles)
            why = [why_first, why_second, *pick.why]
            if n_skipped := len(set(self.space.candidates) - table.keys()):
                why.append(f"It skips the space's {n_skipped} other candidates; the exhaustive searcher trains all.")
            picks.insert(0, Pick(pick.candidates, tuple(why)))
        return _across_methods([pick for pick in picks if pick.candidates], table)

    @property
    def _singles(self) -> list[ContrastiveCandidate]:
        contrastive = (each for each in self.space.candidates if isinstance(each, ContrastiveCandidate))
        return [each for each in contrastive if each.method == "contrastive" and len(each.augmentations) == 1]

    @property
    def _others(self) -> list[Candidate]:
        return [each for each in self.space.candidates if each.method != "contrastive"]

    def _second_stage(self, pair: tuple[str, str]) -> list[Candidate]:
        rates = {rate for single in self._singles for rate in single.corruption_rate}
        changes = {} if self.each_rate else {"corruption_rate": tuple(rates)}
        return list(dict.fromkeys(single.replace(augmentations=pair, **changes) for single in self._singles))

    def _among_pairs(self, pairs: ScoreTable, singles: ScoreTable) -> Pick:
        usable = tuple(candidate for candidate, seeds in pairs.items() if any(seeds))
        if not usable:
            single = best_balanced(singles, "shared_alignment")
            return Pick(
                single.candidates,
                ("Their pair gave no usable model, so the best single augmentation is picked.", *single.why),
            )
        if self.each_rate or len(usable) == 1:
            return Pick(usable, (f"The rule therefore trains {', '.join(each.label for each in usable)}.",))
        return best_balanced(pairs, "shared_alignment")


def leader(singles: ScoreTable, measure: str) -> tuple[str, str]:
    """Return the augmentation with the best mean rank in `measure`, and a sentence that says so.

    Ranks are taken among models that differ in the augmentation alone, so within each rate and seed.
    An unusable model ranks last, and ties go to the better mean score.
    """
    models = pd.DataFrame(
        (
            candidate.augmentations[0],
            candidate.model_dump_json(exclude={"augmentations"}),
            seed,
            value_of(scores, measure),
        )
        for candidate, seeds in singles.items()
        if isinstance(candidate, ContrastiveCandidate)
        for seed, scores in enumerate(seeds)
    ).set_axis(["augmentation", "rest", "seed", "score"], axis=1)
    models["rank"] = models.groupby(["rest", "seed"])["score"].rank(ascending=False, na_option="bottom")
    means = models.groupby("augmentation")[["rank", "score"]].mean().dropna()
    best = means.sort_values(["rank", "score"], ascending=[True, False]).iloc[0]
    return str(best.name), f"{best.name} leads {measure}: mean rank {best['rank']:.2f} of {len(means)} augmentations."


def _across_methods(picks: Sequence[Pick], table: ScoreTable) -> Pick:
    """Choose among the methods' picks by shared alignment, since each method's own positives differ."""
    if len(picks) < 2:
        return picks[0] if picks else NOTHING_USABLE
    winner = best_balanced({each: table[each] for pick in picks for each in pick.candidates}, "shared_alignment")
    return Pick(winner.candidates, (*(line for pick in picks for line in pick.why), *winner.why))

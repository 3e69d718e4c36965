"""Turns what the rules ask for into packs, so that no model is trained twice. It knows nothing of Ray."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.outcomes import Outcome
from raysearch.runs.folder import RunFolder
from raysearch.runs.records import ModelId, Record, Selection
from raysearch.search.placement import Placement
from raysearch.search.rules.rule import Rule, ScoreTable, Walk
from raysearch.search.work import FailedPack, Pack, TrainedPack, Workload
from raysearch.tables.matrix import Matrix

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Search:
    """One rule on one table. Each candidate that it asks for is trained once for each seed."""

    searcher: str
    rule: Rule
    table: str
    seeds: tuple[int, ...]


@dataclass(eq=False)
class _Walker:
    search: Search
    walk: Walk
    asked: Sequence[Candidate] | None = None
    tried: dict[str, None] = field(default_factory=dict)
    n_missing: int = 0
    selection: Selection | None = None


class Dispatcher:
    """Replays every search against the journal, and queues the models that the journal lacks."""

    def __init__(self, searches: Sequence[Search], folder: RunFolder) -> None:
        self._folder = folder
        self._outcomes = {
            model: record.outcome
            for model, record in folder.journal.latest().items()
            if record.outcome.status != "failed"
        }
        # Models queued or in flight, with the searches that wait for them.
        self._waiting: dict[ModelId, list[_Walker]] = defaultdict(list)
        # All that one request holds of one shape, with the models in it that are new.
        self._requests: deque[tuple[Pack, set[ModelId]]] = deque()
        self._packs: deque[Pack] = deque()
        self._warnings: set[str] = set()
        self._walkers = [_Walker(search, search.rule.walk()) for search in searches]
        self._advance(self._walkers)

    @classmethod
    def resuming(cls, searches: Sequence[Search], folder: RunFolder) -> Self:
        """Make a dispatcher, and tell the user of the models that the folder already has."""
        dispatcher = cls(searches, folder)
        if dispatcher.n_done:
            logger.info("Continuing: %d models are already in %s.", dispatcher.n_done, folder.path)
        return dispatcher

    @property
    def finished(self) -> bool:
        return not self._waiting

    @property
    def n_done(self) -> int:
        return len(self._outcomes)

    @property
    def selections(self) -> list[Selection]:
        return [walker.selection for walker in self._walkers if walker.selection]

    def next_trial(self, placement: Placement, workloads: Mapping[tuple[str, int], Workload]) -> list[Pack]:
        """Return the packs of the next trial, sized for the placement. None are ready while all searches wait."""

        def sized(pack: Pack) -> tuple[Sequence[Candidate], Matrix]:
            return pack.candidates, workloads[pack.split].matrix

        return self.next_packs(
            lambda request: placement.n_pieces(*sized(request)),
            lambda packs, n_queued: placement.share_a_trial([sized(pack) for pack in packs], n_queued),
        )

    def next_packs(
        self, n_pieces: Callable[[Pack], int], share_a_trial: Callable[[list[Pack], int], bool]
    ) -> list[Pack]:
        """Return the packs of the next trial.

        `share_a_trial` gets some packs and the number of requests that are queued. Only whole requests share a trial:
        pieces were cut to reach other devices, and a pack that was put back goes alone.
        """
        packs: list[Pack] = []
        n_queued = len(self._requests)
        while not self._packs and self._requests:
            request, new = self._requests[0]
            # Cut before the known models are dropped, so that a resumed run forms the same packs.
            pieces = [piece.among(new) for piece in request.cut(n_pieces(request))]
            if packs and not (len(pieces) == 1 and share_a_trial(packs + pieces, n_queued)):
                break
            self._requests.popleft()
            if len(pieces) == 1:
                packs += pieces
            else:
                self._packs.extend(piece for piece in pieces if piece.candidates)
        return packs or ([self._packs.popleft()] if self._packs else [])

    def put_back(self, pack: Pack) -> None:
        """Queue a pack in flight again, for a trial of its own."""
        self._packs.appendleft(pack)

    def complete_trial(self, packs: Sequence[Pack], results: Sequence[TrainedPack | FailedPack]) -> None:
        """Record a trial's results. A pack that ran out of memory beside others is tried alone before it is halved."""
        for pack, result in zip(packs, results, strict=True):
            if len(packs) > 1 and isinstance(result, FailedPack) and result.may_fit_in_halves:
                self.put_back(pack)
            else:
                self.complete(pack, result)

    def complete(self, pack: Pack, result: TrainedPack | FailedPack) -> None:
        if isinstance(result, FailedPack):
            with self._folder.ray_log.open("a", encoding="utf-8") as log:
                log.write(result.traceback)
            if result.may_fit_in_halves and len(pack.candidates) > 1:
                self._packs.extendleft(reversed(pack.cut(2)))
                return
            failed = Outcome("failed", result.reason)
            result = TrainedPack([Record(pack.table, pack.seed, each, failed) for each in pack.candidates], {})

        for warning in sorted(set(result.warnings) - self._warnings):
            logger.warning("%s", warning)
        self._warnings.update(result.warnings)

        # Weights come first, so that every model in the journal has them.
        for key, weights in result.weights.items():
            self._folder.save_weights(key, weights)
        self._folder.journal.append(result.records)

        self._outcomes |= {record.id: record.outcome for record in result.records}
        for walker in [walker for model in pack.ids for walker in self._waiting.pop(model)]:
            walker.n_missing -= 1
            if not walker.n_missing:
                self._advance([walker])

    def _advance(self, walkers: Sequence[_Walker]) -> None:
        """Advance each search until it needs a model or ends.

        They take one stage each in turn, so that a replay asks in the order of the run that it resumes.
        """
        while walkers:
            for walker in walkers:
                self._take_stage(walker)
            walkers = [walker for walker in walkers if not walker.n_missing and not walker.selection]

    def _take_stage(self, walker: _Walker) -> None:
        search = walker.search
        try:
            walker.asked = next(walker.walk) if walker.asked is None else walker.walk.send(self._scores(walker))
        except StopIteration as end:
            pick = end.value
            walker.selection = Selection(
                search.searcher, search.table, search.seeds, pick.candidates, pick.why, tuple(walker.tried)
            )
            return
        distinct = {candidate.key: candidate for candidate in walker.asked}
        walker.tried |= dict.fromkeys(distinct)
        shapes: dict[str, list[Candidate]] = defaultdict(list)
        for candidate in distinct.values():
            shapes[candidate.shape].append(candidate)
        for seed in search.seeds:
            for candidates in shapes.values():
                self._request(Pack(search.table, seed, tuple(candidates)), walker)

    def _request(self, request: Pack, walker: _Walker) -> None:
        missing = [model for model in request.ids if model not in self._outcomes]
        if new := {model for model in missing if model not in self._waiting}:
            self._requests.append((request, new))
        for model in missing:
            self._waiting[model].append(walker)
        walker.n_missing += len(missing)

    def _scores(self, walker: _Walker) -> ScoreTable:
        table, seeds = walker.search.table, walker.search.seeds
        return {
            candidate: [self._outcomes[ModelId(table, seed, candidate.key)].usable_scores for seed in seeds]
            for candidate in walker.asked or ()
        }

"""The Tune searcher: it hands the dispatcher's packs to trials, and their results back."""

import logging
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import ray
from ray.tune.search import Searcher

from raysearch.errors import RaysearchError
from raysearch.search.dispatch import Dispatcher
from raysearch.search.placement import Placement
from raysearch.search.work import FailedPack, Pack, Workload

logger = logging.getLogger(__name__)

# Trials that a pack is given while their processes or nodes die.
MAX_ATTEMPTS = 3


class Abort(BaseException):
    """Carries an error out of Tune, which would take an Exception for a trial's own and carry on."""


class RuleSearcher(Searcher):
    """Suggests the packs that the rules ask for. Suggesting nothing is the barrier between a rule's stages."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        workloads: Mapping[tuple[str, int], Workload],
        placement: Placement,
        mailbox: Any,
        on_pack: Callable[[], None],
    ) -> None:
        super().__init__()
        self._dispatcher, self._workloads, self._placement = dispatcher, workloads, placement
        self._mailbox, self._on_pack = mailbox, on_pack
        self._stored: dict[tuple[str, int], Any] = {}
        self._in_flight: dict[str, list[Pack]] = {}
        self._losses: Counter[tuple[Pack, bool]] = Counter()

    def suggest(self, trial_id: str) -> Any:
        if self._dispatcher.finished:
            return Searcher.FINISHED
        with _aborting():
            packs = self._dispatcher.next_trial(self._placement, self._workloads)
            if not packs:
                return None
            for split in {pack.split for pack in packs} - self._stored.keys():
                self._stored[split] = ray.put(self._workloads[split])
            task = pickle.dumps(packs), [self._stored[pack.split] for pack in packs]
            ray.get(self._mailbox.send.remote(trial_id, task))
        self._in_flight[trial_id] = packs
        return {"pack": trial_id}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        # Tune tells only its callbacks why a trial was lost, so one of them settles that case.
        if not error:
            self.settle(trial_id)

    def settle(self, trial_id: str, cause_of_loss: str = "") -> None:
        with _aborting():
            packs, delivery = self._in_flight.pop(trial_id), ray.get(self._mailbox.close.remote(trial_id))
            if delivery.answer is None:
                for pack in packs:
                    self._on_loss(pack, cause_of_loss, started=delivery.was_read)
            else:
                self._dispatcher.complete_trial(packs, pickle.loads(delivery.answer))
            self._on_pack()

    def _on_loss(self, pack: Pack, cause: str, *, started: bool) -> None:
        """Queue a lost trial's pack again, or give it up after `MAX_ATTEMPTS`.

        Each attempt is a new trial: Tune's own restart waits for ever if a process died between two trials.
        """
        self._losses[pack, started] += 1
        if self._losses[pack, started] < MAX_ATTEMPTS:
            if started:
                logger.info("A trial was lost (%s); its pack is trained again.", cause)
            self._dispatcher.put_back(pack)
        elif started:
            # The system ends a process that takes too much memory, so a smaller pack may live.
            failure = FailedPack(f"its trial was lost {MAX_ATTEMPTS} times ({cause})", may_fit_in_halves=True)
            self._dispatcher.complete(pack, failure)
        else:
            raise RaysearchError(
                f"a worker cannot start a trial ({cause}). Every node needs the same Python, raysearch and torch; "
                "once they match, the same command continues."
            )

    def __getstate__(self) -> dict[str, Any]:
        # Tune pickles its searcher for a restore that is never used, and the tables must not go along.
        return {}

    def save(self, checkpoint_path: str) -> None:
        """Save nothing: the journal holds all that a later run needs."""


@contextmanager
def _aborting() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Abort(error) from None

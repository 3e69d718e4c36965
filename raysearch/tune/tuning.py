"""Runs the searcher on Ray Tune until the dispatcher has nothing left."""

import gc
import logging
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial

from raysearch.environment import environment
from raysearch.errors import RaysearchError
from raysearch.ray_internals import callbacks_uncounted, tune_with_own_random
from raysearch.search.dispatch import Dispatcher
from raysearch.search.placement import Placement
from raysearch.search.work import Workload
from raysearch.tune.causes import cause_in
from raysearch.tune.mailbox import open_mailbox
from raysearch.tune.scaling import WorkerWatch
from raysearch.tune.searcher import Abort, RuleSearcher
from raysearch.tune.trial import PackTrial

logger = logging.getLogger(__name__)

SILENT_SECONDS = 120
_TUNE_SETTINGS = {
    # The journal replaces Tune's own logs, snapshots and restore.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    # Only the older reporter is silent at verbosity 0.
    "RAY_AIR_NEW_OUTPUT": "0",
}


def tune_until_finished(
    dispatcher: Dispatcher,
    workloads: Mapping[tuple[str, int], Workload],
    placement: Placement,
    on_pack: Callable[[], None],
) -> None:
    mailbox = open_mailbox()
    try:
        with _errors_only("ray.tune"), tune_with_own_random(), callbacks_uncounted():
            _fit(RuleSearcher(dispatcher, workloads, placement, mailbox, on_pack), placement, mailbox)
        return
    except (Abort, KeyboardInterrupt) as stop:
        error = _without_frames(stop.args[0]) if isinstance(stop, Abort) else KeyboardInterrupt()
    finally:
        ray.kill(mailbox)
    # Trials hold their CPUs and GPUs until Tune's controller is collected, and a notebook keeps its last traceback.
    gc.collect()
    raise error


def _without_frames(error: BaseException) -> BaseException:
    error.add_note("".join(traceback.format_exception(error)))
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)


def _fit(searcher: RuleSearcher, placement: Placement, mailbox: Any) -> None:
    trial = tune.with_parameters(PackTrial, mailbox=mailbox, gpu_share=placement.gpus)
    # One more than can run, so that a finishing trial always has a successor to hand its process to.
    n_trials = placement.slots + 1
    settings = _TUNE_SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(n_trials)}
    with environment(settings), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as storage:
        tune.Tuner(
            tune.with_resources(trial, {"cpu": 1, "gpu": placement.gpus}),
            tune_config=tune.TuneConfig(
                search_alg=searcher, num_samples=-1, max_concurrent_trials=n_trials, reuse_actors=True
            ),
            run_config=tune.RunConfig(
                storage_path=storage,
                verbose=0,
                progress_reporter=tune.CLIReporter(),  # a notebook's own would leave an empty table in the cell
                callbacks=[_Watch(searcher, "GPU" if placement.gpus else "CPU")],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()


class _Watch(tune.Callback):
    """Tells the searcher why a trial was lost, and the user when no trial finds a place."""

    def __init__(self, searcher: RuleSearcher, resource: str) -> None:
        self._searcher = searcher
        self._workers = WorkerWatch(resource)
        self._running: set[str] = set()
        self._warn_at = time.monotonic() + SILENT_SECONDS

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._running.add(trial.trial_id)

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._running.discard(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._running.discard(trial.trial_id)
        self._searcher.settle(trial.trial_id, cause_in(Path(trial.error_file).read_text("utf-8", errors="replace")))

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        try:
            self._workers.check()
        except RaysearchError as error:
            raise Abort(error) from None
        if self._running:
            self._warn_at = time.monotonic() + SILENT_SECONDS
        elif time.monotonic() >= self._warn_at:
            self._warn_at = float("inf")
            logger.warning(
                "No trial is running: the cluster's workers are busy, starting or gone (`ray status` says which). "
                "Stopping the run loses nothing."
            )


@contextmanager
def _errors_only(name: str) -> Iterator[None]:
    """Silence a logger's warnings. Tune's are about the logs and snapshots that are switched off here."""
    noisy = logging.getLogger(name)
    level = noisy.level
    noisy.setLevel(logging.ERROR)
    try:
        yield
    finally:
        noisy.setLevel(level)

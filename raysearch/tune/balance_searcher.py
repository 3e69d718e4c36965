"""The paper's selection rule as a searcher for users' own Tuners."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel
from ray.tune import Result, ResultGrid
from ray.tune.search import Searcher

from raysearch.errors import InputError, RaysearchError
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.outcomes import Scores
from raysearch.search.rules.balance import Balance
from raysearch.search.rules.rule import Pick
from raysearch.search.spaces import SpaceSource, load_space
from raysearch.tune.metrics import scores_in


class _Progress(BaseModel):
    """The searcher's saved state. The rule's stage follows from it."""

    keys: dict[str, str] = {}  # each suggested trial's candidate
    scores: dict[str, Scores | None] = {}  # by candidate key; None if the model is unusable
    scored_by: dict[str, str] = {}  # the trial that gave each candidate's scores


class BalanceSearcher(Searcher):
    """Search with the two-stage rule of Khoeini, Peng and Ester (2024), on the trials of `raysearch.tune.trainable`.

    It trains each single augmentation of the space, and then the one that leads uniformity paired with the one that
    leads alignment. A trial that fails, diverges or collapses ranks last. Give the Tuner `num_samples=-1`: the
    searcher ends the search itself. It needs no metric or mode.

    Parameters
    ----------
    space : str, path or dict, default "paper"
        A bundled search space's name, a YAML file or a dict, as `TabularEncoder` takes.

    Attributes
    ----------
    pick : dict
        The picked trial's config, once the search has finished.
    why : tuple of str
        The rule's reasons for it.

    Examples
    --------
    >>> from ray import tune
    >>> from raysearch import TabularEncoder
    >>> from raysearch.tune import BalanceSearcher, trainable
    >>> searcher = BalanceSearcher("paper")
    >>> settings = tune.TuneConfig(search_alg=searcher, num_samples=-1, reuse_actors=True)
    >>> results = tune.Tuner(trainable(df, max_steps=200), tune_config=settings).fit()
    >>> encoder = TabularEncoder.load(searcher.picked_result(results).checkpoint.path)
    """

    def __init__(self, space: SpaceSource = "paper") -> None:
        super().__init__()
        self._rule = Balance(load_space(space))
        self._continue_from(_Progress())

    @property
    def pick(self) -> dict[str, Any]:
        return _config_of(self._picked())

    @property
    def why(self) -> tuple[str, ...]:
        return self._conclusion().why

    def picked_result(self, results: ResultGrid) -> Result:
        """Return the picked trial's result, with its metrics and checkpoint, from what `Tuner.fit` returned."""
        trial_id = self._progress.scored_by[self._picked().key]
        for result in results:  # type: ignore[attr-defined]
            if (result.metrics or {}).get("trial_id") == trial_id:
                return result
        raise InputError(f"the pick is trial {trial_id}, which is not in these results. Pass those of its own Tuner.")

    def set_search_properties(self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any) -> bool:
        if fields := sorted(config.keys() - {"seed"}):
            raise InputError(f"param_space sets {', '.join(fields)}. Put that in BalanceSearcher's own space.")
        return False

    def suggest(self, trial_id: str) -> Any:
        if self._pick is not None:
            return Searcher.FINISHED
        missing = [each for key, each in self._stage.items() if key not in self._progress.scores]
        suggested = set(self._progress.keys.values())
        candidate = next((each for each in missing if each.key not in suggested), None)
        if candidate is None:
            if self._running:
                return None
            # Trials that were running at `save` may never report, so they are suggested again, one at a time.
            candidate = missing[0]
        self._progress.keys[trial_id] = candidate.key
        self._running.add(trial_id)
        return _config_of(candidate)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self._running.discard(trial_id)
        key, scores = self._progress.keys.get(trial_id), self._progress.scores
        # The first result stands, as a later stage may rest on it.
        if key is None or key in scores:
            return
        scores[key], self._progress.scored_by[key] = None if error else scores_in(result or {}), trial_id
        if self._stage.keys() <= scores.keys():
            self._replay()

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).write_text(self._progress.model_dump_json())

    def restore(self, checkpoint_path: str) -> None:
        self._continue_from(_Progress.model_validate_json(Path(checkpoint_path).read_bytes()))

    def _continue_from(self, progress: _Progress) -> None:
        self._progress = progress
        self._running: set[str] = set()
        self._replay()

    def _replay(self) -> None:
        """Run the rule on the known scores, up to its pick or the first stage that lacks some."""
        walk, scores = self._rule.walk(), self._progress.scores
        self._pick: Pick | None = None
        try:
            self._stage = {each.key: each for each in next(walk)}
            while self._stage.keys() <= scores.keys():
                asked = walk.send({each: [scores[key]] for key, each in self._stage.items()})
                self._stage = {each.key: each for each in asked}
        except StopIteration as end:
            self._pick = end.value

    def _conclusion(self) -> Pick:
        if self._pick is None:
            raise RaysearchError(
                f"the search has not finished: {len(self._progress.scores)} of up to {self._rule.n_candidates} "
                "trials have ended. Give the Tuner num_samples=-1. After Tuner.restore, call "
                "restore_from_dir(results.experiment_path) on the searcher."
            )
        return self._pick

    def _picked(self) -> Candidate:
        if not (candidates := self._conclusion().candidates):
            raise RaysearchError("no trial can be picked: every one failed, or its model diverged or collapsed.")
        return candidates[0]


def _config_of(candidate: Candidate) -> dict[str, Any]:
    return {"method": candidate.method} | candidate.model_dump(mode="json", exclude_defaults=True)

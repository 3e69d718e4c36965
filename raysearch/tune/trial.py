"""The trial of the packed search: it trains one pack, or on a GPU several small ones."""

import pickle
from typing import Any

import ray
from ray import tune

from raysearch.search import devices, work
from raysearch.tune.metrics import best_scores


class PackTrial(tune.Trainable):
    def setup(self, config: dict[str, Any], mailbox: Any = None, gpu_share: float = 0.0) -> None:
        self._mailbox, self._device = mailbox, devices.claim_device(gpu_share)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        trial_id = self.config["pack"]
        packs, stored = ray.get(self._mailbox.read.remote(trial_id))
        results = self._train(pickle.loads(packs), ray.get(stored))
        ray.get(self._mailbox.answer.remote(trial_id, pickle.dumps(results)))
        records = [record for each in results if isinstance(each, work.TrainedPack) for record in each.records]
        return best_scores(records) | {"models": len(records), "done": True}

    def _train(
        self, packs: list[work.Pack], workloads: list[work.Workload]
    ) -> list[work.TrainedPack | work.FailedPack]:
        return work.train_packs(packs, workloads, self._device)

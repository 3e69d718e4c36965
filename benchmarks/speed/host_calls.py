"""What the host does for each training step on a GPU, counted on a CPU that imitates CUDA graphs."""

from dataclasses import replace

import torch

from benchmarks.speed import samples
from benchmarks.speed.baselines import BATCH_SIZE
from benchmarks.speed.recording import Counting, imitated_graphs
from benchmarks.speed.setting import Setting
from raysearch.prediction.finetuning import Labelled, fine_tune
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.methods import METHODS
from raysearch.pretraining.random_streams import RandomStream
from raysearch.pretraining.trainer import train

STEPS_AN_EPOCH, N_MODELS = 30, 7


def host(setting: Setting) -> None:
    """Calls to torch and waits for the device in each step, eagerly and as a graph. Nothing is timed."""
    rows = DeviceMatrix.from_matrix(samples.matrix(setting.tiny), torch.device("cpu"))
    rows = replace(rows, train=rows.train[: STEPS_AN_EPOCH * BATCH_SIZE])
    per_epoch, narrow = len(rows.train) // BATCH_SIZE, {"width": 16, "learning_rate": 1e-5}
    packs = {
        "contrastive": setting.candidates("paper-defaults", 84, **narrow)[::12],
        "STab, gaussian": setting.candidates("stab", N_MODELS, **narrow),
        **{name: [METHODS[name].candidate_type.model_validate(narrow)] for name in ("vime", "subtab")},
    }

    def run(name: str, n_steps: int) -> None:
        pack = packs.get(name, packs["contrastive"])
        method = METHODS[pack[0].method](pack, rows, RandomStream(0))
        if name in packs:
            train(method, method.initial_weights(), method.schedule(n_steps), method.random_stream)
        else:
            parts = [Labelled(part, (part[:, 0] > 0).long()) for part in (rows.train, rows.validation)]
            fine_tune(
                pack[0], method.encoder.own(method.initial_weights()), *parts, n_classes=2, seed=0, max_steps=n_steps
            )

    print(f"For each step of the third epoch, which has {per_epoch}, with its share of validation:")
    print(f"  {'':16}{'eager calls':>12}{'waits':>8}{'graph calls':>14}{'waits':>8}")
    for name in (*packs, "fine-tuning"):
        cells = []
        for enabled in (False, True):
            totals = []
            for n_epochs in (2, 3):
                with imitated_graphs(enabled=enabled) as counts, Counting(counts):
                    run(name, n_epochs * per_epoch)
                totals.append(counts)
            cells += [(totals[1][kind] - totals[0][kind]) / per_epoch for kind in ("launches", "waits")]
        print(f"  {name:16}{cells[0]:12.1f}{cells[1]:8.3f}{cells[2]:14.1f}{cells[3]:8.3f}", flush=True)

"""Whether training in bfloat16 costs accuracy on real tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.speed.setting import Setting
from raysearch.pretraining.candidates import Candidate
from raysearch.search.devices import claim_device
from raysearch.search.work import Pack, train_pack
from raysearch.studies.labelled import load_tables
from raysearch.studies.protocol import judged_workload

TABLES = [
    "credit-g",
    "eucalyptus",
    "spambase",
    "optdigits",
    "mfeat-fourier",
    "mfeat-karhunen",
    "wall-robot-navigation",
    "first-order-theorem-proving",
]
MAX_ROWS = 3000
_METRICS = {"accuracy": "fine-tuned", "probe_accuracy": "frozen"}


def precision(setting: Setting) -> None:
    """Test accuracy after training in bfloat16 against float32, for both methods."""
    packs = {
        "contrastive": (setting.candidates("paper-defaults", 24)[1::8], 300),
        "stab": (setting.candidates("stab", 6)[5:], 500),
    }
    for name in setting.only or packs:
        pack, max_steps = packs[name]
        variants = {each: [model.replace(precision=each) for model in pack] for each in ("float32", "bfloat16")}
        _compare(variants, max_steps, setting)


def _compare(variants: Mapping[str, Sequence[Candidate]], max_steps: int, setting: Setting) -> None:
    """Both variants get the same splits, initial weights and batches. Each table has a seed of its own."""
    device, rows = claim_device(1.0 if setting.on_gpu else 0.0), []
    for seed, table in enumerate(load_tables(TABLES[: 2 if setting.tiny else None], setting.data_dir), setting.seed):
        workload = judged_workload(table, seed, max_rows=MAX_ROWS, max_steps=2 if setting.tiny else max_steps)
        for variant, pack in variants.items():
            with threadpool_limits(1):
                records = train_pack(Pack(table.name, seed, tuple(pack)), workload, device).records
            rows += [record.row() | {"variant": variant} for record in records]
    results = pd.DataFrame(rows).rename(columns=_METRICS)
    means = 100 * results.pivot_table(list(_METRICS.values()), "table", "variant")
    reference, shortcut = variants
    print(f"Test accuracy, %, of {', '.join(each.label for each in variants[shortcut])}; {max_steps} steps at most")
    print(pd.concat([means, means.mean().to_frame("mean").T]).to_string(float_format="{:.1f}".format))
    for metric in _METRICS.values():
        gaps = means[metric, shortcut] - means[metric, reference]
        margin = stats.t.ppf(0.975, len(gaps) - 1) * gaps.std() / np.sqrt(len(gaps))
        print(f"{metric}: {shortcut} minus {reference} is {gaps.mean():+.2f} +- {margin:.2f} (95%, over tables)")

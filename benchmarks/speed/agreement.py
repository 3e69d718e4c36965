"""Whether a trial on the device gives what one on a CPU gives in float32."""

import numpy as np
import torch

from benchmarks.speed import samples
from benchmarks.speed.setting import Setting
from benchmarks.speed.timing import against_target
from raysearch.pretraining.candidates import Candidate
from raysearch.pretraining.masks import MASKS
from raysearch.pretraining.methods import METHODS
from raysearch.search.work import Pack, Workload, train_pack
from raysearch.studies.labelled import labelled_table
from raysearch.studies.protocol import judged_workload

CPU = torch.device("cpu")
# Adam's first steps follow a gradient's sign alone, so rounding grows quickly. A GPU's float32 products are TF32.
N_STEPS, TOLERANCE = 4, 0.05


def agreement(setting: Setting) -> None:
    """Each method's losses, scores and fine-tuning loss on the device, against a CPU's in float32."""
    table = labelled_table("table", samples.table(600, 12, n_categories=5), "target")
    workload = judged_workload(table, 0, max_rows=None, max_steps=N_STEPS)
    narrow = {"width": min(setting.width, 64)}
    packs = {
        "contrastive": setting.candidates("paper-defaults", 28, **narrow)[::4],
        **{f"STab {mask}": setting.candidates("stab", 2, mask=mask, **narrow) for mask in MASKS},
        **{name: [METHODS[name].candidate_type.model_validate(narrow)] for name in ("vime", "subtab", "control")},
    }
    worst = 0.0
    for name, pack in packs.items():
        expected = _metrics(pack, "float32", workload, CPU)
        for precision in ("float32", "bfloat16"):
            found = _metrics(pack, precision, workload, setting.device)
            gap = (abs(found - expected) / np.maximum(abs(expected), 1)).max()
            print(f"  {name:18} {precision:9} largest difference {gap:.5f}", flush=True)
            worst = np.maximum(worst, gap)
    verdict = "agree" if worst <= TOLERANCE else "DISAGREE"
    against_target(f"Results on {setting.device}", f"{verdict}, within {worst:.4f}", f"within {TOLERANCE}")
    if not worst <= TOLERANCE:
        raise SystemExit(1)


def _metrics(pack: list[Candidate], precision: str, workload: Workload, device: torch.device) -> np.ndarray:
    candidates = tuple(each.replace(precision=precision) for each in pack)
    figures = []
    for record in train_pack(Pack("table", 0, candidates), workload, device).records:
        row = record.row()
        figures += [loss for _, loss in record.outcome.loss_curve]
        figures += [row[name] for name in ("uniformity", "shared_alignment", "effective_rank", "validation_loss")]
    return np.array(figures)

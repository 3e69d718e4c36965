"""The memory estimate against what torch allocates on a CPU."""

import numpy as np
import pytest
import torch
from torch.profiler import ProfilerActivity, profile

from raysearch.pretraining.memory import model_bytes, table_bytes
from raysearch.pretraining.methods.contrastive import ContrastiveCandidate
from raysearch.pretraining.methods.stab import StabCandidate
from raysearch.search.work import Pack, Workload, train_pack
from raysearch.studies.judges import AccuracyJudge
from raysearch.tables.matrix import Matrix


def contrastive(**fields):
    return ContrastiveCandidate(augmentations=("MR",), corruption_rate=(0.4,), **fields)


def stab(**fields):
    return StabCandidate(drop_rates=((0.1,), (0.2,)), **fields)


# A candidate, its validation rows and its inputs. Each case makes another term of the estimate the largest.
CASES = {
    "the paper's network": (contrastive(), 16, 30),
    "weights": (contrastive(width=512, depth=2, batch_size=8), 8, 8),
    "large batches": (contrastive(width=8, depth=1, batch_size=512), 80, 8),
    "many rows": (contrastive(width=8, depth=1), 800, 8),
    "many inputs": (contrastive(width=16, depth=1), 200, 500),
    "batch norm": (contrastive(width=32, depth=8, batch_norm=True), 32, 8),
    "gaussian masks": (stab(width=32, depth=8), 32, 8),
    "dropconnect": (stab(width=32, depth=4, mask="dropconnect"), 32, 8),
}


def judged_workload(n_validation, n_inputs):
    """In a study's proportions."""
    rng = np.random.default_rng(0)
    train, validation, test = (rng.normal(size=(n * n_validation, n_inputs)).astype(np.float32) for n in (7, 1, 2))
    labels = [np.arange(n) % 2 for n in (len(train) // 4, len(validation), len(test))]
    judge = AccuracyJudge(labels[0], labels[1], test, labels[2], n_classes=2, seed=0, max_steps=2)
    return Workload(Matrix(train, validation, np.arange(n_inputs), np.ones(n_inputs, bool)), 2, judge)


def peak_bytes(candidates, workload):
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        train_pack(Pack("table", 0, candidates), workload, torch.device("cpu"))
    changes = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    return np.cumsum([event.nbytes() for event in sorted(changes, key=lambda event: event.start_ns())]).max()


@pytest.mark.parametrize(("candidate", "n_validation", "n_inputs"), CASES.values(), ids=CASES)
def test_the_estimate_is_above_the_measured_peak_and_not_far(candidate, n_validation, n_inputs):
    workload = judged_workload(n_validation, n_inputs)
    matrix, estimate = workload.matrix, model_bytes(candidate, workload.matrix)
    two, four = (peak_bytes((candidate,) * n_models, workload) for n_models in (2, 4))
    # On a CPU the rows stay in NumPy's memory; a GPU would hold a copy.
    rows = matrix.train.nbytes + matrix.validation.nbytes + workload.judge.test_rows.nbytes
    assert four + rows <= table_bytes(matrix) + 4 * estimate
    # The fixed allowance would hide a wrong size for each model, which a pack of 96 multiplies.
    assert estimate / 25 < (four - two) / 2 <= estimate

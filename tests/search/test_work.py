"""A trial's work, on each device that this machine has."""

from dataclasses import replace

import pytest
import safetensors.torch
import torch

from raysearch.pretraining.masks import MASKS
from raysearch.search.work import Pack, train_pack
from raysearch.studies.labelled import labelled_table
from raysearch.studies.protocol import judged_workload
from tests.pretraining.test_packs import PACKS
from tests.samples import tumours

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))
VARIANTS = PACKS | {mask: [each.replace(mask=mask) for each in PACKS["stab"]] for mask in MASKS}


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_trial_returns_weights_or_a_judges_metrics(variant, precision, device):
    workload = judged_workload(labelled_table("t", tumours(), "target"), 0, max_rows=None, max_steps=3)
    pack = Pack("t", 0, tuple(each.replace(precision=precision) for each in VARIANTS[variant]))
    judged, plain = (train_pack(pack, each, torch.device(device)) for each in (workload, replace(workload, judge=None)))

    assert not judged.weights and all(record.judged["probe_accuracy"] > 0.7 for record in judged.records)
    assert all(record.device.endswith(f" ({precision})") for record in plain.records)
    assert list(plain.weights) == [each.key for each in pack.candidates]
    assert not any(record.judged for record in plain.records)
    for tensor in safetensors.torch.load(plain.weights[pack.candidates[0].key]).values():
        assert len(tensor) == 1 and tensor.dtype == torch.float32 and tensor.isfinite().all()

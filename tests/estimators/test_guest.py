"""The estimators under the torch modes, threads and streams of the program that calls them."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.base import clone

from raysearch import TabularClassifier
from raysearch.errors import InputError
from raysearch.estimators import compute
from raysearch.search.executor import InProcess
from raysearch.search.spaces import load_space
from raysearch.tables.columns import ColumnChoices
from raysearch.tune.running import Compute
from raysearch.workflows.select_plan import plan_select
from tests.predicting import small_forests
from tests.samples import tumours

TABLE = tumours(60)
LABELS = TABLE.pop("target")
# As Celery's, which has no descriptor.
STREAM = SimpleNamespace(write=len, flush=lambda: None, isatty=lambda: False)


@contextmanager
def doubles():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


MODES = {
    "autocast": partial(torch.autocast, "cpu"),
    "no_grad": torch.no_grad,
    "inference": torch.inference_mode,
    "meta device": partial(torch.device, "meta"),
    "float64": doubles,
}


def torch_state():
    return (
        (torch.is_autocast_enabled("cpu"), torch.is_grad_enabled(), torch.is_inference_mode_enabled()),
        (torch.get_default_device(), torch.get_default_dtype(), torch.backends.cuda.matmul.fp32_precision),
        torch.get_rng_state().numpy().tobytes(),
    )


def outputs(mode):
    with pytest.MonkeyPatch.context() as monkeypatch, mode():
        small_forests(monkeypatch)
        before = torch_state()
        model = TabularClassifier(max_steps=2).fit(TABLE, LABELS)
        result = model.encoder_.transform(TABLE), model.predict_proba(TABLE)
        assert torch_state() == before
    return result


@pytest.fixture(scope="module")
def plain():
    return outputs(nullcontext)


@pytest.mark.parametrize("mode", MODES)
def test_the_callers_torch_mode_changes_no_result_and_is_kept(mode, plain):
    for found, expected in zip(outputs(MODES[mode]), plain, strict=True):
        np.testing.assert_array_equal(found, expected)


def test_fits_in_threads_give_what_they_give_alone(encoder, monkeypatch):
    encoders = [clone(encoder).set_params(seed=seed, max_steps=20) for seed in range(3)]
    alone = [each.fit_transform(TABLE) for each in encoders]
    monkeypatch.setattr(sys, "stdout", STREAM)
    monkeypatch.setattr(sys, "stderr", STREAM)
    before = torch_state(), dict(os.environ)
    with ThreadPoolExecutor(3) as threads:
        np.testing.assert_array_equal(list(threads.map(lambda each: each.fit_transform(TABLE), encoders)), alone)
    assert (torch_state(), dict(os.environ)) == before


def where(space="paper", **options):
    plan = plan_select(TABLE, "table", ColumnChoices(), load_space(space).replace(training_steps=5000), **options)
    with compute.compute_for(plan, Compute()) as chosen:
        return type(chosen)


@pytest.fixture
def sixteen_cores(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)


def test_ray_is_started_only_for_a_long_search_that_threads_cannot_spread(sixteen_cores, monkeypatch):
    assert (where(), where(max_steps=50), where("default")) == (Compute, InProcess, InProcess)
    for n_gpus, expected in ((1, InProcess), (2, Compute)):
        monkeypatch.setattr("torch.cuda.device_count", lambda n=n_gpus: n)
        assert where() is expected


def test_ray_is_not_started_from_another_thread_or_without_descriptors(sixteen_cores, monkeypatch):
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(where).result() is InProcess
    monkeypatch.setattr(sys, "stderr", STREAM)
    assert where() is InProcess


def test_a_trial_lends_only_its_own_share_of_a_gpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert compute._within({"CPU": 2.5}, None) == InProcess(2, 0)
    assert compute._within({"GPU": 0.25}, None) == compute._within({"GPU": 0.25}, 1) == InProcess(1, 0.25)
    with pytest.raises(InputError, match="has no GPU"):
        compute._within({"CPU": 1}, 0.5)

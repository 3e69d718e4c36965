"""`fit` in a process that is connected to a real Ray, and inside its trials and tasks."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import ray
from ray import tune

from raysearch import TabularEncoder
from tests.estimators.test_guest import STREAM
from tests.faults.workers import wait_until
from tests.samples import tumours

TABLE = tumours(300).drop(columns="target")


@pytest.fixture(scope="module")
def in_process():
    assert not ray.is_initialized()
    return [TabularEncoder(max_steps=12, seed=seed).fit(TABLE) for seed in range(2)]


@pytest.fixture(scope="module")
def connected(in_process, request):
    request.getfixturevalue("ray_here")


def test_the_callers_ray_trains_the_same_bits_and_is_left_as_it_was(in_process, connected, monkeypatch):
    """From two threads at once, and with streams that have no descriptor."""
    users, job = ray.put("mine"), ray.get_runtime_context().get_job_id()
    monkeypatch.delattr("raysearch.workflows.plan.run_in_process")
    monkeypatch.setattr(sys, "stdout", STREAM)
    monkeypatch.setattr(sys, "stderr", STREAM)
    with ThreadPoolExecutor(2) as threads:
        on_tune = list(threads.map(lambda each: TabularEncoder(**each.get_params()).fit(TABLE), in_process))

    for found, expected in zip(on_tune, in_process, strict=True):
        assert found.pick_ == expected.pick_
        pd.testing.assert_frame_equal(scores(found), scores(expected), check_exact=True)
        np.testing.assert_array_equal(found.transform(TABLE), expected.transform(TABLE))
    assert (ray.get(users), ray.get_runtime_context().get_job_id()) == ("mine", job)
    assert wait_until(lambda: ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"])


def scores(encoder):
    return encoder.results_.drop(columns="seconds").sort_values("key", ignore_index=True)


def test_inside_a_trial_or_task_it_keeps_to_their_cpus(connected, tmp_path):
    def fit(config):
        from raysearch.search import executor

        place, nodes = executor.place, []
        executor.place = lambda *arguments: nodes.extend(arguments[2]) or place(*arguments)
        try:
            rows = len(TabularEncoder(max_steps=2).fit_transform(config["table"]))
        finally:
            executor.place = place
        return {"rows": rows, "cpus": nodes[0].cpus}

    config = {"table": np.random.default_rng(0).normal(size=(40, 3)).tolist()}
    n_cpus = int(ray.cluster_resources()["CPU"])
    assert ray.get(ray.remote(num_cpus=1)(fit).remote(config)) == {"rows": 40, "cpus": 1}
    run = tune.RunConfig(storage_path=str(tmp_path), verbose=0)
    (result,) = tune.Tuner(tune.with_resources(fit, {"cpu": n_cpus}), param_space=config, run_config=run).fit()
    assert (result.error, result.metrics["rows"], result.metrics["cpus"]) == (None, 40, n_cpus)

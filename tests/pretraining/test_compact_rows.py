"""Rows that hold a code for each one-hot block train as the same rows do with all their inputs."""

import numpy as np
import pytest
import torch

from benchmarks.speed.recording import imitated_graphs
from raysearch.pretraining import graphs
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.neighbours import nearest_rows
from raysearch.pretraining.packs import pretrain
from raysearch.tables.columns import ColumnChoices
from raysearch.tables.compact_rows import CompactRows
from raysearch.tables.matrix import Matrix
from raysearch.workflows.select_plan import plan_select
from tests.pretraining.test_acceleration import TRAINED
from tests.samples import tumours


@pytest.fixture(scope="module")
def plans():
    rng, frame = np.random.default_rng(0), tumours(160).iloc[:, [0, 8, 1, 9]]
    frame.insert(0, "ward", rng.choice([None, *"abcdefghijklmnopqrst"], len(frame)))
    frame = frame.assign(clinic=[f"c{number}" for number in rng.integers(20, size=len(frame))])
    dense = plan_select(frame, "t", ColumnChoices())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("raysearch.tables.inputs.COMPACT_VALUES", 0)
        return dense, plan_select(frame, "t", ColumnChoices()), frame


def on_cpu(plan):
    return DeviceMatrix.from_matrix(plan.matrix, torch.device("cpu"))


def test_the_inputs_and_their_fingerprint_are_the_same(plans):
    dense, compact, frame = plans
    assert compact.matrix.train.nbytes < dense.matrix.train.nbytes / 6
    assert compact.manifest.tables == dense.manifest.tables
    np.testing.assert_array_equal(compact.matrix.train[:], dense.matrix.train)
    np.testing.assert_array_equal(compact.table.sample, dense.table.sample)
    unseen = frame.assign(size="huge")
    np.testing.assert_array_equal(dense.preprocessor.compact(unseen)[:], dense.preprocessor.transform(unseen))


@pytest.mark.parametrize("name", TRAINED)
def test_replayed_training_gives_the_same_losses_and_scores(name, plans, monkeypatch):
    monkeypatch.setattr(graphs, "failures", {})
    expected = pretrain(TRAINED[name], on_cpu(plans[0]), 0, 11)[1]
    with imitated_graphs():
        found = pretrain(TRAINED[name], on_cpu(plans[1]), 0, 11)[1]
    assert graphs.failures == {}
    for ours, theirs in zip(found, expected, strict=True):
        assert np.array(ours.loss_curve) == pytest.approx(np.array(theirs.loss_curve), rel=1e-5)
        assert np.array(ours.validation_curve) == pytest.approx(np.array(theirs.validation_curve), rel=1e-5)
        assert ours.scores.as_dict() == pytest.approx(theirs.scores.as_dict(), rel=1e-4)


def test_the_nearest_rows_are_the_same(plans):
    assert torch.equal(nearest_rows(on_cpu(plans[0]).train, 3), nearest_rows(on_cpu(plans[1]).train, 3))


def test_validation_rows_that_are_all_alike_get_another():
    train, validation = (
        CompactRows(np.array(codes, np.float32)[:, None], np.array([0]), np.array([True]), 3)
        for codes in ([1, 2], [1, 1])
    )
    matrix = Matrix(train, validation, np.zeros(3, np.int64), np.zeros(3, bool)).scorable()
    assert matrix.validation[:].tolist() == [[0, 1, 0], [0, 1, 0], [0, 0, 1]]

"""Pausing to score or to save a pack, at any step, changes nothing."""

from contextlib import closing

import pytest
import torch

from benchmarks.speed.recording import imitated_graphs
from raysearch.errors import InputError
from raysearch.pretraining.packs import Pretraining, pretrain
from tests.pretraining.test_graphs import DEVICES, with_graphs
from tests.pretraining.test_packs import PACKS
from tests.samples import tumour_rows

# An epoch has three steps, so most pauses fall inside one.
PAUSE, STEPS = 4, 14
STOPPING = [each.replace(learning_rate=0.03) for each in PACKS["contrastive"]]
ALL_PACKS = PACKS | {"stopping": STOPPING}


def with_pauses(pack, rows):
    pretraining, results = Pretraining(pack, rows, 1, STEPS), []
    with closing(pretraining.trainer) as trainer:
        while not results or not trainer.finished:
            trainer.run(PAUSE)
            results.append(pretraining.result())
    return results


def assert_same(found, expected):
    assert found[1] == expected[1]
    torch.testing.assert_close(found[0], expected[0], rtol=0, atol=0)


@pytest.mark.parametrize("name", ALL_PACKS)
def test_scoring_between_steps_does_not_change_the_result(name):
    rows = tumour_rows()
    assert_same(with_pauses(ALL_PACKS[name], rows)[-1], pretrain(ALL_PACKS[name], rows, 1, STEPS))


def test_a_pause_scores_the_weights_of_that_step():
    pack, rows = [each.replace(training_steps=STEPS) for each in PACKS["contrastive"]], tumour_rows()
    (weights, outcomes), (expected, shorter) = with_pauses(pack, rows)[1], pretrain(pack, rows, 1, 2 * PAUSE)
    assert [(each.steps, each.scores) for each in outcomes] == [(2 * PAUSE, each.scores) for each in shorter]
    torch.testing.assert_close(weights, expected, rtol=0, atol=0)


def test_a_pause_captures_no_graph_again():
    pack, rows = PACKS["vime"], tumour_rows()
    with imitated_graphs() as unpaused:
        pretrain(pack, rows, 1, STEPS)
    with imitated_graphs() as paused:
        assert len(with_pauses(pack, rows)) == 4
    assert paused["captures"] == unpaused["captures"] == 3


@pytest.mark.parametrize("device", DEVICES)
def test_scoring_between_replays_does_not_change_the_result(device):
    pack, rows = PACKS["vime"], tumour_rows(device=device)
    with with_graphs(device):
        results = with_pauses(pack, rows)[-1], pretrain(pack, rows, 1, STEPS)
    paused, unpaused = ([each.scores.uniformity for each in outcomes] for _, outcomes in results)
    assert paused == pytest.approx(unpaused, rel=0 if device == "cpu" else 0.02)


@pytest.mark.parametrize("name", ["stopping", "stab"])
def test_a_restored_trainer_goes_on_as_if_never_stopped(name, tmp_path):
    pack, rows, file = ALL_PACKS[name], tumour_rows(torch.float64), tmp_path / "state"
    pretraining = Pretraining(pack, rows, 1, 40)
    while not pretraining.trainer.finished:
        pretraining.trainer.run(PAUSE)
        pretraining.trainer.save(file)
        pretraining = Pretraining(pack, rows, 1, 40)
        pretraining.trainer.restore(file)
    assert_same(pretraining.result(), pretrain(pack, rows, 1, 40))
    assert name == "stab" or len({each.steps for each in pretraining.result()[1]}) > 1
    with pytest.raises(InputError, match="another shape"):
        Pretraining([each.replace(width=16) for each in pack], rows, 1).trainer.restore(file)

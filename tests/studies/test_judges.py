from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from raysearch.prediction.finetuning import Labelled, fine_tune
from raysearch.pretraining.device_matrix import DeviceMatrix
from raysearch.pretraining.methods.control import ControlCandidate
from raysearch.pretraining.networks import repeat_for_pack
from raysearch.pretraining.packs import pretrain
from raysearch.pretraining.random_streams import RandomStream
from raysearch.studies.labelled import labelled_table
from raysearch.studies.protocol import judged_workload
from tests.pretraining.plain import assert_same_network, plain_network
from tests.pretraining.test_packs import PACKS
from tests.samples import tumour_rows, tumours


def test_packed_fine_tuning_equals_plain_torch():
    rows = tumour_rows(torch.float64)
    training = Labelled(rows.train, (rows.train[:, 1] > 0).long())
    validation = Labelled(rows.validation, (rows.validation[:, 1] > 0).long())
    candidates = PACKS["contrastive"]
    encoders, _ = pretrain(candidates, rows, seed=0, max_steps=3)
    task, tuned, histories = fine_tune(candidates[0], encoders, training, validation, n_classes=2, seed=0, max_steps=6)

    start = repeat_for_pack(task.classifier.initial_weights(RandomStream(0).of("fine-tuning")), 3, like=rows.train)
    for model, history in enumerate(histories):
        encoder = plain_network(encoders, "encoder", model, linear_output=False)
        network = torch.nn.Sequential(encoder, plain_network(start, "classifier", model, linear_output=True))
        optimiser = torch.optim.Adam(network.parameters(), lr=1e-3)
        assert history.kept_step == 6
        for _ in range(6):
            optimiser.zero_grad()
            F.cross_entropy(network(training.rows), training.labels).backward()
            optimiser.step()
        assert_same_network(plain_network(tuned, "encoder", model, linear_output=False), encoder)
        correct = (network(validation.rows).argmax(1) == validation.labels).double().mean().item()
        assert task.accuracy(tuned, validation)[model] == correct


def test_accuracy_is_measured_on_test_labels_that_nothing_learns_from():
    workload = judged_workload(labelled_table("t", tumours(500), "target"), 0, max_rows=None, max_steps=40)
    rows, control = DeviceMatrix.from_matrix(workload.matrix, torch.device("cpu")), ControlCandidate(width=32, depth=2)
    encoders, _ = pretrain([control], rows, seed=0)
    (figures,) = workload.judge(control, encoders, rows)
    (flipped,) = replace(workload.judge, test_labels=1 - workload.judge.test_labels)(control, encoders, rows)
    on_test = {"accuracy", "probe_accuracy", "raw_probe_accuracy", "default_accuracy", "extra_trees_accuracy"}
    assert min(figures[name] for name in on_test) > 0.85
    assert flipped == pytest.approx({name: 1 - value if name in on_test else value for name, value in figures.items()})

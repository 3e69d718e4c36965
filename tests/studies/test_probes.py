"""A pack's probes against scikit-learn's, on real tables."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from raysearch.studies.probes import fit_probes
from tests.pretraining.test_graphs import DEVICES


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("standardise", [False, True])
@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_each_probe_is_scikit_learns(load, standardise, device):
    cells, labels = load(return_X_y=True)
    cells, labels = StandardScaler().fit_transform(cells[:500]), 2 * labels[:500] + 1
    # Three models' features, with dead units and at different scales.
    mixings = np.random.default_rng(0).normal(size=(3, cells.shape[1], 48)) * np.array([0.02, 0.2, 1])[:, None, None]
    features = np.maximum(cells @ mixings, 0).astype(np.float32) * (np.arange(48) > 1)
    pack, classes = torch.tensor(features, device=device), torch.tensor(labels, device=device)

    probes = fit_probes(pack[:, :300], classes[:300], standardise=standardise)
    ours, accuracies = probes.logits(pack[:, 300:]).softmax(-1).cpu(), probes.accuracy(pack[:, 300:], classes[300:])
    for own, found, accuracy in zip(features.astype(np.float64), ours, accuracies, strict=True):
        own = StandardScaler(with_std=standardise).fit(own[:300]).transform(own)
        theirs, exact = (
            LogisticRegression(**limits).fit(own[:300], labels[:300])
            for limits in ({"max_iter": 200}, {"max_iter": 5_000, "tol": 1e-7})
        )
        optimum = exact.predict_proba(own[300:])
        gap, their_gap = (np.abs(each - optimum).mean() for each in (found.numpy(), theirs.predict_proba(own[300:])))
        assert gap < max(2 * their_gap, 3e-4)
        assert accuracy == pytest.approx(theirs.score(own[300:], labels[300:]), abs=0.0051)


def test_a_probe_that_saw_one_class_predicts_it():
    probes = fit_probes(torch.eye(3)[None], torch.tensor([4, 4, 4]), standardise=True)
    assert probes.accuracy(torch.eye(3)[None], torch.tensor([4, 4, 0])) == [2 / 3]


def test_features_that_are_not_finite_have_no_accuracy_and_harm_no_other_probe():
    features, labels = torch.stack([torch.eye(4), torch.eye(4) * torch.nan]), torch.tensor([0, 1, 2, 0])
    sound, broken = fit_probes(features, labels, standardise=True).accuracy(features, labels)
    assert sound == 1 and np.isnan(broken)

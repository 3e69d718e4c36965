"""The run's encoders, fine-tuned with a classifier on top, as one of the learners."""

from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import torch

from raysearch.prediction.finetuning import Labelled, fine_tune
from raysearch.prediction.learner import Predictions, Problem, Validated
from raysearch.prediction.views import FloatRows, Views
from raysearch.pretraining.method import encoder_of
from raysearch.pretraining.methods import candidate_from_json
from raysearch.pretraining.networks import Encoder, Mlp, Weights

_MIN_LABELS, _MAX_INPUTS = 20, 2_000
_MIN_STEPS, _MAX_STEPS, _LABELS_A_STEP = 100, 3_000, 10
_ROWS_A_STOPPING_ROW = 8


@dataclass(frozen=True)
class FineTuned:
    """The mean class probabilities of several networks."""

    candidates: list[dict[str, Any]]
    weights: list[dict[str, FloatRows]]
    n_classes: int
    view: str = "pretraining"

    @torch.no_grad()
    def __call__(self, views: Views) -> Predictions:
        rows = torch.from_numpy(views[self.view])
        logits = torch.cat([classifier(weights, encoder(weights, rows)) for encoder, classifier, weights in self._nets])
        return logits.double().softmax(-1).mean(0).numpy()

    @cached_property
    def _nets(self) -> list[tuple[Encoder, Mlp, Weights]]:
        nets = []
        for described, arrays in zip(self.candidates, self.weights, strict=True):
            candidate, weights = candidate_from_json(described), {k: torch.from_numpy(v) for k, v in arrays.items()}
            classifier = Mlp("classifier", (candidate.width, self.n_classes), linear_output=True)
            # A fitted MLP takes its sizes from its weights.
            nets.append((encoder_of(candidate, 1), classifier, weights))
        return nets


def can_fine_tune(problem: Problem) -> bool:
    """Return whether fine-tuning is worth trying on this problem.

    The papers fine-tune for classes only. A transformer or a very wide table would take minutes on a CPU.
    """
    return (
        problem.n_classes > 0
        and problem.n_rows >= _MIN_LABELS
        and problem.views["inputs"].shape[1] <= _MAX_INPUTS
        and all(
            model.candidate.encoder == "mlp" and not model.candidate.has_own_network
            for model in problem.views.representation.encoder.models
        )
    )


def fine_tuned(problem: Problem) -> Validated:
    """Cross-validate fine-tuned encoders, and keep all of them. Each fold tunes the next of the pick's encoders."""
    rows, labels = torch.from_numpy(problem.views["pretraining"]), torch.from_numpy(problem.labels)
    candidates, by_fold = [], []
    tuned: list[dict[str, FloatRows]] = []
    for (known, scored), model in zip(problem.folds, cycle(problem.views.representation.encoder.models)):
        candidate = model.candidate.model_copy(update={"precision": "float32"})
        # Stopping on the scored rows would flatter this learner, and win it weight even on random labels.
        learnt, stopping = np.split(known, [-min(len(known) // _ROWS_A_STOPPING_ROW, len(scored))])
        objective, weights, _ = fine_tune(
            candidate,
            model.weights,
            Labelled(rows[learnt], labels[learnt]),
            Labelled(rows[stopping], labels[stopping]),
            n_classes=problem.n_classes,
            seed=problem.seed + len(tuned),
            max_steps=int(np.clip(problem.n_rows // _LABELS_A_STEP, _MIN_STEPS, _MAX_STEPS)),
        )
        with torch.no_grad():
            by_fold.append(objective.logits(weights, rows[scored])[0].double().softmax(-1).numpy())
        candidates.append(candidate.to_json())
        tuned.append({name: tensor.detach().numpy() for name, tensor in weights.items()})
    return Validated(problem.joined(by_fold), lambda: FineTuned(candidates, tuned, problem.n_classes))

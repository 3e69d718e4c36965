"""Adam for a pack."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from raysearch.pretraining.networks import Weights, is_trainable, take_models


class PackAdam:
    """torch's fused Adam for a pack, from which models can be removed.

    Adam is elementwise, so models stay independent.
    """

    def __init__(self, weights: Weights, learning_rate: float) -> None:
        self.weights, self._learning_rate = weights, learning_rate
        self._means = {name: torch.zeros_like(tensor) for name, tensor in weights.items() if is_trainable(name)}
        self._squares = {name: torch.zeros_like(tensor) for name, tensor in self._means.items()}
        self._steps = [torch.zeros((), dtype=torch.float32, device=tensor.device) for tensor in self._means.values()]
        self._track_gradients()

    @property
    def state(self) -> list[list[Tensor]]:
        """Return every tensor that a step writes, in groups."""
        return [*(list(group.values()) for group in (self.weights, self._means, self._squares)), self._steps]

    def keep_models(self, positions: list[int]) -> None:
        self.weights, self._means, self._squares = (
            take_models(state, positions) for state in (self.weights, self._means, self._squares)
        )
        self._track_gradients()

    def step(self, loss: Tensor) -> None:
        # The fused kernel walks raw memory, so gradients must be laid out as their weights are.
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self._trainable)]
        with torch.no_grad():
            adam(
                self._trainable,
                gradients,
                exp_avgs=list(self._means.values()),
                exp_avg_sqs=list(self._squares.values()),
                max_exp_avg_sqs=[],
                state_steps=self._steps,
                fused=True,
                capturable=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._learning_rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )

    def _track_gradients(self) -> None:
        self._trainable = [self.weights[name].requires_grad_() for name in self._means]

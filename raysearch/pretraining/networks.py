"""Multi-layer perceptrons whose weights carry a leading model axis."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from raysearch.pretraining.products import product
from raysearch.pretraining.random_streams import RandomStream

Weights = dict[str, Tensor]
# (layer number, x (models, rows, in), weight (models, in, out), bias (models, 1, out)) -> (models, rows, out)
LinearLayer = Callable[[int, Tensor, Tensor, Tensor], Tensor]


class Encoder(Protocol):
    """The interface of the network that is kept after pretraining. It holds no weights of its own."""

    def initial_weights(self, random_stream: RandomStream) -> Weights:
        """Return the initial weights of a pack of one model."""

    def own(self, weights: Weights) -> Weights:
        """Return the encoder's weights, without those of any head."""

    def __call__(self, weights: Weights, x: Tensor, *, training: bool = False) -> Tensor:
        """Map (models, rows, inputs), or (rows, inputs) shared by all models, to (models, rows, width)."""


def is_trainable(name: str) -> bool:
    return not name.endswith(("running_mean", "running_var"))


def repeat_for_pack(weights: Weights, n_models: int, like: Tensor) -> Weights:
    """Give each of `n_models` its own copy of one model's weights, with the device and type of `like`."""
    return {name: torch.cat([tensor.to(like)] * n_models) for name, tensor in weights.items()}


def take_models(weights: Weights, positions: list[int]) -> Weights:
    return {name: tensor.detach()[positions] for name, tensor in weights.items()}


@dataclass(frozen=True)
class Mlp:
    """Layers of linear, batch norm if asked for, and ReLU. It holds no weights of its own."""

    name: str
    sizes: tuple[int, ...]
    batch_norm: bool = False
    linear_output: bool = False

    def initial_weights(self, random_stream: RandomStream) -> Weights:
        """Return the initial weights of one model, distributed as in `torch.nn.Linear` and `torch.nn.BatchNorm1d`."""
        weights = {}
        for layer, (n_in, n_out) in enumerate(pairwise(self.sizes)):
            prefix, bound = f"{self.name}.{layer}", n_in**-0.5
            rng = random_stream.of("initial weights", prefix).on_host()
            for part, n_rows in (("weight", n_in), ("bias", 1)):
                weights[f"{prefix}.{part}"] = torch.from_numpy(rng.uniform(-bound, bound, (1, n_rows, n_out))).float()
            if self.batch_norm and self._is_activated(layer):
                for part, start in (("running_mean", 0.0), ("running_var", 1.0), ("scale", 1.0), ("shift", 0.0)):
                    weights[f"{prefix}.{part}"] = torch.full((1, n_out), start, dtype=torch.float32)
        return weights

    def own(self, weights: Weights) -> Weights:
        return {name: tensor for name, tensor in weights.items() if name.startswith(f"{self.name}.")}

    def __call__(
        self, weights: Weights, x: Tensor, *, training: bool = False, linear: LinearLayer | None = None
    ) -> Tensor:
        """Map (models, rows, in), or (rows, in) shared by all models, to (models, rows, out)."""
        x = x.expand(len(weights[f"{self.name}.0.weight"]), -1, -1)
        for layer in range(len(self.sizes) - 1):
            prefix, activated = f"{self.name}.{layer}", self._is_activated(layer)
            operands = x, weights[f"{prefix}.weight"], weights[f"{prefix}.bias"]
            if not (linear or self.batch_norm):
                x = product(*operands, relu=activated)
                continue
            x = linear(layer, *operands) if linear else product(*operands)
            if activated:
                x = (_batch_norm(x, weights, prefix, training) if self.batch_norm else x).relu()
        return x

    def _is_activated(self, layer: int) -> bool:
        return not (self.linear_output and layer == len(self.sizes) - 2)


def _batch_norm(x: Tensor, weights: Weights, prefix: str, training: bool) -> Tensor:
    """Apply batch norm to every model of a pack.

    Units are normalised one by one, so a pack is one wide layer of models x units.
    """
    n_models, n_rows, width = x.shape
    mean, var, scale, shift = (
        weights[f"{prefix}.{part}"].view(-1) for part in ("running_mean", "running_var", "scale", "shift")
    )
    wide = F.batch_norm(x.transpose(0, 1).reshape(n_rows, -1), mean, var, scale, shift, training)
    return wide.view(n_rows, n_models, width).transpose(0, 1)

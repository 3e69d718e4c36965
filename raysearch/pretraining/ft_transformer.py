"""FT-Transformer (Gorishniy, Rubachev, Khrulkov and Babenko, 2021) as an encoder, around its authors' backbone."""

import math
from functools import cached_property
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

from raysearch.pretraining.networks import Weights
from raysearch.pretraining.random_streams import RandomStream

# The authors' default width for each number of blocks, and their default number.
WIDTHS, DEPTH, N_HEADS = {1: 96, 2: 128, 3: 192, 4: 256, 5: 320, 6: 384}, 3, 8
# Attention is quadratic in the columns. Rows that need more than this are taken in chunks.
CHUNK_FLOATS = 2**28
_BACKBONE = "encoder.backbone."


class FtTransformer:
    """An FT-Transformer encoder with one token for each source column. The models of a pack run one after another.

    A token is its column's bias plus the sum of its inputs times their vectors. On a number or a one-hot code that
    is the authors' embedding; unlike theirs, it is also defined on a code that was mixed or dropped.
    """

    def __init__(self, width: int, depth: int, source: Tensor, random_stream: RandomStream) -> None:
        self.width, self.depth, self._source = width, depth, source
        self._random_stream, self._steps = random_stream.of("dropout"), count()

    def initial_weights(self, random_stream: RandomStream) -> Weights:
        rng, bound = random_stream.of("initial weights", "encoder").on_host(), self.width**-0.5
        sizes = {"inputs": len(self._source), "columns": int(self._source.max()) + 1, "cls": 1}
        weights = {
            f"encoder.{name}": torch.from_numpy(rng.uniform(-bound, bound, (1, size, self.width))).float()
            for name, size in sizes.items()
        }
        with _DrawingFrom(torch.Generator().manual_seed(int(rng.integers(2**63)))):
            backbone = self._new_backbone()
        return weights | {_BACKBONE + name: each[None] for name, each in backbone.state_dict().items()}

    def own(self, weights: Weights) -> Weights:
        return {name: tensor for name, tensor in weights.items() if name.startswith("encoder.")}

    def __call__(self, weights: Weights, x: Tensor, *, training: bool = False) -> Tensor:
        """Encode rows with each model. Each training call counts as the next step, whose dropout all models share."""
        n_models, n_columns, _ = weights["encoder.columns"].shape
        step = self._random_stream.of(next(self._steps)) if training else None
        # A power of two, so that the chunks of a padded block are of one size and round alike.
        size = 2 ** max(0, math.floor(math.log2(CHUNK_FLOATS / self.floats_a_row(n_columns))))
        outputs = []
        for model, rows in enumerate(x.expand(n_models, -1, -1)):
            own, parts = {name: tensor[model] for name, tensor in self.own(weights).items()}, []
            for number, chunk in enumerate(rows.split(size)):
                arguments = own, chunk, step.of(number) if step else None
                if training and len(rows) > size:
                    parts.append(checkpoint(self._encode, *arguments, use_reentrant=False, preserve_rng_state=False))
                else:
                    parts.append(self._encode(*arguments))
            outputs.append(torch.cat(parts))
        return torch.stack(outputs)

    def floats_a_row(self, n_columns: int) -> int:
        """Return an upper estimate of the floats that the backward pass keeps for one row."""
        n_tokens = n_columns + 1
        return 2 * len(self._source) * self.width + self.depth * n_tokens * (20 * self.width + 4 * N_HEADS * n_tokens)

    def _encode(self, own: Weights, x: Tensor, dropout: RandomStream | None) -> Tensor:
        biases = own["encoder.columns"].expand(len(x), -1, -1)
        tokens = biases.index_add(1, self._source.to(x.device), x[..., None] * own["encoder.inputs"])
        tokens = torch.cat([own["encoder.cls"].expand(len(x), -1, -1), tokens], dim=1)
        generator = dropout.generator(x.device) if dropout else None
        for module in self._backbone.modules():
            if isinstance(module, _Dropout):
                module.generator = generator
        parameters = {name.removeprefix(_BACKBONE): each for name, each in own.items() if name.startswith(_BACKBONE)}
        return functional_call(self._backbone, parameters, (tokens,))

    @cached_property
    def _backbone(self) -> nn.Module:
        """Build the transformer's modules on the meta device, so that they hold no weights of their own."""
        with torch.device("meta"):
            backbone = self._new_backbone()
        for parent in list(backbone.modules()):
            for name, child in list(parent.named_children()):
                if isinstance(child, nn.Dropout):
                    setattr(parent, name, _Dropout(child.p))
        return backbone

    def _new_backbone(self) -> nn.Module:
        import rtdl_revisiting_models as rtdl

        defaults = rtdl.FTTransformer.get_default_kwargs(self.depth)
        del defaults["_is_default"]
        return rtdl.FTTransformerBackbone(**defaults | {"d_block": self.width, "d_out": self.width})


class _DrawingFrom(TorchFunctionMode):
    """A torch mode that gives the authors' modules our generator and float32 instead of the process's defaults."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self._given = {"generator": generator, "dtype": torch.float32}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **{name: self._given.get(name, value) for name, value in (kwargs or {}).items()})


class _Dropout(nn.Module):
    """`nn.Dropout` with a generator of its own. Without one it drops nothing."""

    generator: torch.Generator | None = None

    def __init__(self, rate: float) -> None:
        super().__init__()
        self._kept = 1 - rate

    def forward(self, x: Tensor) -> Tensor:
        if self.generator is None or self._kept == 1:
            return x
        return x * torch.empty_like(x).bernoulli_(self._kept, generator=self.generator).div_(self._kept)

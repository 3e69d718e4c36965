"""The forms in which the learners see a row: as read, as ranks, embedded, or smoothed over its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy import sparse

from raysearch.encoder.rank_scaling import RankScaler
from raysearch.encoder.saved import SavedEncoder, SavedModel

FloatRows = NDArray[np.float32]

MAX_GRAPH_ROWS = 4_000
_NEIGHBOURS, _DIFFUSION_STEPS = 10, 12
_Z_LIMIT = 4.0
# Two categories are then half as far apart as a numeric column's extremes.
_ONE_HOT_RANK = 0.25
_ROWS_AT_ONCE = 4_096


@dataclass(frozen=True)
class NeighbourGraph:
    """Embedded rows, and where a random walk over their nearest neighbours takes each of them on average."""

    nodes: FloatRows  # (nodes, width), of unit length
    diffused: FloatRows  # (nodes, width)

    @classmethod
    def fit(cls, embedding: FloatRows) -> Self:
        nodes = _unit(np.unique(embedding, axis=0))
        edges = _nearest(nodes, nodes)
        edges = edges + edges.T
        step, diffused = sparse.diags_array(1 / edges.sum(axis=1)) @ edges, nodes
        for _ in range(_DIFFUSION_STEPS):
            diffused = step @ diffused
        return cls(nodes, diffused)

    def __call__(self, embedding: FloatRows) -> FloatRows:
        """Give each row the mean direction of its nearest nodes after the walk."""
        return _unit(_nearest(_unit(embedding), self.nodes) @ self.diffused)


@dataclass(frozen=True)
class Representation:
    """Everything that turns preprocessed rows into views. None of it depends on a label."""

    encoder: SavedEncoder
    rank_scaler: RankScaler
    graph: NeighbourGraph | None  # None once no learner needs it
    others: dict[str, SavedModel]  # further encoders of the run, by method

    @classmethod
    def fit(cls, encoder: SavedEncoder, sample: FloatRows, others: Sequence[SavedModel] = ()) -> Self:
        """Fit the rank scaling and the neighbour graph.

        `sample` holds preprocessed rows in random order, labelled or not.
        """
        rank_scaler = encoder.input_scaler
        if rank_scaler is None:
            rank_scaler = RankScaler.fit(torch.from_numpy(sample), torch.tensor(encoder.preprocessor.numeric))
        graph = NeighbourGraph.fit(encoder.embed(sample[:MAX_GRAPH_ROWS]))
        return cls(encoder, rank_scaler, graph, {model.candidate.method: model for model in others})


class Views(dict[str, FloatRows]):
    """A dict of some rows' views, each (rows, columns) and computed when it is first asked for.

    `inputs` are z-scores and one-hot codes, and `clipped` the same within 4 deviations. `ranks` lie between 0 and 1,
    and `scaled` is halfway between those and z-scores. `pretraining` is what the run's encoders read. The others are
    `embedding`, `diffused`, and the names of `Representation.others`.
    """

    def __init__(self, representation: Representation, inputs: FloatRows) -> None:
        super().__init__(inputs=inputs)
        self.representation = representation

    @torch.no_grad()
    def __missing__(self, name: str) -> FloatRows:
        representation, inputs = self.representation, self["inputs"]
        encoder = representation.encoder
        match name:
            case "clipped":
                view = inputs.clip(-_Z_LIMIT, _Z_LIMIT)
            case "ranks":
                view = inputs * np.float32(_ONE_HOT_RANK)
                view[:, encoder.preprocessor.numeric] = representation.rank_scaler.ecdf(torch.from_numpy(inputs))
            case "scaled":
                view = representation.rank_scaler.scale(torch.from_numpy(inputs)).numpy()
            case "pretraining":
                view = self["scaled"] if encoder.input_scaler else inputs
            case "embedding":
                view = encoder.embed(inputs)
            case "diffused" if representation.graph:
                view = representation.graph(self["embedding"])
            case _:
                view = SavedEncoder(encoder.preprocessor, (representation.others[name],)).embed(self["pretraining"])
        self[name] = view
        return view


def _unit(rows: FloatRows) -> FloatRows:
    return F.normalize(torch.from_numpy(rows), dim=1).numpy()


def _nearest(rows: FloatRows, nodes: FloatRows) -> sparse.csr_array:
    """Return (rows, nodes) with a 1 at each row's nearest nodes by cosine."""
    k = min(_NEIGHBOURS, len(nodes))
    blocks = torch.from_numpy(rows).split(_ROWS_AT_ONCE)
    columns = torch.cat([(block @ torch.from_numpy(nodes).T).topk(k).indices for block in blocks]).numpy().ravel()
    starts = np.arange(0, len(columns) + 1, k)
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(rows), len(nodes)))

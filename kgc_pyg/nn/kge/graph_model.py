"""Models that pass messages: an encoder over the training graph, and then a decoder."""

from collections.abc import Mapping
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding

from kgc_pyg.data.known import check_size
from kgc_pyg.errors import InputError
from kgc_pyg.nn.complex_vectors import n3_penalty
from kgc_pyg.nn.dropout import dropout
from kgc_pyg.nn.entity_graph import EntityGraph
from kgc_pyg.nn.fusing import Rows
from kgc_pyg.nn.kge.decoder_model import DecoderModel, DecoderScorer
from kgc_pyg.nn.protocol import StepSize
from kgc_pyg.nn.scoring import Scorer, Step
from kgc_pyg.nn.settings import Dropout, NonNegative, Setting
from kgc_pyg.nn.training_graph import TrainingGraph


def take(table: Tensor, rows: Tensor | None) -> Tensor:
    """Some rows of a table or, with `None`, the table itself."""
    return table if rows is None else F.embedding(rows, table)


class GraphEncoder(torch.nn.Module):
    """The part of a `GraphModel` that passes messages. Its layers go in `convs`, one a hop."""

    def __init__(self) -> None:
        super().__init__()
        self.convs: Any = torch.nn.ModuleList()

    def reset_parameters(self) -> None:
        for conv in self.convs:
            conv.reset_parameters()

    def forward(
        self, z: Tensor, h: Tensor, graph: EntityGraph, kept: Tensor | None, rows: Tensor | None
    ) -> Tensor:
        """Encodes the entities.

        Args:
            z: One row for each node of `graph`.
            h: `[2R, d_r]`, the embeddings of the relations and their inverses.
            graph: The whole graph, or the part that a training step needs.
            kept: 1 for each of its supports that passes messages, and 0 for the others. With
                `None`, all do.
            rows: The positions of the nodes to return, or `None` for all. The last layer need
                not transform the others: see `take`.
        """
        raise NotImplementedError

    def relations(self, h: Tensor, graph: TrainingGraph) -> Tensor:
        """Encodes the relations. By default they stay as they are."""
        return h


class GraphModel(DecoderModel):
    """A `DecoderModel` whose entities and relations first pass through a `GraphEncoder`.

    The graph moves with the model between devices, but is no part of its `state_dict`.

    Args:
        edge_index: The heads and tails of the training triples alone.
        edge_type: Their relations.
        x: Optional `[num_nodes, f]` features. A linear map of them is added to the embeddings.
        encoder: The encoder.
        feature_lr_factor: Multiplies the rate of the features' map once more. It is divided by the
            root of their number, as far as 1, since each of them moves the embedding.
        entity_dropout: The dropout on encoded entities.
        hide_batch: Whether a training step's own triples are kept out of message passing, as a
            test triple is.
        fanout: Above 0, a training step passes messages over sampled neighbourhoods, with at most
            this many neighbours for each entity, and not over the whole graph.
        **kwargs: The arguments of `DecoderModel`.
    """

    takes_features = True
    compiles = False
    edge_index: Tensor
    edge_type: Tensor
    x: Tensor | None

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        edge_index: Tensor,
        edge_type: Tensor,
        x: Tensor | None = None,
        *,
        encoder: GraphEncoder,
        feature_lr_factor: NonNegative = 1.0,
        entity_dropout: Dropout = 0.3,
        hide_batch: bool = True,
        fanout: Annotated[int, Setting(least=0)] = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, **kwargs)
        check_size(num_nodes, num_relations)
        self.entity_dropout, self.hide_batch, self.fanout = entity_dropout, hide_batch, fanout
        self.encoder: Any = encoder
        self.feature_lr_factor = feature_lr_factor
        self.lin_x = None if x is None else torch.nn.Linear(x.size(1), hidden_channels, bias=False)
        self.register_buffer("edge_index", edge_index.clone(), persistent=False)
        self.register_buffer("edge_type", edge_type.clone(), persistent=False)
        self.register_buffer("x", x, persistent=False)
        self._graph: TrainingGraph | None = None

    @classmethod
    def build(
        cls,
        num_nodes: int,
        num_relations: int,
        reciprocal: bool,
        tensors: Mapping[str, Tensor],
        arguments: Mapping[str, Any],
    ) -> GraphModel:
        graph = {name: tensors.get(name) for name in ("edge_index", "edge_type", "x")}
        return cls(num_nodes, num_relations, **{**arguments, **graph})

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.encoder.reset_parameters()
        if self.lin_x is not None:  # so that features of any scale do no harm at first
            torch.nn.init.zeros_(self.lin_x.weight)

    def rate_factors(self) -> dict[str, float]:
        if self.x is None:
            return {}
        return {"lin_x.weight": max(self.feature_lr_factor / self.x.size(1) ** 0.5, 1.0)}

    def graph_tensors(self) -> dict[str, Tensor]:
        edges = {"edge_index": self.edge_index, "edge_type": self.edge_type}
        return edges if self.x is None else {**edges, "x": self.x}

    def use_graph(self, tensors: Mapping[str, Tensor]) -> None:
        if self.x is not None and (width := tensors.get("x", self.x).size(1)) != self.x.size(1):
            raise InputError(
                f"The model takes {self.x.size(1)} features, but the graph has {width}."
            )
        for name, held in self.graph_tensors().items():
            setattr(self, name, tensors.get(name, held).to(held))
        self._graph = None

    @property
    def graph(self) -> TrainingGraph:
        if self._graph is None or self._graph.edge_index is not self.edge_index:
            sizes = self.num_nodes, self.num_relations
            self._graph = TrainingGraph(self.edge_index, self.edge_type, *sizes)
        return self._graph

    def __getstate__(self) -> dict[str, object]:
        return {**super().__getstate__(), "_graph": None}  # an `EdgeIndex` cannot be deep-copied

    def reached(self, step: StepSize) -> int:
        """The most entities that a step encodes."""
        if not self.fanout or step.all_entities:
            return self.num_nodes
        return min(step.entities * (1 + self.fanout) ** len(self.encoder.convs), self.num_nodes)

    def extra_memory(self, step: StepSize) -> dict[str, int]:
        hops, width, reached = len(self.encoder.convs), self.hidden_channels, self.reached(step)
        return {
            "hidden_channels": 200 * step.triples + 12 * width * self.num_nodes,
            "num_layers, or fanout (from 1 up)": 24 * width * reached * hops,
        }

    def _all_rows(self, table: Embedding) -> Tensor:
        if not self.sparse:
            return table.weight
        return table(torch.arange(table.num_embeddings, device=table.weight.device))

    def embed(self, nodes: Tensor | None = None) -> Tensor:
        """The encoder's input."""
        z = self._all_rows(self.node_emb) if nodes is None else self.node_emb(nodes)
        if self.x is None or self.lin_x is None:
            return z
        x = F.normalize(self.x if nodes is None else self.x[nodes], dim=1)
        return z + self.lin_x(x)

    def encode(
        self, graph: EntityGraph, kept: Tensor | None = None, rows: Tensor | None = None
    ) -> Tensor:
        """The nodes of `graph`, or those at `rows`, after messages over the `kept` supports."""
        z, h = self.embed(graph.nodes), self._all_rows(self.rel_emb)
        if rows is not None and len(rows) < len(z):
            return self.encoder(z, h, graph, kept, rows)
        return take(self.encoder(z, h, graph, kept, None), rows)

    def relations(self) -> Tensor:
        """`[2R, d_r]`: the encoded relations, and then their inverses."""
        return self.encoder.relations(self._all_rows(self.rel_emb), self.graph)

    def scorer(self, step: Step | None = None) -> Scorer:
        return GraphScorer(self, step)


class GraphScorer(DecoderScorer):
    """Passes messages once, when it is made."""

    def __init__(self, model: GraphModel, step: Step | None = None) -> None:
        super().__init__(model, step)
        self.nodes = None if step is None or step.nodes is None else step.nodes.sort().values
        graph = model.graph.entities
        if self.nodes is not None and model.fanout:
            graph = graph.around(self.nodes, len(model.encoder.convs), model.fanout)
        kept = graph.without(step.queries) if step is not None and model.hide_batch else None
        # One small table, so that each look-up's gradient is small.
        rows = None if self.nodes is None else graph.positions(self.nodes)
        self.encoded = model.encode(graph, kept, rows)
        self.h = model.relations()

    def relations(self, index: Tensor) -> Tensor:
        return self.h.index_select(0, index)

    def candidates(self, index: Tensor) -> Tensor:
        rows = index if self.nodes is None else torch.searchsorted(self.nodes, index.contiguous())
        return dropout(take(self.encoded, rows), self.model.entity_dropout, self.model.training)

    def n3(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        return n3_penalty(anchor, Rows(self.h, relation), answer, parts=1)

"""What ReadE and SACN share: a training graph, an entity encoder and a Conv-TransE decoder."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding

from kgc_pyg.data.known import both_sides, check_size
from kgc_pyg.nn.conv_transe import ConvTransE
from kgc_pyg.nn.dropout import dropout
from kgc_pyg.nn.entity_graph import EntityGraph
from kgc_pyg.nn.kge.base import FastKGEModel
from kgc_pyg.nn.scoring import ProductScorer, Scorer, Step


class GraphModel(FastKGEModel):
    """A model that carries its training graph, and has reciprocal relations.

    Relation `r + num_relations` is the inverse of `r`.

    Args:
        num_nodes: The number of entities.
        num_relations: The number of relations, less their inverses.
        hidden_channels: The embedding size.
        edge_index: The heads and tails of the training triples alone.
        edge_type: Their relations.
        x: Optional `[num_nodes, f]` features. A linear map of them is added to the embeddings.
        num_layers: The number of message passing layers.
        num_filters: The decoder's number of kernels.
        kernel_size: Their width.
        norm: Whether to use layer normalisation.
        identity_init: Whether the layers and the decoder start as the identity.
        reflection: The share of dimensions that the decoder then negates. See `ConvTransE`.
        init_std: The standard deviation of the first entity embeddings.
        entity_dropout: The dropout on encoded entities.
        feature_dropout: The dropout inside the decoder.
        hide_batch: Whether a training step's own triples are kept out of message passing, as a
            test triple is.
        fanout: Above 0, a training step passes messages over sampled neighbourhoods, with at most
            this many neighbours for each entity, and not over the whole graph.
        product_init: Whether, with `identity_init`, the decoder starts as a product of entity and
            relation, and not as a `reflection`. See `ConvTransE`.
    """

    reciprocal = True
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
        num_layers: int = 1,
        num_filters: int = 16,
        kernel_size: int = 3,
        norm: bool = True,
        identity_init: bool = True,
        reflection: float = 0.5,
        init_std: float = 0.05,
        entity_dropout: float = 0.3,
        feature_dropout: float = 0.2,
        hide_batch: bool = True,
        fanout: int = 0,
        product_init: bool = False,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels)
        check_size(num_nodes, num_relations)
        if num_layers < 1 or not (0 <= entity_dropout < 1 and 0 <= feature_dropout < 1):
            raise ValueError("num_layers must be at least 1, and a dropout from 0 to below 1.")
        self.num_layers, self.num_filters, self.kernel_size = num_layers, num_filters, kernel_size
        self.norm, self.identity_init, self.init_std = norm, identity_init, init_std
        self.entity_dropout, self.feature_dropout = entity_dropout, feature_dropout
        self.reflection, self.hide_batch, self.fanout = reflection, hide_batch, fanout
        self.product_init = product_init

        self.register_buffer("edge_index", edge_index.clone())
        self.register_buffer("edge_type", edge_type.clone())
        self.register_buffer("x", x)
        self._graph: EntityGraph | None = None
        self.register_load_state_dict_post_hook(type(self)._forget_graph)

        self.rel_emb = Embedding(2 * num_relations, hidden_channels)
        self.lin_x = None if x is None else torch.nn.Linear(x.size(1), hidden_channels, bias=False)
        self.convs = torch.nn.ModuleList()
        self.decoder = ConvTransE(
            hidden_channels,
            num_filters,
            kernel_size,
            feature_dropout,
            norm,
            identity_init,
            reflection,
            product_init,
        )

    @classmethod
    def build(
        cls,
        num_nodes: int,
        num_relations: int,
        reciprocal: bool,
        tensors: Mapping[str, Tensor],
        arguments: Mapping[str, Any],
    ) -> "GraphModel":
        graph: Any = {key: tensors.get(key) for key in ("edge_index", "edge_type", "x")}
        return cls(num_nodes, num_relations, **graph, **arguments)

    def graph_tensors(self) -> dict[str, Tensor]:
        return dict(self.named_buffers(recurse=False))

    def use_graph(self, tensors: Mapping[str, Tensor]) -> None:
        for name, held in self.graph_tensors().items():
            setattr(self, name, tensors.get(name, held).to(held.device))
        self._forget_graph()

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.node_emb.weight, std=self.init_std)
        # An inverse starts equal to its relation, so a symmetric one is learnt once for both.
        forward, inverse = self.rel_emb.weight.data.chunk(2)
        inverse.copy_(forward.normal_(std=0.2))
        self.decoder.reset_parameters()
        self.reset_layers(self.convs)
        if self.lin_x is not None:  # so that features of any scale do no harm at first
            torch.nn.init.zeros_(self.lin_x.weight)

    def reset_layers(self, layers: torch.nn.ModuleList) -> None:
        for layer in layers:
            layer.reset_parameters()  # type: ignore[operator]
            if self.identity_init:
                torch.nn.init.eye_(layer.get_parameter("lin.weight"))

    def _forget_graph(self, *_: object) -> None:
        self._graph = None

    def __getstate__(self) -> dict[str, object]:
        return {**super().__getstate__(), "_graph": None}  # an `EdgeIndex` cannot be deep-copied

    @property
    def graph(self) -> EntityGraph:
        if self._graph is None or self._graph.keys.device != self.edge_type.device:
            triples = self.edge_index[0], self.edge_type, self.edge_index[1]
            self._graph = EntityGraph.of(triples, self.num_nodes, self.num_relations)
        return self._graph

    def embed(self, nodes: Tensor | None = None) -> Tensor:
        """The first layer's input."""
        z = self.node_emb.weight if nodes is None else self.node_emb(nodes)
        if self.x is None or self.lin_x is None:
            return z
        x = F.normalize(self.x if nodes is None else self.x[nodes], dim=1)
        return z + self.lin_x(x)

    def isolated_equivalents(self) -> Tensor:
        """For each entity, an embedding that would stand in for it if it had no neighbours."""
        return self.node_emb.weight.data

    def grow(self, x: Tensor | None) -> None:
        """Takes note that `node_emb` has gained isolated entities. `x` has features for all."""
        self.x = None if self.x is None or x is None else x.to(self.x)
        self._forget_graph()

    def encode(self, graph: EntityGraph, alive: Tensor | None = None) -> Tensor:
        """One row for each node of `graph`, from messages over the supports that are `alive`."""
        raise NotImplementedError

    def scorer(self, step: Step | None = None) -> Scorer:
        raise NotImplementedError

    def loss(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        """Cross-entropy of both ends against all entities, plus any loss of the model's own."""
        step = Step(both_sides((head_index, rel_type, tail_index), self.num_relations))
        anchor, relation, answer = step.queries
        form = self.scorer(step)
        entities = form.candidates(torch.arange(self.num_nodes, device=anchor.device))
        scores = form.scores(form.queries(anchor, relation), entities)
        return F.cross_entropy(scores, answer) + form.penalty()

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        form = self.scorer()
        head, rel, tail = torch.broadcast_tensors(head_index, rel_type, tail_index)
        # A loop over candidates repeats one query many times, and the decoder is the dear part.
        size = 2 * self.num_relations
        keys, place = (head * size + rel).flatten().unique(return_inverse=True)
        queries = tuple(x.index_select(0, place) for x in form.queries(keys // size, keys % size))
        return form.pairs(queries, form.candidates(tail.flatten())).view(head.shape)


class GraphScorer(ProductScorer):
    """Passes messages once, when it is made."""

    def __init__(self, model: GraphModel, step: Step | None = None) -> None:
        super().__init__(model, step)
        self.nodes = None if step is None or step.nodes is None else step.nodes.sort().values
        graph = model.graph
        if self.nodes is not None and model.fanout:
            graph = graph.around(self.nodes, model.num_layers, model.fanout)
        alive = graph.without(step.queries) if step is not None and model.hide_batch else None
        self.encoded = model.encode(graph, alive)
        if self.nodes is not None:  # one small table, so that each look-up's gradient is small
            self.encoded = _rows(self.encoded, graph.nodes, self.nodes)

    def candidates(self, index: Tensor) -> Tensor:
        rows = _rows(self.encoded, self.nodes, index)
        return dropout(rows, self.model.entity_dropout, self.model.training)


def _rows(table: Tensor, nodes: Tensor | None, index: Tensor) -> Tensor:
    return F.embedding(index if nodes is None else torch.searchsorted(nodes, index), table)

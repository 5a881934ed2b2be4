from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric import EdgeIndex

from kgc_pyg.nn.contrastive import ContrastiveLoss
from kgc_pyg.nn.conv import ReadEConv, RelationGraphConv
from kgc_pyg.nn.entity_graph import EntityGraph
from kgc_pyg.nn.kge.graph_model import GraphModel
from kgc_pyg.nn.kge.reade_scorers import FastReadEScorer, PaperReadEScorer
from kgc_pyg.nn.scoring import Scorer, Step
from kgc_pyg.transforms import relation_graph as make_relation_graph


class ReadE(GraphModel):
    r"""The model of "ReadE: Learning Relation-Dependent Entity Representation for Knowledge Graph
    Completion".

    `RelationGraphConv` layers give :math:`h_r`, `ReadEConv` layers give :math:`z_i(r)`, and
    `ConvTransE` decodes. Equation 6 is linear and its gate is the same for every node, so with
    :math:`\hat A = D^{-1} A + I` the stack of layers factorises:

    .. math::
        P = \hat A^L Z^0, \quad M_r = \mathrm{diag}(g_r^0) W^0 \mathrm{diag}(g_r^1) W^1 \cdots,
        \quad z_i(r) = \sigma(P_i M_r)

    The paper's score is :math:`\mathrm{ConvTransE}(z_i(r), h_r) \cdot z_j(r)`.

    Args:
        fast: Whether to leave the sigmoid off the candidate :math:`z_j(r)`. That is a slightly
            different model, which scores queries of all relations in one product.
        gate: Component C. Without it there is no contrastive loss either.
        relation_graph: Component R.
        contrastive_weight: :math:`\lambda` of Equation 15. Component D is off at 0.
        message_passing: Whether entities hear from their neighbours.
        neighbor_weight: The weight of the neighbours' mean beside the entity's own vector. At
            the printed 1, two entities that have only each other as neighbours become equal.
        num_relation_layers: The number of layers over the relation graph.
        relation_aggr: Their aggregation: `"sum"` as printed, or `"mean"`.
        contrastive_temperature: :math:`\tau`.
        relation_negatives: Whether the contrastive loss has relation-level negatives.
        entity_negatives: Whether it has entity-level negatives.
        contrastive_size: The contrastive loss takes this many queries of a batch, and their
            relations. At 0 it takes the whole batch and every relation, as printed.
        drop_ratio: :math:`\beta`, the share of entities and of relations that each view drops.
        **kwargs: The arguments of `GraphModel`.
    """

    convs: Any

    def __init__(
        self,
        *args: Any,
        fast: bool = True,
        gate: bool = True,
        relation_graph: bool = True,
        contrastive_weight: float = 0.05,
        message_passing: bool = True,
        neighbor_weight: float = 1.0,
        num_relation_layers: int = 1,
        relation_aggr: str = "mean",
        contrastive_temperature: float = 0.5,
        relation_negatives: bool = True,
        entity_negatives: bool = True,
        contrastive_size: int = 32,
        drop_ratio: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        if not 0 <= drop_ratio <= 1 or contrastive_temperature <= 0:
            raise ValueError("drop_ratio must be from 0 to 1, and contrastive_temperature above 0.")
        self.fast, self.gate, self.relation_graph = fast, gate, relation_graph
        self.contrastive_weight, self.message_passing = contrastive_weight, message_passing
        self.num_relation_layers, self.relation_aggr = num_relation_layers, relation_aggr
        self.neighbor_weight, self.contrastive_temperature = (
            neighbor_weight,
            contrastive_temperature,
        )
        self.relation_negatives, self.entity_negatives = relation_negatives, entity_negatives
        self.contrastive_size, self.drop_ratio = contrastive_size, drop_ratio

        size = self.hidden_channels
        self.convs.extend(ReadEConv(size, size, size) for _ in range(self.num_layers))
        self.relation_convs = torch.nn.ModuleList(
            RelationGraphConv(size, size, relation_aggr)
            for _ in range(num_relation_layers if relation_graph else 0)
        )
        self.contrast = ContrastiveLoss(
            contrastive_temperature, relation_negatives, entity_negatives
        )
        self._derived: tuple[EntityGraph, Tensor, Tensor, Tensor] | None = None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.reset_layers(self.relation_convs)

    @property
    def contrastive(self) -> bool:
        levels = self.relation_negatives or self.entity_negatives
        return self.gate and self.contrastive_weight > 0 and levels

    @property
    def ablation(self) -> str:
        """What is left out, in the paper's words. It is empty for the whole model."""
        letters = "R" * (not self.relation_convs) + "C" * (not self.gate)
        parts = [letters + "D" * (self.gate and not self.contrastive)]
        if self.contrastive:
            parts.append("relation-level negatives" * (not self.relation_negatives))
            parts.append("entity-level negatives" * (not self.entity_negatives))
        parts.append("message passing" * (not self.message_passing or not self.neighbor_weight))
        return ", ".join(filter(None, parts))

    def left_out(self) -> str:
        return self.ablation

    def __getstate__(self) -> dict[str, object]:
        return {**super().__getstate__(), "_derived": None}

    def structure(self) -> tuple[Tensor, Tensor, Tensor]:
        """The relation graph, the entities' degrees, and the relations' numbers of edges."""
        if self._derived is None or self._derived[0] is not self.graph:
            pairs = make_relation_graph(self.edge_index, self.edge_type)
            size = self.num_relations
            self._derived = (
                self.graph,
                EdgeIndex(pairs.flip(0), sparse_size=(size, size), sort_order="col"),
                self.edge_index.flatten().bincount(minlength=self.num_nodes),
                self.edge_type.bincount(minlength=size),
            )
        return self._derived[1:]

    def relations(self) -> Tensor:
        """`[2R, d]`: :math:`h_r`. The inverse relations use the same graph among themselves."""
        h = self.rel_emb.weight.view(2, self.num_relations, -1)
        with torch.autocast(h.device.type, enabled=False):
            for conv in self.relation_convs:
                h = conv(h, self.structure()[0])
                h = F.layer_norm(h, h.shape[-1:]) if self.norm else h
        return h.flatten(0, 1)

    def gates(self, h: Tensor) -> Tensor:
        """`[..., L, d]`: each layer's gate :math:`g_r`."""
        gates = torch.stack([conv.gate(h).to(h.dtype).sigmoid() for conv in self.convs], dim=-2)
        return gates if self.gate else torch.ones_like(gates)

    def encode(self, graph: EntityGraph, alive: Tensor | None = None) -> Tensor:
        """:math:`P`, which holds for every relation."""
        p = self.embed(graph.nodes)
        share = p.new_ones(graph.edge_index.size(1)) if alive is None else graph.mean_weights(alive)
        weight = self.neighbor_weight * share.to(p.dtype)
        for conv in self.convs if self.message_passing else ():
            p = conv.smooth(p, graph.edge_index, weight)
        return p

    def isolated_equivalents(self) -> Tensor:
        return self.node_emb.weight.data + (self.encode(self.graph) - self.embed()).detach()

    def project(self, p: Tensor, gates: Tensor) -> Tensor:
        """:math:`P M_r`, the output of the last layer."""
        for conv, gate in zip(self.convs, gates.unbind(dim=-2)):
            p = conv.lin(p * gate).to(gate.dtype)
        return p

    def scorer(self, step: Step | None = None) -> Scorer:
        return (FastReadEScorer if self.fast else PaperReadEScorer)(self, step)

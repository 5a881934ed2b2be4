from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import RGCNConv

from kgc_pyg.nn.conv.base import weighted_sum
from kgc_pyg.nn.entity_graph import EntityGraph
from kgc_pyg.nn.kge.diagonal import DiagonalScorer, DistMultDecoder
from kgc_pyg.nn.kge.graph_model import GraphEncoder, GraphModel, take
from kgc_pyg.nn.product import inner
from kgc_pyg.nn.protocol import StepSize
from kgc_pyg.nn.scoring import Scorer, Step
from kgc_pyg.nn.settings import Count


class RGCN(GraphModel):
    r"""The model of "Modeling Relational Data with Graph Convolutional Networks" (Schlichtkrull et
    al. 2018), with the basis decomposition.

    .. math::
        z'_i = \sum_r \sum_{j \in N_r(i)} \frac{1}{c_i} z_j W_r + z_i W_0,
        \quad W_r = \sum_b a_{rb} V_b, \quad c_i = \sum_r |N_r(i)|

    Here :math:`r` runs over the relations and their inverses. A ReLU stands between two layers.
    DistMult decodes, with a vector of its own for each inverse relation.

    Args:
        num_layers: The number of message passing layers.
        num_bases: The number of matrices V that the relations share.
        **kwargs: The arguments of `GraphModel`.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        edge_index: Tensor,
        edge_type: Tensor,
        x: Tensor | None = None,
        *,
        num_layers: Count = 1,
        num_bases: Count = 2,
        **kwargs: Any,
    ) -> None:
        width = hidden_channels
        kwargs["encoder"] = RGCNEncoder(width, 2 * num_relations, num_layers, num_bases)
        kwargs["decoder"] = DistMultDecoder()
        super().__init__(num_nodes, num_relations, width, edge_index, edge_type, x, **kwargs)
        self.reset_parameters()

    def scorer(self, step: Step | None = None) -> Scorer:
        return DiagonalScorer(self, step)

    def extra_memory(self, step: StepSize) -> dict[str, int]:
        sums = sum(conv.num_bases for conv in self.encoder.convs)
        each = 8 * self.hidden_channels * self.reached(step) + 40 * step.triples
        return super().extra_memory(step) | {"num_bases": sums * each}


class RGCNEncoder(GraphEncoder):
    """Its layers are PyG's `RGCNConv`, whose own `forward` loops over the relations.

    The sums are taken in the other order here, with one sparse product for each basis.
    """

    def __init__(self, width: int, num_types: int, num_layers: int, num_bases: int) -> None:
        super().__init__()
        self.convs.extend(
            RGCNConv(width, width, num_types, num_bases, aggr="sum", bias=False)
            for _ in range(num_layers)
        )

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for conv in self.convs:  # so that training starts close to DistMult
            torch.nn.init.eye_(conv.root)

    def forward(
        self, z: Tensor, h: Tensor, graph: EntityGraph, kept: Tensor | None, rows: Tensor | None
    ) -> Tensor:
        relation, target = graph.directed_relation, graph.target
        kept = z.new_ones(len(target)) if kept is None else kept.to(z.dtype)
        degree = z.new_zeros(len(z)).index_add_(0, target, kept)
        share = kept / degree.clamp_(min=1).index_select(0, target)
        for i, conv in enumerate(self.convs):
            x = z.relu() if i else z
            wanted = rows if conv is self.convs[-1] else None
            z = inner(take(x, wanted), conv.root.T)
            for coefficients, basis in zip(conv.comp.T, conv.weight):
                weight = graph.per_edge(coefficients.index_select(0, relation) * share)
                z = z + inner(take(weighted_sum(x, graph.edge_index, weight), wanted), basis.T)
        return z

from typing import Any

import torch
from torch import Tensor

from kgc_pyg.nn.conv import WeightedGraphConv
from kgc_pyg.nn.conv.base import Aggregation
from kgc_pyg.nn.conv_transe import ConvTransE, Init
from kgc_pyg.nn.entity_graph import EntityGraph
from kgc_pyg.nn.kge.diagonal import DiagonalScorer
from kgc_pyg.nn.kge.graph_model import GraphEncoder, GraphModel, take
from kgc_pyg.nn.scoring import Scorer, Step
from kgc_pyg.nn.settings import Count, Dropout, Positive, Share


class SACN(GraphModel):
    """SACN (Shang et al. 2019), as Equations 1 to 3 of the ReadE paper give it.

    `WeightedGraphConv` layers encode each entity once, for all relations, and `ConvTransE`
    decodes. Where several triples join two entities, their relations' weights add up.

    Args:
        num_layers: The number of message passing layers.
        neighbor_weight: Multiplies the relations' learnt weights, which start at 1.
        aggr: `"sum"` as printed, or `"mean"` over distinct neighbours.
        norm: Whether to use layer normalisation.
        centred: Whether each sigmoid is 4σ - 2, so that the layers start close to the identity
            with no normalisation.
        init: How `ConvTransE` starts. Unless that is `"random"`, the layers start as the identity.
        reflection: The share of dimensions that the decoder's identity start negates.
        crossing: The share of dimensions that the decoder's start swaps in pairs.
        num_filters: The decoder's number of kernels.
        kernel_size: The width of the decoder's kernels.
        feature_dropout: The dropout inside the decoder.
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
        neighbor_weight: Positive = 1.0,
        aggr: Aggregation = "mean",
        norm: bool = True,
        centred: bool = False,
        init: Init = "identity",
        reflection: Share = 0.5,
        crossing: Share = 0.0,
        num_filters: Count = 16,
        kernel_size: Count = 3,
        feature_dropout: Dropout = 0.2,
        **kwargs: Any,
    ) -> None:
        width = hidden_channels
        kwargs["encoder"] = SACNEncoder(
            width, num_relations, num_layers, aggr, norm, init, centred, neighbor_weight
        )
        kwargs["decoder"] = ConvTransE(
            width, num_filters, kernel_size, feature_dropout, norm, init, reflection, crossing
        )
        super().__init__(num_nodes, num_relations, width, edge_index, edge_type, x, **kwargs)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for name, parameter in self.encoder.norms.named_parameters():  # as large as the embeddings
            torch.nn.init.constant_(parameter, self.init_std if name.endswith("weight") else 0)

    def scorer(self, step: Step | None = None) -> Scorer:
        return DiagonalScorer(self, step)


class SACNEncoder(GraphEncoder):
    def __init__(
        self,
        width: int,
        num_relations: int,
        num_layers: int,
        aggr: str,
        norm: bool,
        init: str,
        centred: bool,
        neighbor_weight: float,
    ) -> None:
        super().__init__()
        self.aggr, self.init, self.neighbor_weight = aggr, init, neighbor_weight
        self.norms = torch.nn.ModuleList()
        for _ in range(num_layers):
            self.convs.append(WeightedGraphConv(width, width, num_relations, aggr, centred))
            self.norms.append(torch.nn.LayerNorm(width, 1e-8) if norm else torch.nn.Identity())

    def reset_parameters(self) -> None:
        for conv in self.convs:
            conv.reset_parameters(identity=self.init != "random")

    def forward(
        self, z: Tensor, h: Tensor, graph: EntityGraph, kept: Tensor | None, rows: Tensor | None
    ) -> Tensor:
        relation = graph.relation
        share = graph.mean_weights(kept) if kept is not None and self.aggr == "mean" else 1
        for conv, norm in zip(self.convs, self.norms):
            alpha = (self.neighbor_weight * conv.alpha).index_select(0, relation)
            weight = graph.per_edge(alpha if kept is None else alpha * kept) * share
            with torch.autocast(z.device.type, enabled=False):  # bfloat16 is too coarse near ½
                z = conv.smooth(z, graph.edge_index, weight)
                z = norm(conv.activate(take(z, rows) if conv is self.convs[-1] else z))
        return z

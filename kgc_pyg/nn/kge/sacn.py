from typing import Any

import torch
from torch import Tensor

from kgc_pyg.nn.conv import WeightedGraphConv
from kgc_pyg.nn.entity_graph import EntityGraph
from kgc_pyg.nn.kge.graph_model import GraphModel, GraphScorer
from kgc_pyg.nn.scoring import Queries, Scorer, Step


class SACN(GraphModel):
    """SACN (Shang et al. 2019), as Equations 1 to 3 of the ReadE paper give it.

    `WeightedGraphConv` layers encode each entity once, for all relations, and `ConvTransE`
    decodes. Where several triples join two entities, their relations' weights add up.

    Args:
        aggr: `"sum"` as printed, or `"mean"` over distinct neighbours.
        **kwargs: The arguments of `GraphModel`.
    """

    convs: Any

    def __init__(self, *args: Any, aggr: str = "mean", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.aggr, size = aggr, self.hidden_channels
        self.norms = torch.nn.ModuleList()
        for _ in range(self.num_layers):
            self.convs.append(WeightedGraphConv(size, size, self.num_relations, aggr))
            self.norms.append(torch.nn.LayerNorm(size, 1e-8) if self.norm else torch.nn.Identity())
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for name, parameter in self.norms.named_parameters():
            torch.nn.init.constant_(parameter, self.init_std if name.endswith("weight") else 0)

    def encode(self, graph: EntityGraph, alive: Tensor | None = None) -> Tensor:
        z, relation = self.embed(graph.nodes), graph.relation
        share = graph.mean_weights(alive) if alive is not None and self.aggr == "mean" else 1
        for conv, norm in zip(self.convs, self.norms):
            alpha = conv.alpha.index_select(0, relation)
            weight = graph.per_edge(alpha if alive is None else alpha * alive) * share
            with torch.autocast(z.device.type, enabled=False):  # bfloat16 is too coarse near ½
                z = norm(conv.activate(conv.smooth(z, graph.edge_index, weight)))
        return z

    def scorer(self, step: Step | None = None) -> Scorer:
        return SACNScorer(self, step)


class SACNScorer(GraphScorer):
    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return (self.model.decoder(self.candidates(anchor), self.model.rel_emb(relation)),)

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.conv import ReadEConv, RelationGraphConv
from kgc_pyg.nn.conv.base import sigmoid
from kgc_pyg.nn.entity_graph import EntityGraph
from kgc_pyg.nn.kge.graph_model import GraphEncoder, take
from kgc_pyg.nn.training_graph import TrainingGraph


class ReadEEncoder(GraphEncoder):
    r"""ReadE's Equations 6 to 8. `ReadE` explains the arguments.

    Equation 6 is linear and its gate is the same for every node, so with
    :math:`\hat A = D^{-1} A + I` the stack of layers factorises:

    .. math::
        P = \hat A^L Z^0, \quad M_r = \mathrm{diag}(g_r^0) W^0 \mathrm{diag}(g_r^1) W^1 \cdots,
        \quad z_i(r) = \sigma(P_i M_r)

    `forward` gives :math:`P`, which holds for every relation, and `represent` gives :math:`z(r)`.
    """

    def __init__(
        self,
        width: int,
        num_layers: int,
        neighbor_weight: float,
        gate: bool,
        num_relation_layers: int,
        relation_aggr: str,
        norm: bool,
        init: str,
        centred: bool = False,
    ) -> None:
        super().__init__()
        self.neighbor_weight, self.gate, self.norm, self.init = neighbor_weight, gate, norm, init
        self.centred = centred
        self.convs.extend(ReadEConv(width, width, width, centred) for _ in range(num_layers))
        self.relation_convs: Any = torch.nn.ModuleList(
            RelationGraphConv(width, width, relation_aggr, centred)
            for _ in range(num_relation_layers)
        )

    def reset_parameters(self) -> None:
        for conv in (*self.convs, *self.relation_convs):
            conv.reset_parameters(identity=self.init != "random")

    def forward(
        self, z: Tensor, h: Tensor, graph: EntityGraph, kept: Tensor | None, rows: Tensor | None
    ) -> Tensor:
        if not self.neighbor_weight:
            return take(z, rows)
        share = z.new_ones(graph.edge_index.size(1)) if kept is None else graph.mean_weights(kept)
        weight = self.neighbor_weight * share.to(z.dtype)
        for conv in self.convs:
            z = conv.smooth(z, graph.edge_index, weight)
        return take(z, rows)

    def relations(self, h: Tensor, graph: TrainingGraph) -> Tensor:
        """:math:`h_r`. The inverse relations use the same graph among themselves."""
        h = h.view(2, graph.num_relations, -1)
        with torch.autocast(h.device.type, enabled=False):
            for conv in self.relation_convs:
                h = conv(h, graph.relations)
                h = F.layer_norm(h, h.shape[-1:]) if self.norm else h
        return h.flatten(0, 1)

    def gates(self, h: Tensor) -> Tensor:
        """`[..., L, d]`: each layer's gate :math:`g_r`."""
        gates = torch.stack([conv.gates(h) for conv in self.convs], dim=-2)
        return gates if self.gate else torch.ones_like(gates)

    def represent(self, p: Tensor, gates: Tensor) -> Tensor:
        r""":math:`\sigma(P M_r)`."""
        for conv, gate in zip(self.convs, gates.unbind(dim=-2)):
            p = conv.lin(p * gate).to(gate.dtype)
        return sigmoid(p, self.centred)

    def transposed(self, q: Tensor, gates: Tensor) -> Tensor:
        r""":math:`q M_r^\top`."""
        for conv, gate in reversed(list(zip(self.convs, gates.unbind(dim=-2)))):
            q = (q @ conv.lin.weight) * gate
        return q

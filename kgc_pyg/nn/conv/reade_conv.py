from typing import Any

import torch
from torch import Tensor
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size

from kgc_pyg.nn.conv.base import NeighborConv


class ReadEConv(NeighborConv):
    r"""The relation-gated layer of "ReadE: Learning Relation-Dependent Entity Representation for
    Knowledge Graph Completion" (Equations 6 and 7).

    .. math::
        g_r &= \sigma(W^f h_r + g^f) \\
        z'_i(r) &= \frac{1}{|N(i)|} \sum_{j \in N(i)} (g_r \odot z_j) W + (g_r \odot z_i) W

    The gate is the same for every node, so messages pass once for all relations. The layer takes
    the edges that it is given: parallel ones count twice, and it adds no inverse ones.

    Args:
        in_channels: The size of :math:`z`.
        out_channels: The size of :math:`z'`.
        relation_channels: The size of :math:`h_r`.
        centred: Whether the gate is :math:`2\sigma`, and starts close to 1.
        **kwargs: Further arguments of `MessagePassing`.

    Shapes:
        x: `[N, in]`, or `[R, N, in]` from an earlier layer, or a pair for a bipartite graph.
        h: `[d_r]` for one relation, giving `[N, out]`, or `[R, d_r]`, giving `[R, N, out]`.
        edge_weight: Optional `[E]` factors on the messages.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        relation_channels: int,
        centred: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, kwargs.pop("aggr", "mean"), **kwargs)
        self.relation_channels, self.centred = relation_channels, centred
        self.gate = torch.nn.Linear(relation_channels, in_channels)
        self._open_gate()

    def reset_parameters(self, identity: bool = False) -> None:
        super().reset_parameters(identity)
        self.gate.reset_parameters()
        self._open_gate()

    @torch.no_grad()
    def _open_gate(self) -> None:
        if self.centred:
            self.gate.weight.mul_(0.2)
            self.gate.bias.zero_()

    def gates(self, h: Tensor) -> Tensor:
        """:math:`g_r`."""
        gates = self.gate(h).to(h.dtype).sigmoid()
        return 2 * gates if self.centred else gates

    def forward(
        self,
        x: Tensor | OptPairTensor,
        edge_index: Adj,
        h: Tensor,
        edge_weight: OptTensor = None,
        size: Size = None,
    ) -> Tensor:
        gate = self.gates(h).unsqueeze(-2)
        z = self.smooth(x, edge_index, edge_weight, size)
        if z.size(-2) < self.out_channels:
            return self.lin(gate * z)
        return z @ (gate * self.lin.weight).mT  # no gated copy of the nodes for each relation

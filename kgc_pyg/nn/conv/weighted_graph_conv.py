from typing import Any

import torch
from torch import Tensor
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size, SparseTensor
from torch_geometric.utils import is_torch_sparse_tensor, to_edge_index

from kgc_pyg.nn.conv.base import NeighborConv, sigmoid


class WeightedGraphConv(NeighborConv):
    r"""SACN's weighted convolution, as Equation 1 of the ReadE paper gives it.

    .. math::
        z'_i = \sigma\Big(\sum_{j \in N(i)} \alpha_{ij} z_j W + z_i W\Big)

    :math:`\alpha_{ij}` is the learnt weight `alpha[r]` of the edge's relation.

    Args:
        in_channels: The size of :math:`z`.
        out_channels: The size of :math:`z'`.
        num_relations: The number of edge types.
        aggr: `"sum"` as printed, or `"mean"`.
        centred: Whether the sigmoid is :math:`4\sigma - 2`.
        **kwargs: Further arguments of `MessagePassing`.

    Shapes:
        x: `[N, in]`, or a pair for a bipartite graph. The result is `[N, out]`.
        edge_type: `[E]`. As for `RGCNConv`, a sparse matrix may hold the types as its values.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_relations: int,
        aggr: str = "sum",
        centred: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, aggr, **kwargs)
        self.num_relations, self.centred = num_relations, centred
        self.alpha = torch.nn.Parameter(torch.ones(num_relations))

    def reset_parameters(self, identity: bool = False) -> None:
        super().reset_parameters(identity)
        torch.nn.init.ones_(self.alpha)

    def forward(
        self,
        x: Tensor | OptPairTensor,
        edge_index: Adj,
        edge_type: OptTensor = None,
        size: Size = None,
    ) -> Tensor:
        values: OptTensor = None
        if isinstance(edge_index, SparseTensor):
            target, source, values = edge_index.coo()
            size = edge_index.size(1), edge_index.size(0)
            edge_index = torch.stack([source, target])
        elif is_torch_sparse_tensor(edge_index):
            size = edge_index.size(1), edge_index.size(0)
            transposed, values = to_edge_index(edge_index)
            edge_index = transposed.flip(0)
        edge_type = values if edge_type is None else edge_type
        if edge_type is None:
            raise ValueError("WeightedGraphConv needs edge_type.")
        weight = self.alpha.index_select(0, edge_type.long())
        return self.activate(self.smooth(x, edge_index, weight, size))

    def activate(self, x: Tensor) -> Tensor:
        """What follows the message passing."""
        return sigmoid(self.lin(x), self.centred)

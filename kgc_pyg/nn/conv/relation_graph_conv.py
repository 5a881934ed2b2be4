from typing import Any

from torch import Tensor
from torch_geometric.typing import Adj, OptPairTensor, Size

from kgc_pyg.nn.conv.base import NeighborConv, sigmoid


class RelationGraphConv(NeighborConv):
    r"""ReadE's convolution over the relation graph (Equation 8).

    .. math::
        h'_r = \sigma\Big(\sum_{j \in N(r)} h_j W + h_r W\Big)

    Args:
        in_channels: The size of :math:`h`.
        out_channels: The size of :math:`h'`.
        aggr: `"sum"` as printed, or `"mean"`. A relation graph is nearly complete, so the sum
            tends to saturate the sigmoid.
        centred: Whether the sigmoid is :math:`4\sigma - 2`.
        **kwargs: Further arguments of `MessagePassing`.

    Shapes:
        x: `[R, in]`, or a pair for a bipartite graph. The result is `[R, out]`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        aggr: str = "sum",
        centred: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, aggr, **kwargs)
        self.centred = centred

    def forward(self, x: Tensor | OptPairTensor, edge_index: Adj, size: Size = None) -> Tensor:
        return sigmoid(self.lin(self.smooth(x, edge_index, size=size)), self.centred)

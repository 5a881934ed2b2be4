"""The aggregation that Equations 1, 6 and 8 of the ReadE paper share."""

from typing import Annotated, Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size
from torch_geometric.utils import index_sort, spmm

from kgc_pyg.nn.settings import Setting

_MANY_MESSAGES = 2**21  # edges × channels
_LINEAR = ("sum", "add", "mean")
Aggregation = Annotated[str, Setting(choices=(*_LINEAR, "max", "min"))]


def sigmoid(x: Tensor, centred: bool = False) -> Tensor:
    """σ(x), or if `centred` 4σ(x) - 2, which is close to x near 0."""
    return 2 * (x / 2).tanh() if centred else x.sigmoid()


def _bags(compressed: tuple[Tensor, Tensor], x: Tensor, weight: Tensor) -> Tensor:
    pointer, index = compressed
    return F.embedding_bag(index, x, pointer[:-1], mode="sum", per_sample_weights=weight)


class _WeightedSum(torch.autograd.Function):
    """A sparse product. On a CPU it takes at most half the time of `matmul`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, edge_index: EdgeIndex, weight: Tensor) -> Tensor:
        ctx.edge_index, x = edge_index, x.detach().contiguous()
        ctx.save_for_backward(x if ctx.needs_input_grad[2] else None, weight)
        return _bags(edge_index.get_csc()[0], x, weight.detach())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor | None]:
        (x, weight), to_weight = ctx.saved_tensors, None
        grad, weight = grad.contiguous(), weight.detach()
        by_source, order = ctx.edge_index.get_csr()
        to_x = _bags(by_source, grad, weight.index_select(0, order))
        if x is not None:
            with torch.enable_grad():
                again = _bags(ctx.edge_index.get_csc()[0], x, weight.requires_grad_())
            (to_weight,) = torch.autograd.grad(again, weight, grad)
        return to_x, None, to_weight


def weighted_sum(x: Tensor, edge_index: EdgeIndex, weight: Tensor) -> Tensor:
    """Each target's sum of `weight` times its sources' rows. The edges are sorted by target."""
    square = edge_index.sparse_size(0) == edge_index.sparse_size(1)
    if square and x.is_cpu and not torch.compiler.is_compiling():
        return _WeightedSum.apply(x, edge_index, weight)
    # `matmul` copies the features for every edge if the weights are learnt, and its backward
    # pass fails on a bipartite graph.
    if weight.requires_grad or not square:
        return _bags(edge_index.get_csc()[0], x, weight)
    return edge_index.matmul(x, weight, transpose=True)


class NeighborConv(MessagePassing):
    """A layer that adds each node's own features to the sum or mean of its neighbours'."""

    SUPPORTS_FUSED_EDGE_INDEX = True

    def __init__(self, in_channels: int, out_channels: int, aggr: str, **kwargs: Any) -> None:
        super().__init__(aggr=aggr, **kwargs)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.lin = torch.nn.Linear(in_channels, out_channels, bias=False)

    def reset_parameters(self, identity: bool = False) -> None:
        """With `identity`, :math:`W` starts as the identity matrix."""
        super().reset_parameters()
        self.lin.reset_parameters()
        if identity:
            torch.nn.init.eye_(self.lin.weight)

    def smooth(
        self,
        x: Tensor | OptPairTensor,
        edge_index: Adj,
        edge_weight: OptTensor = None,
        size: Size = None,
    ) -> Tensor:
        """The message passing alone, with no parameters: `[..., N, c]` to `[..., N, c]`."""
        pair: OptPairTensor = (x, x) if isinstance(x, Tensor) else x
        if isinstance(edge_index, EdgeIndex) and not self._is_sparse_product:
            edge_index = edge_index.as_tensor()
        elif self._worth_sorting(edge_index, pair[0]):
            # Half the bytes to sort, here and in the backward pass.
            source, target = edge_index.int()
            target, order = index_sort(target, stable=True)
            sizes = size or (pair[0].size(-2), None if pair[1] is None else pair[1].size(-2))
            ends = torch.stack([source.index_select(0, order), target])
            edge_index = EdgeIndex(ends, sparse_size=tuple(sizes), sort_order="col")
            edge_weight = None if edge_weight is None else edge_weight.index_select(0, order)
        # propagate_type: (x: OptPairTensor, edge_weight: OptTensor)
        out = self.propagate(edge_index, x=pair, edge_weight=edge_weight, size=size)
        return out if pair[1] is None else out + pair[1]

    @property
    def _is_sparse_product(self) -> bool:
        """Whether `_product` applies. PyG would call it for any flow and any aggregation."""
        return self.aggr in _LINEAR and self.flow == "source_to_target"

    def _worth_sorting(self, edge_index: Adj, x: Tensor) -> bool:
        """On a CPU, sorting many edges costs less than a copy of the features for each."""
        return (
            not torch.compiler.is_compiling()
            and type(edge_index) is Tensor
            and edge_index.layout == torch.strided
            and x.is_cpu
            and edge_index.size(1) < 2**31
            and edge_index.size(1) * x.numel() >= _MANY_MESSAGES * max(x.size(-2), 1)
            and self.fuse
            and not self.explain
            and self._is_sparse_product
            and type(self).message is NeighborConv.message
        )

    def message(self, x_j: Tensor, edge_weight: OptTensor) -> Tensor:
        return x_j if edge_weight is None else edge_weight.view(-1, 1) * x_j

    def message_and_aggregate(
        self, edge_index: Adj, x: OptPairTensor, edge_weight: OptTensor
    ) -> Tensor:
        # A sparse product takes one matrix, so a stack of them goes side by side.
        source = x[0].movedim(-2, 0)
        flat = source.flatten(1)
        with torch.autocast(flat.device.type, enabled=False):  # no sparse kernel for bfloat16
            if isinstance(edge_index, EdgeIndex):
                targets = edge_index.sparse_size(1) if x[1] is None else x[1].size(-2)
                out = self._product(_sized(edge_index, (len(flat), targets)), flat, edge_weight)
            elif edge_weight is not None:
                raise ValueError("A sparse matrix carries its weights as values. Pass no others.")
            else:
                out = spmm(edge_index, flat, reduce=self.aggr)
        return out.unflatten(1, source.shape[1:]).movedim(0, -2)

    def _product(self, edge_index: EdgeIndex, x: Tensor, weight: OptTensor) -> Tensor:
        weight = x.new_ones(edge_index.size(1)) if weight is None else weight
        if self.aggr == "mean":  # scaling the weights costs less than scaling the result
            degree = edge_index.get_indptr().diff()
            weight = weight / degree.index_select(0, edge_index.as_tensor()[1])
        return weighted_sum(x, edge_index, weight)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels})"


def _sized(edge_index: EdgeIndex, size: tuple[int, int | None]) -> EdgeIndex:
    """An `EdgeIndex` made with no size would leave out the isolated nodes at the end."""
    if edge_index.sparse_size() == size:
        return edge_index
    return EdgeIndex(edge_index.as_tensor(), sparse_size=size, sort_order="col")

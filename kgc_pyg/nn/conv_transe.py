import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.dropout import dropout
from kgc_pyg.nn.product import working_dtype


class ConvTransE(torch.nn.Module):
    r"""The Conv-TransE decoder (Equation 3 of the ReadE paper).

    .. math::
        \varphi(z_i, h_r, z_j) = \mathrm{CNN}([z_i; h_r]) \, W^c z_j^\top

    The CNN is one convolution along the two rows, and a ReLU.

    Args:
        hidden_channels: The size of :math:`z` and :math:`h`.
        num_filters: The number of convolution kernels.
        kernel_size: Their width.
        dropout: The dropout on the CNN's output.
        norm: Whether to apply layer normalisation to both inputs and to the query.
        identity_init: Whether the query starts out close to :math:`z_i`.
        reflection: The share of dimensions in which it starts as :math:`-z_i` instead. That is
            still symmetric, but does not make each entity its own best answer.
        product_init: Whether the query starts out, in place of that, close to
            :math:`(|z + 2h| - |z - 2h|) / 2`. This is the smaller of :math:`|z|` and :math:`|2h|`
            with the sign of their product, so each relation starts with signs of its own, as in
            DistMult. It needs `identity_init` and four filters.

    Shapes:
        z, h: `[..., d]`. The result is the query vector, `[..., d]`.
        candidates: Optional `[n, d]`. With it, the result is the scores, `[..., n]`.
    """

    def __init__(
        self,
        hidden_channels: int,
        num_filters: int = 32,
        kernel_size: int = 3,
        dropout: float = 0.0,
        norm: bool = False,
        identity_init: bool = False,
        reflection: float = 0.0,
        product_init: bool = False,
    ) -> None:
        super().__init__()
        if identity_init and num_filters < 2:
            raise ValueError("identity_init needs at least two filters.")
        if identity_init and product_init and num_filters < 4:
            raise ValueError("product_init needs at least four filters.")
        self.hidden_channels, self.dropout = hidden_channels, dropout
        self.identity_init, self.reflection = identity_init, reflection
        self.product_init = product_init
        self.conv = torch.nn.Conv1d(2, num_filters, kernel_size, padding="same")
        self.lin = torch.nn.Linear(hidden_channels * num_filters, hidden_channels, bias=False)
        # The inputs come out of a sigmoid, and at first they hardly vary.
        self.norms = torch.nn.ModuleList(
            torch.nn.LayerNorm(hidden_channels, eps=1e-8) if norm else torch.nn.Identity()
            for _ in range(3)
        )
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        for module in (self.conv, self.lin, *self.norms):
            if isinstance(module, (torch.nn.Conv1d, torch.nn.Linear, torch.nn.LayerNorm)):
                module.reset_parameters()
        if not self.identity_init:
            return
        size, tensor = self.hidden_channels, self.lin.weight.new_tensor
        if self.product_init:  # |x| = relu(x) + relu(-x)
            taps, noise = tensor([[1, 2], [-1, 2], [1, -2], [-1, -2]]), 0.1
            shares = tensor([[0.5], [-0.5], [-0.5], [0.5]])
        else:  # z = relu(z) - relu(-z)
            taps, noise = tensor([[1, 0], [-1, 0]]), 0.3
            mirror = torch.where(torch.arange(size) < self.reflection * size, -1, 1).to(taps)
            shares = taps[:, :1] * mirror
        for parameter in self.conv.parameters():
            parameter[: len(taps)] = 0
        self.conv.weight[: len(taps), :, (self.conv.kernel_size[0] - 1) // 2] = taps
        self.lin.weight.mul_(noise).view(size, size, -1).diagonal()[: len(taps)] += shares

    def forward(self, z: Tensor, h: Tensor, candidates: Tensor | None = None) -> Tensor:
        # With two input rows, a product over windows is far faster than `conv1d` on a CPU.
        width, size = self.conv.kernel_size[0], self.hidden_channels
        rows = self.norms[0](z), self.norms[1](h)
        padded = [F.pad(x.to(working_dtype(x)), ((width - 1) // 2, width // 2)) for x in rows]
        windows = torch.stack([x[..., i : i + size] for x in padded for i in range(width)], -1)
        maps = F.linear(windows, self.conv.weight.flatten(1), self.conv.bias).relu()
        query = self.lin(dropout(maps.flatten(-2), self.dropout, self.training))
        query = self.norms[2](query.to(z.dtype))
        return query if candidates is None else query @ candidates.T

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.hidden_channels}, num_filters={self.conv.out_channels})"
        )

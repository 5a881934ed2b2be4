from typing import Annotated

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.errors import check_choice
from kgc_pyg.nn.crossing import cross
from kgc_pyg.nn.dropout import dropout
from kgc_pyg.nn.product import working_dtype
from kgc_pyg.nn.settings import Setting

_LEAST_FILTERS = {"random": 1, "identity": 2, "product": 4}
# The size of h at which the product start passes most of a typical entity on.
_SATURATION = 0.075
Init = Annotated[str, Setting(choices=tuple(_LEAST_FILTERS))]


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
        init: How the query starts out. `"identity"` is close to :math:`z_i`, and needs two filters.
            `"product"` needs four, and is close to :math:`(|z + 2h| - |z - 2h|) / 2`. That is the
            smaller of :math:`|z|` and :math:`|2h|` with the sign of their product, so each
            relation starts with signs of its own, as in DistMult. `"random"` is torch's start.
        reflection: The share of dimensions that the identity start negates. That is still
            symmetric, but does not make each entity its own best answer.
        crossing: The share of dimensions that either start swaps in pairs, so that a relation can
            score a triple and its reverse differently from the first step.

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
        init: str = "random",
        reflection: float = 0.0,
        crossing: float = 0.0,
    ) -> None:
        super().__init__()
        check_choice("init", init, _LEAST_FILTERS)
        if num_filters < _LEAST_FILTERS[init]:
            raise ValueError(f"The {init} start needs at least {_LEAST_FILTERS[init]} filters.")
        self.hidden_channels, self.dropout = hidden_channels, dropout
        self.init, self.reflection, self.crossing, self.norm = init, reflection, crossing, norm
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
        if self.init == "random":
            return
        size, tensor = self.hidden_channels, self.lin.weight.new_tensor
        if self.init == "product":  # |x| = relu(x) + relu(-x)
            taps = tensor([[1, 2], [-1, 2], [1, -2], [-1, -2]])
            noise = 0.1 if self.norm else 0.0  # it would drown entities that are not normalised
            shares = tensor([[0.5], [-0.5], [-0.5], [0.5]])
        else:  # z = relu(z) - relu(-z)
            taps, noise = tensor([[1, 0], [-1, 0]]), 0.3
            mirror = torch.where(torch.arange(size) < self.reflection * size, -1, 1).to(taps)
            shares = taps[:, :1] * mirror
        for parameter in self.conv.parameters():
            parameter[: len(taps)] = 0
        self.conv.weight[: len(taps), :, (self.conv.kernel_size[0] - 1) // 2] = taps
        self.lin.weight.mul_(noise).view(size, size, -1).diagonal()[: len(taps)] += shares
        self.lin.weight.copy_(cross(self.lin.weight.T, self.crossing).T)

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

    def diagonal(self, h: Tensor) -> Tensor:
        """Roughly what the product start multiplies each dimension of `z` by: a smooth sign."""
        return (h / _SATURATION).tanh()

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.hidden_channels}, num_filters={self.conv.out_channels})"
        )

"""Muon (Jordan et al. 2024), an optimiser whose step for a matrix has equal singular values.

torch's own works in bfloat16, which on a CPU without it takes longer than the rest of the step.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _DECAY = 0.9, 0.04
_ITERATIONS, _COEFFICIENTS = 5, (3.4445, -4.775, 2.0315)


def _orthogonalised(x: Tensor) -> Tensor:
    """Newton and Schulz's iteration, which brings each singular value near to 1."""
    x, (a, b, c) = x / x.norm().clamp(min=1e-7), _COEFFICIENTS
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """For matrices with no more rows than columns."""

    def __init__(self, matrices: Iterable[Tensor], lr: float) -> None:
        super().__init__(matrices := list(matrices), {"lr": lr})
        self.state.update({matrix: {"mean": torch.zeros_like(matrix)} for matrix in matrices})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            mean = self.state[matrix]["mean"].lerp_(matrix.grad, 1 - _MOMENTUM)
            change = _orthogonalised(matrix.grad.lerp(mean, _MOMENTUM))
            matrix.sub_(change + _DECAY * matrix, alpha=group["lr"])

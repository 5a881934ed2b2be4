"""Dropout that draws one random byte for each element."""

import torch
import torch.nn.functional as F
from torch import Tensor


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    """Like `F.dropout`, which on a CPU spends longer on random numbers than the model on the rest.

    On a CPU, `p` is rounded to a multiple of 1/256.
    """
    if not training or p == 0 or not x.is_cpu or torch.compiler.is_compiling():
        return F.dropout(x, p, training)
    level = min(round(256 * p), 255)
    words = torch.empty(x.numel() // 8 + 1, dtype=torch.long).random_(-(2**63), None)
    draws = words.view(torch.uint8)[: x.numel()].view(x.shape)
    return x * draws.to(x.dtype).ge_(level).mul_(256 / (256 - level))

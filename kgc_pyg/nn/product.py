"""The matrix product that training, ranking and search all come down to."""

import torch
import torch.nn.functional as F
from torch import Tensor


def working_dtype(x: Tensor) -> torch.dtype:
    """The type that products with `x` are taken in: its own, or that of an enclosing autocast."""
    device = x.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype


def inner(queries: Tensor, candidates: Tensor) -> Tensor:
    """`[..., b, w]` by `[..., n, w]` gives `[..., b, n]`."""
    if queries.dim() == 3 and len(queries) == 1:
        return inner(queries.squeeze(0), candidates.squeeze(0)).unsqueeze(0)
    if (
        queries.dim() == 2
        and queries.is_cpu
        and not torch.compiler.is_compiling()
        and working_dtype(queries) == torch.float32
        and torch.backends.mkldnn.is_available()
        and torch.backends.mkldnn.enabled
    ):
        # oneDNN is twice as fast as `@` on AMD processors. It also rounds every row and column
        # alike, so equal candidates tie, except for a lone row, which gets a copy for company.
        rows = queries.expand(2, -1) if len(queries) == 1 else queries
        out = F.linear(rows.contiguous().to_mkldnn(), candidates.contiguous()).to_dense()
        return out[:1] if len(queries) == 1 else out
    return queries @ candidates.mT

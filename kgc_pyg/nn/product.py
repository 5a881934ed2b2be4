"""The matrix product that training, ranking and search all come down to."""

import warnings

import torch
import torch.nn.functional as F
from torch import Tensor

# torch announces its sparse kernels to whoever first uses them, here or through PyG.
warnings.filterwarnings(
    "ignore", "Sparse (CS. tensor support|invariant)", module="torch_geometric|kgc_pyg"
)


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


def paired_inner(queries: Tensor, candidates: Tensor, query: Tensor, count: Tensor) -> Tensor:
    """Some entries of `candidates @ queries.T`, with no copy of a row for each.

    Args:
        query: The columns wanted, row after row, and rising within a row.
        count: How many each row has.
    """
    wanted = torch.sparse_csr_tensor(
        F.pad(count.cumsum(0), (1, 0)),
        query,
        candidates.new_zeros(len(query)),
        (len(candidates), len(queries)),
        check_invariants=False,
    )
    return torch.sparse.sampled_addmm(wanted, candidates, queries.T, beta=0).values()

"""The matrix product that training, ranking and search all come down to."""

import warnings
from functools import cache
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

# torch announces its sparse kernels to whoever first uses them, here or through PyG.
warnings.filterwarnings(
    "ignore", "Sparse (CS. tensor support|invariant)", module="torch_geometric|kgc_pyg"
)
_TILE_ROWS, _TILE_COLUMNS = 8, 32


def wide_dtype(x: Tensor) -> torch.dtype:
    """That of `x`, or float32 in place of a narrower type."""
    return torch.promote_types(x.dtype, torch.float32)


def working_dtype(x: Tensor) -> torch.dtype:
    """The type that products with `x` are taken in: its own, or that of an enclosing autocast."""
    device = x.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype


def inner(queries: Tensor, candidates: Tensor) -> Tensor:
    """`[..., b, w]` by `[..., n, w]` gives `[..., b, n]`.

    When ranking, equal candidates must tie, wherever they stand and whatever `b` and `n` are. A
    CPU's plain product does not promise that.
    """
    if queries.dim() == 3 and len(queries) == 1:
        return inner(queries.squeeze(0), candidates.squeeze(0)).unsqueeze(0)
    if (
        not queries.dim() == candidates.dim() == 2
        or not queries.is_cpu
        or torch.compiler.is_compiling()
        or working_dtype(queries) != torch.float32
    ):
        return queries @ candidates.mT
    if torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled:
        return _with_onednn(queries, candidates)
    if _needs_gradient(queries, candidates):
        return queries @ candidates.mT
    if _whole_tiles_round_alike(torch.get_num_threads()):
        return _in_whole_tiles(queries, candidates)
    # Rounding to float32 hides the differences between float64 sums. This takes 2.5 times as long.
    return (queries.double() @ candidates.double().T).float()


def _needs_gradient(*tensors: Tensor) -> bool:
    return torch.is_grad_enabled() and any(x.requires_grad for x in tensors)


def _with_onednn(queries: Tensor, candidates: Tensor) -> Tensor:
    """Twice as fast as `@` on AMD processors, and it rounds every row and column alike."""
    # oneDNN rounds a single row differently, so it is duplicated.
    rows = queries.expand(2, -1) if len(queries) == 1 else queries
    rows, candidates = rows.contiguous(), candidates.contiguous()
    if _needs_gradient(rows, candidates):
        out = F.linear(rows.to_mkldnn(), candidates).to_dense()
    else:  # the same product with no copy of its result, as torch.compile calls it
        out = torch.ops.mkldnn._linear_pointwise(rows, candidates, None, "none", [], "")
    return out[:1] if len(queries) == 1 else out


def _in_whole_tiles(queries: Tensor, candidates: Tensor) -> Tensor:
    """BLAS sums the rows and columns that do not fill a tile in another order, so none is left."""
    rows = F.pad(queries, (0, 0, 0, -len(queries) % _TILE_ROWS))
    whole, rest = len(candidates) // _TILE_COLUMNS * _TILE_COLUMNS, len(candidates) % _TILE_COLUMNS
    out = rows.new_empty(len(rows), len(candidates))
    torch.mm(rows, candidates[:whole].contiguous().T, out=out[:, :whole])
    last = F.pad(candidates[whole:], (0, 0, 0, _TILE_COLUMNS - rest))
    out[:, whole:] = (rows @ last.T)[:, :rest]
    return out[: len(queries)]


@cache
def _whole_tiles_round_alike(threads: int) -> bool:
    """They do with MKL, and do not with OpenBLAS, so this machine's library is tried once."""
    generator = torch.Generator().manual_seed(0)
    for width in (7, 33, 200, 1001):
        query, candidate = torch.randn(2, 1, width, generator=generator, dtype=torch.float32)
        scores = [
            _in_whole_tiles(query.repeat(rows, 1), candidate.repeat(columns, 1)).flatten()
            for rows, columns in product((1, 20, 130), (5, 101, 1003))
        ]
        if len(torch.cat(scores).unique()) > 1:
            return False
    return True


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

"""A product of queries and candidates whose backward pass costs a fraction of the exact one."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.product import inner, wide_dtype


def _draw(grad: Tensor, samples: int) -> tuple[Tensor, Tensor]:
    """`[b, samples]` columns and weights, which on average add up to each row of `grad`.

    A column is drawn in proportion to its size. The draws are evenly spaced from a random start,
    so a large entry is never missed.
    """
    bounds = grad.abs().cumsum(dim=1, dtype=wide_dtype(grad))
    share = bounds[:, -1:] / samples
    points = share * (torch.rand_like(share) + torch.arange(samples, device=grad.device))
    column = torch.searchsorted(bounds, points, right=True).clamp_(max=grad.size(1) - 1)
    return column, share * grad.gather(1, column).sign()


def _weighted_rows(table: Tensor, index: Tensor, start: Tensor | None, weight: Tensor) -> Tensor:
    weight = weight.to(table.dtype)
    return F.embedding_bag(index, table.detach(), start, mode="sum", per_sample_weights=weight)


class _SampledInner(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, candidates: Tensor, samples: int) -> Tensor:
        ctx.samples = samples
        ctx.save_for_backward(queries, candidates)
        return inner(queries, candidates)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        queries, candidates = ctx.saved_tensors
        column, weight = _draw(grad, ctx.samples)
        to_queries = _weighted_rows(candidates, column, None, weight)
        column, order = column.flatten().sort(stable=True)
        start = torch.searchsorted(column, torch.arange(len(candidates), device=grad.device))
        to_candidates = _weighted_rows(queries, order // ctx.samples, start, weight.take(order))
        return to_queries, to_candidates, None


def sampled_inner(queries: Tensor, candidates: Tensor, samples: int) -> Tensor:
    """`inner`, with an unbiased gradient from `samples` candidates for each query.

    A ranking loss pushes hard on few of a query's candidates, and the exact backward pass spends
    twice the forward pass's time on all of them. With 0 samples, with no more candidates than
    samples, or with several groups, the gradient is exact.
    """
    if queries.dim() == 3 and len(queries) == 1:
        return sampled_inner(queries.squeeze(0), candidates.squeeze(0), samples).unsqueeze(0)
    if not queries.dim() == candidates.dim() == 2 or not 0 < samples < len(candidates):
        return inner(queries, candidates)
    return _SampledInner.apply(queries, candidates, samples)

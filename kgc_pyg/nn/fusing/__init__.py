"""Formulas that act on each number of a row, written once and run in one of two ways.

torch's operators run them anywhere, with a pass over memory for each operator. In a large training
step on a CPU those passes cost more than the matrix products, so numba runs one loop instead.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.product import wide_dtype, working_dtype

#: Below this many numbers in an argument, a loop does not repay the time to load it.
LEAST_FUSED = 2**16
_FUNCTIONS = SimpleNamespace(
    cos=torch.cos, sin=torch.sin, exp=torch.exp, sigmoid=torch.sigmoid, softplus=F.softplus
)


class Result(NamedTuple):
    """What a formula gives.

    Attributes:
        parts: Are joined into one vector for each row, in the type that products are taken in.
        sums: Are each summed over the row.
        maxima: Give the row's largest value, with no gradient.
    """

    parts: Sequence[Any] = ()
    sums: Sequence[Any] = ()
    maxima: Sequence[Any] = ()


class Rows(NamedTuple):
    """`table[position]`, which a loop reads in place. All of one call share their `position`."""

    table: Tensor
    position: Tensor


def split(x: Tensor, parts: int) -> Tensor:
    """`[b, parts, k]`, which a formula gets as a list of `parts` values."""
    return x.unflatten(1, (parts, -1))


def fused(formula: Callable[..., Result]) -> Callable[..., tuple[Tensor, ...]]:
    """Makes a function of tensors from a formula of single numbers.

    The formula's first argument has the functions that it may use: `cos`, `sin`, `exp`, `sigmoid`
    and `softplus`. It may also use arithmetic, and powers that are multiples of a half.

    The function's first argument is `[b, k]` or `[b, parts, k]`. Each other is such a tensor or
    `Rows`, a `[1, k]` tensor that needs no gradient, a `[b]` tensor, or a number. It returns the
    vector if there are parts, then the sums, and then the maxima.
    """

    @wraps(formula)
    def call(*arguments: Any) -> tuple[Tensor, ...]:
        if not _worth_a_loop(arguments):
            return _with_operators(formula, arguments)
        from kgc_pyg.nn.fusing.autograd import in_one_loop  # numba is slow to import

        return in_one_loop(formula, arguments)

    return call


def _worth_a_loop(arguments: Sequence[Any]) -> bool:
    """Never when ranking, where a candidate must round alike in a large block and a small one."""
    first = arguments[0]
    return (
        first.requires_grad
        and torch.is_grad_enabled()
        and not torch.compiler.is_compiling()
        and first.is_cpu
        and first.numel() >= LEAST_FUSED
        and first.dtype in (torch.float32, torch.bfloat16)
        and working_dtype(first) != torch.float16
    )


def _with_operators(formula: Callable[..., Result], arguments: Sequence[Any]) -> tuple[Tensor, ...]:
    dtype = wide_dtype(arguments[0])

    def value(x: Any) -> Any:
        if isinstance(x, Rows):
            x = x.table.index_select(0, x.position)
        if not isinstance(x, Tensor):
            return x
        # A CPU converts bytes with vector instructions, but not truth values.
        x = (x.view(torch.uint8) if x.dtype == torch.bool else x).to(dtype)
        return x.unbind(1) if x.dim() == 3 else x[:, None] if x.dim() == 1 else x

    parts, sums, maxima = formula(_FUNCTIONS, *map(value, arguments))
    vector = [x.to(working_dtype(arguments[0])) for x in parts]
    totals = [x.sum(dim=1) for x in sums] + [x.detach().amax(dim=1) for x in maxima]
    return (torch.cat(vector, dim=1), *totals) if parts else tuple(totals)

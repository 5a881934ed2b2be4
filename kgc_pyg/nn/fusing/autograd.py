"""Running a formula's loops on tensors, as one step of autograd."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from kgc_pyg.compiled import even_shares, on_each_thread
from kgc_pyg.nn.fusing import Rows
from kgc_pyg.nn.fusing.loops import Argument, Loops, loops
from kgc_pyg.nn.product import working_dtype


def _array(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return np.float32(x)
    x = x.detach().contiguous()
    x = x.unsqueeze(1) if x.dim() == 2 else x
    kinds = {torch.bfloat16: torch.uint16, torch.bool: torch.uint8}
    return x.view(kinds.get(x.dtype, x.dtype)).numpy()


def _described(x: Any, rows: int) -> Argument:
    x, row = (x.table, "index[i]") if isinstance(x, Rows) else (x, "i")
    if not isinstance(x, Tensor):
        return Argument()
    row = "0" if row == "i" and len(x) != rows else row
    return Argument(row, x.size(1) if x.dim() == 3 else x.dim() - 1, x.dim() == 3, x.requires_grad)


class _Formula(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, pair: Loops, described: Sequence[Argument], index: Tensor, *values: Any
    ) -> tuple[Tensor, Tensor]:
        first = values[0]
        rows, width = len(first), first.size(-1)
        vector = first.new_empty(rows, pair.parts, width, dtype=working_dtype(first))
        totals = first.new_empty(pair.sums + pair.maxima, rows, dtype=torch.float32)
        ctx.pair, ctx.described, ctx.index = pair, described, index.contiguous().numpy()
        ctx.numbers = [None if isinstance(x, Tensor) else x for x in values]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in values))
        arrays = [*map(_array, values), _array(vector), totals.numpy()]
        shares = even_shares(rows)
        on_each_thread(lambda share: pair.forward(share, ctx.index, width, *arrays), shares)
        return vector, totals

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, to_vector: Tensor, to_totals: Tensor) -> tuple[Tensor | None, ...]:
        values = [y if x is None else x for x, y in zip(ctx.saved_tensors, ctx.numbers)]
        gradients = [_room(x, argument) for x, argument in zip(values, ctx.described)]
        arrays = [*map(_array, values), _array(to_vector), to_totals.contiguous().numpy()]
        arrays += [_array(x) for x in gradients if x is not None]
        rows, width, threads = len(values[0]), values[0].size(-1), torch.get_num_threads()
        if len(ctx.index):  # one thread adds to each row of a table
            shares = [np.flatnonzero(ctx.index % threads == n) for n in range(threads)]
        else:
            shares = even_shares(rows)
        on_each_thread(lambda share: ctx.pair.backward(share, ctx.index, width, *arrays), shares)
        return None, None, None, *gradients


def _room(x: Any, argument: Argument) -> Tensor | None:
    """For the gradient of `x`. What is summed is held in float32."""
    if not argument.needs_gradient:
        return None
    if argument.row == "i" and argument.parts:
        return x.new_empty(x.shape)
    return x.new_zeros(x.shape, dtype=torch.float32)


def in_one_loop(formula: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Tensor, ...]:
    described = tuple(_described(x, len(arguments[0])) for x in arguments)
    none = torch.empty(0, dtype=torch.long)
    index = next((x.position for x in arguments if isinstance(x, Rows)), none)
    values = [x.table if isinstance(x, Rows) else x for x in arguments]
    pair = loops(formula, described)
    vector, totals = _Formula.apply(pair, described, index, *values)
    totals = (*totals[: pair.sums], *totals[pair.sums :].detach())
    return (vector.flatten(1), *totals) if pair.parts else totals

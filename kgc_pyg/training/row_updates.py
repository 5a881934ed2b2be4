"""AdamW on a CPU for a sparse gradient, in one pass over each row and with no copy of it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgc_pyg.compiled import compiled, even_shares, on_each_thread


def _update(
    share: Any,
    rows: Any,
    bounds: Any,
    order: Any,
    values: Any,
    weight: Any,
    mean: Any,
    square: Any,
    numbers: Any,
) -> None:
    """`rows[n]` has the sum of the `values` at `order[bounds[n] : bounds[n + 1]]` as gradient."""
    rate, kept, beta1, beta2, correction, eps = numbers
    one, grad = np.float32(1), np.empty(weight.shape[1], np.float32)
    for n in share:
        row = rows[n]
        grad[:] = 0
        for entry in order[bounds[n] : bounds[n + 1]]:
            for j in range(len(grad)):
                grad[j] += values[entry, j]
        for j in range(len(grad)):
            first = beta1 * mean[row, j] + (one - beta1) * grad[j]
            second = beta2 * square[row, j] + (one - beta2) * grad[j] * grad[j]
            mean[row, j], square[row, j] = first, second
            change = rate * first / (np.sqrt(second) * correction + eps)
            weight[row, j] = kept * weight[row, j] - change


_compiled_update = compiled(_update, fastmath=True)


def update_rows(
    tensors: list[Tensor],
    grad: Tensor,
    step: int,
    every_row: bool,
    *,
    lr: float,
    weight_decay: float,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    """Changes a table and its two moments: in the gradient's rows, or else in `every_row`."""
    used = grad._indices()[0].numpy()
    order = np.argsort(used, kind="stable")
    rows = np.arange(len(grad)) if every_row else np.unique(used)
    bounds = np.append(np.searchsorted(used[order], rows), len(used))
    rate, correction = lr / (1 - beta1 ** (step + 1)), (1 - beta2 ** (step + 1)) ** -0.5
    numbers = tuple(map(np.float32, (rate, 1 - lr * weight_decay, beta1, beta2, correction, eps)))
    arrays = [x.detach().numpy() for x in (grad._values().contiguous(), *tensors)]
    on_each_thread(
        lambda share: _compiled_update(share, rows, bounds, order, *arrays, numbers),
        even_shares(len(rows)),
    )
    torch.autograd.graph.increment_version(tensors[0])

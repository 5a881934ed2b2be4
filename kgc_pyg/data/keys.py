"""Rows of ids as single integers, which sort, search and compare in one step."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def pack(columns: Sequence[Any], sizes: Sequence[int]) -> Any:
    """One key for each row. Keys sort as the rows do, first column first.

    Args:
        columns: Tensors, arrays or integers, which broadcast.
        sizes: A bound on the ids of each column after the first.
    """
    key = columns[0]
    for column, size in zip(columns[1:], sizes, strict=True):
        key = key * size + column
    return key


def unpack(keys: Any, sizes: Sequence[int]) -> tuple[Any, ...]:
    """The columns that `pack` made `keys` from."""
    columns = []
    for size in reversed(sizes):
        columns.append(keys % size)
        keys = keys // size
    return keys, *reversed(columns)


def places(keys: Tensor) -> Tensor:
    """For each key, how many equal ones come before it."""
    ordered, order = keys.sort(stable=True)
    place = torch.arange(len(keys)) - torch.searchsorted(ordered, ordered)
    return torch.empty_like(place).scatter_(0, order, place)

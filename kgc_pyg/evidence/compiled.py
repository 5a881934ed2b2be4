"""Compiling loops with numba, and sharing them among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
import torch

Result = TypeVar("Result")


def compiled(function: Callable[..., Any]) -> Any:
    """Compiles on first use, keeps the code on disk, and lets other threads run meanwhile."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def in_threads(job: Callable[[slice], Result], size: int, piece: int) -> list[Result]:
    """`job` on each `piece` of `range(size)`. The result does not depend on the threads."""
    pieces = [slice(start, start + piece) for start in range(0, max(size, 1), piece)]
    if len(pieces) == 1:
        return [job(pieces[0])]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(job, pieces))

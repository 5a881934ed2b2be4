"""Compiling loops with numba, and sharing them among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numba
import torch

Result = TypeVar("Result")


def compiled(function: Callable[..., Any]) -> Any:
    """Compiles on first use, keeps the code on disk, and lets other threads run meanwhile."""
    loop = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles
        loop.enable_caching()
    return loop


def in_threads(job: Callable[[slice], Result], size: int, piece: int) -> list[Result]:
    """`job` on each `piece` of `range(size)`. The result does not depend on the threads."""
    pieces = [slice(start, start + piece) for start in range(0, max(size, 1), piece)]
    if len(pieces) == 1:
        return [job(pieces[0])]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(job, pieces))

"""Compiling loops with numba, and sharing them among threads."""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np
import torch


def compiled(function: Callable[..., Any], fastmath: bool = False) -> Any:
    """Compiles on first use, keeps the code on disk, and lets other threads run meanwhile."""
    loop = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles
        loop.enable_caching()
    return loop


def in_threads[Result](job: Callable[[slice], Result], size: int, piece: int) -> list[Result]:
    """`job` on each `piece` of `range(size)`. The result does not depend on the threads."""
    pieces = [slice(start, start + piece) for start in range(0, max(size, 1), piece)]
    if len(pieces) == 1:
        return [job(pieces[0])]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(job, pieces))


@cache
def _torch_threads() -> Any:
    """OpenMP's call that runs a function on torch's own threads, or `None` where it has none."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def even_shares(size: int) -> list[np.ndarray]:
    """`range(size)` in one run for each of torch's threads."""
    threads = torch.get_num_threads()
    return [np.arange(size * i // threads, size * (i + 1) // threads) for i in range(threads)]


def on_each_thread(job: Callable[[Any], object], shares: Sequence[Any]) -> None:
    """`job` on each share at once, for short work between torch's operators.

    After an operator, torch's threads spin for a while. New threads would have to compete with
    them, so the work goes to those threads where it can.
    """
    left, errors = iter(shares), list[BaseException]()

    def work(_: object = None) -> None:
        try:
            for share in left:
                job(share)
        except BaseException as error:  # none can pass through C, not even an interrupt
            errors.append(error)

    if len(shares) == 1:
        work()
    elif run := _torch_threads():
        run(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(work), None, len(shares), 0)
    else:
        in_threads(work, len(shares), 1)
    if errors:
        raise errors[0]

"""Data-parallel training on `torch.distributed`."""

import math
import os
from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from kgc_pyg.errors import InputError


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, or else CUDA where there is one. Under torchrun, this process's GPU."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"The device is cpu, cuda or cuda:N, not {name!r}.")
    if device.type == "cuda":
        index = int(os.environ.get("LOCAL_RANK", 0)) if device.index is None else device.index
        if index >= torch.cuda.device_count():
            raise InputError(f"There is no CUDA device {index} here. Use --device cpu.")
        return torch.device("cuda", index)
    return device


def join(device: torch.device) -> tuple[int, int]:
    """Joins the job that torchrun started, if any. Returns the rank and the number of processes."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return world()


def world() -> tuple[int, int]:
    joined = dist.is_available() and dist.is_initialized()
    return (dist.get_rank(), dist.get_world_size()) if joined else (0, 1)


def core_minutes(max_minutes: float | None, device: torch.device) -> float:
    """What a time limit allows of a CPU's work. It leaves a GPU time for any default model."""
    if max_minutes is None or device.type != "cpu":
        return math.inf
    return max_minutes * torch.get_num_threads() * world()[1]


def from_first(value: Any) -> Any:
    """The first process's `value`, on every process."""
    shared = [value]
    if world()[1] > 1:
        dist.broadcast_object_list(shared, 0)
    return shared[0]


def sum_gradients(parameters: Iterable[Tensor], extra: Tensor) -> Tensor:
    """Sums each gradient over the processes, and in the same exchange `extra`, which it returns."""
    dense = []
    for parameter in parameters:
        if parameter.grad is not None and parameter.grad.is_sparse:
            parameter.grad = _gather_rows(parameter.grad)
        elif parameter.grad is not None:
            dense.append(parameter.grad)
    flat = torch.cat([extra, *(grad.flatten() for grad in dense)])
    dist.all_reduce(flat)
    total, *parts = flat.split([len(extra), *(grad.numel() for grad in dense)])
    for grad, part in zip(dense, parts):
        grad.copy_(part.view_as(grad))
    return total


def _gather_rows(grad: Tensor) -> Tensor:
    """Exchanges the used rows alone. NCCL has no sparse sum of its own."""
    rows, values = grad._indices()[0], grad._values()
    longest = rows.new_tensor([len(rows)])
    dist.all_reduce(longest, dist.ReduceOp.MAX)
    # Padding adds zeros to a row that is in use anyway.
    missing = int(longest) - len(rows)
    rows = torch.cat([rows, rows[:1].expand(missing)])
    values = torch.cat([values, values.new_zeros(missing, values.size(1))])
    gathered = []
    for part in (rows, values):
        gathered.append(part.new_empty(dist.get_world_size() * len(part), *part.shape[1:]))
        dist.all_gather(list(gathered[-1].chunk(dist.get_world_size())), part)
    return torch.sparse_coo_tensor(
        gathered[0][None], gathered[1], grad.shape, check_invariants=False
    )

"""Asking a model for the values that a figure shows."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from kgc_pyg.errors import InputError
from kgc_pyg.evaluation import inference
from kgc_pyg.nn.protocol import figure_values
from kgc_pyg.run import Run


def model_values(run: Run, name: str, wanted: str) -> Callable[..., Tensor]:
    """One of a model's `figure_values`, giving tensors on the CPU. `wanted` says who has it."""
    function = figure_values(run.model).get(name)
    if function is None:
        raise InputError(f"This figure is of {wanted}, not of {run.record['title']}.")

    def values(*args: Any) -> Tensor:
        with inference(run.model):
            return torch.as_tensor(function(*args)).detach().cpu()

    return values

"""The settings and tensors of format 1, under today's names."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch_geometric.nn import KGEModel


def upgrade_settings(model: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return dict(values)


def upgrade_tensors(model: KGEModel, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return dict(tensors)

"""AdamW that can update only the rows that a step used."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch_geometric.nn import KGEModel

from kgc_pyg.nn import fusing
from kgc_pyg.nn.protocol import entity_tables, rate_factors, relation_tables
from kgc_pyg.training.recipe import Recipe
lazy from kgc_pyg.training.row_updates import update_rows  # numba is slow to import


def _row_totals(rows: Tensor, values: Tensor) -> Tensor:
    """Gives each entry of a sparse gradient the sum of all entries of its row.

    Repeats then make the same update. `unique` would instead make the host wait for a GPU.
    """
    group = torch.searchsorted(rows.sort().values, rows)
    return torch.zeros_like(values).index_add_(0, group, values).index_select(0, group)


def _suits_row_updates(table: Tensor) -> bool:
    suits = table.is_cpu and table.dtype == torch.float32 and table.dim() == 2
    return suits and table.numel() >= fusing.LEAST_FUSED


def _adamw(tensors: list[Tensor], grad: Tensor, step: int, options: dict[str, Any]) -> None:
    parameter, mean, square = ([x] for x in tensors)
    steps = [torch.full((), step, dtype=torch.float32, device=grad.device)]
    fixed: dict[str, Any] = {"fused": True, "amsgrad": False, "maximize": False}
    adamw(parameter, [grad], mean, square, [], steps, **fixed, **options)


class RowAdam:
    """With `recipe.sparse`, a row's weights, moments and decay wait until the row is next used.

    torch's `SparseAdam` does much the same, but takes no dense gradient and has no fused kernel.
    """

    def __init__(self, model: KGEModel, recipe: Recipe) -> None:
        self.recipe = recipe
        self.parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        self.entity_tables = {f"{name}.weight" for name in entity_tables(model)}
        self.relation_tables = {f"{name}.weight" for name in relation_tables(model)}
        self.rate_factors = rate_factors(model)
        self.state = {
            f"{moment}.{name}": torch.zeros_like(parameter)
            for name, parameter in self.parameters.items()
            for moment in ("mean", "square")
        }
        self._dense: dict[str, Tensor] = {}

    @torch.no_grad()
    def step(self, step: int, rate: float) -> None:
        """Applies and clears the gradients. `step` counts from 0, and `rate` scales `lr`."""
        for name, parameter in self.parameters.items():
            grad, parameter.grad = parameter.grad, None
            tensors = [parameter, self.state[f"mean.{name}"], self.state[f"square.{name}"]]
            if grad is None:
                continue
            options = self._options(name, rate)
            if not grad.is_sparse:
                _adamw(tensors, grad.contiguous(), step, options)
            elif _suits_row_updates(parameter):
                update_rows(tensors, grad, step, not self.recipe.sparse, **options)
            elif self.recipe.sparse:
                rows = grad._indices()[0]
                parts = [tensor.index_select(0, rows) for tensor in tensors]
                _adamw(parts, _row_totals(rows, grad._values()), step, options)
                for tensor, part in zip(tensors, parts):
                    tensor.index_copy_(0, rows, part)
            else:  # a buffer that stays zero between steps saves allocating a table each time
                if name not in self._dense:
                    self._dense[name] = torch.zeros_like(parameter)
                dense, rows = self._dense[name], grad._indices()[0]
                _adamw(tensors, dense.index_add_(0, rows, grad._values()), step, options)
                dense.index_fill_(0, rows, 0)

    def _options(self, name: str, rate: float) -> dict[str, float]:
        recipe, table = self.recipe, name in self.entity_tables
        factor = 1 if table else recipe.shared_lr_factor
        factor *= recipe.relation_lr_factor if name in self.relation_tables else 1
        factor *= self.rate_factors.get(name, 1)
        return {
            "lr": rate * recipe.lr * factor,
            "weight_decay": recipe.weight_decay if table else 0.0,
            "beta1": recipe.momentum,
            "beta2": 0.999,
            "eps": 1e-12,
        }

"""AdamW that can update only the rows that a step used."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch_geometric.nn import KGEModel

from kgc_pyg.nn.protocol import entity_tables, rate_factors, relation_tables
from kgc_pyg.training.recipe import Recipe


def _row_totals(rows: Tensor, values: Tensor) -> Tensor:
    """Gives each entry of a sparse gradient the sum of all entries of its row.

    Repeats then make the same update. `unique` would instead make the host wait for a GPU.
    """
    group = torch.searchsorted(rows.sort().values, rows)
    return torch.zeros_like(values).index_add_(0, group, values).index_select(0, group)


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
            if not grad.is_sparse:
                self._update(name, tensors, grad.contiguous(), step, rate)
            elif self.recipe.sparse:
                rows = grad._indices()[0]
                parts = [tensor.index_select(0, rows) for tensor in tensors]
                self._update(name, parts, _row_totals(rows, grad._values()), step, rate)
                for tensor, part in zip(tensors, parts):
                    tensor.index_copy_(0, rows, part)
            else:  # a buffer that stays zero between steps saves allocating a table each time
                if name not in self._dense:
                    self._dense[name] = torch.zeros_like(parameter)
                dense, rows = self._dense[name], grad._indices()[0]
                self._update(name, tensors, dense.index_add_(0, rows, grad._values()), step, rate)
                dense.index_fill_(0, rows, 0)

    def _update(
        self, name: str, tensors: list[Tensor], grad: Tensor, step: int, rate: float
    ) -> None:
        recipe, table = self.recipe, name in self.entity_tables
        factor = 1 if table else recipe.shared_lr_factor
        factor *= recipe.relation_lr_factor if name in self.relation_tables else 1
        factor *= self.rate_factors.get(name, 1)
        parameter, mean, square = tensors
        adamw(
            [parameter],
            [grad],
            [mean],
            [square],
            [],
            [torch.full((), step, dtype=torch.float32, device=grad.device)],
            fused=True,
            amsgrad=False,
            beta1=recipe.momentum,
            beta2=0.999,
            lr=rate * recipe.lr * factor,
            weight_decay=recipe.weight_decay if table else 0.0,
            eps=1e-12,
            maximize=False,
        )

"""Fitting the rows of new entities and relations, with the rest of a model held still."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.nn import protocol
from kgc_pyg.training.loop import seeded, sparse_gradients
from kgc_pyg.training.objective import Objective
from kgc_pyg.training.recipe import Recipe

_ENTITY_RATE, _RELATION_RATE = 0.05, 0.2  # times the spread of a table
_LEAST_FACTS = 64
_OLD_FACTS = 512
# This loss shares one weight among a query's negatives, so each pushes back less than under a
# softmax. With this factor, new entities come first about as often as after a full run.
_NEGATIVE_SAMPLING_FACTOR = 8


def fit_new_rows(
    model: KGEModel,
    graph: KnowledgeGraph,
    recipe: Recipe,
    seed: int,
    steps: int,
    entities: Tensor,
    relations: Tensor | None = None,
    most: int | None = None,
) -> None:
    """Takes some steps on the model's own loss, over the training facts that have a new name.

    Args:
        entities, relations: Whether each is new.
        most: The most facts in a step. By default, each step has them all.
    """
    if relations is None:
        relations = entities.new_zeros(graph.num_relations)
    device = protocol.device_of(model)
    is_own = entities[graph.edge_index].any(dim=0) | relations[graph.edge_type]
    own, others, newcomers = (x.nonzero()[:, 0].to(device) for x in (is_own, ~is_own, entities))
    parts = [
        (table.weight, new.repeat(table.num_embeddings // len(new)).to(device), rate)
        for tables, new, rate in (
            (protocol.entity_tables(model), entities, _ENTITY_RATE),
            (protocol.relation_tables(model), relations, _RELATION_RATE),
        )
        for table in tables.values()
        if new.any() and table.weight.requires_grad
    ]
    if not (len(own) and parts):
        return
    tables, index = [x for x, _, _ in parts], [new.nonzero()[:, 0] for _, new, _ in parts]
    rows = [table.data[i] for table, i in zip(tables, index)]
    rates = (rate * _spread(table.data[~new]) for table, new, rate in parts)
    optimizer = torch.optim.Adam([{"params": [x], "lr": y} for x, y in zip(rows, rates)], eps=1e-12)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    objective = Objective(model, graph, replace(recipe, group_size=0, compile=False))
    with seeded(device, seed), sparse_gradients(model), torch.enable_grad():
        for _ in range(steps):
            for x in rows:
                x.grad = torch.zeros_like(x)
            for loss in _losses(objective, own, others, newcomers, most):
                for x, i, grad in zip(rows, index, torch.autograd.grad(loss, tables)):
                    x.grad += grad.index_select(0, i).to_dense()  # type: ignore[operator]
            optimizer.step()
            schedule.step()
            for table, i, x in zip(tables, index, rows):
                table.data[i] = x


def _spread(rows: Tensor) -> float:
    return rows.std(dim=0).mean().item() if len(rows) > 1 else 0.0


def _some(index: Tensor, most: int | None) -> Tensor:
    return index[torch.randperm(len(index), device=index.device)[:most]]


def _losses(
    objective: Objective, own: Tensor, others: Tensor, newcomers: Tensor, most: int | None
) -> Iterator[Tensor]:
    """Parts whose sum is an estimate of the loss of all facts, as far as new rows bear on it."""
    # A few facts are repeated, so that each is asked from both sides in every step.
    index = _some(own, most).repeat(max(_LEAST_FACTS // len(own), 1))
    for part in index.split(objective.recipe.batch_size):
        yield objective(objective.sample(part)) * len(part) / len(index)
    if not (len(others) and len(newcomers)):
        return
    # A new entity is a wrong answer to nearly every old query. One that was only ever the right
    # answer would come to score too well.
    drawn = torch.randint(len(others), (_OLD_FACTS,), device=others.device)
    batch, weight = objective.sample(others[drawn]), len(others) / len(own)
    if batch.negatives is not None:  # they are put in more often than chance would, and count less
        size = batch.negatives.size(1)
        chosen = _some(newcomers, max(size // 4, 1))
        batch.negatives[0, : len(chosen)] = chosen
        weight *= min(size / objective.sampler.num_nodes * len(newcomers) / len(chosen), 1)
    if objective.recipe.loss == "negative-sampling":
        weight *= _NEGATIVE_SAMPLING_FACTOR
    yield weight * objective(batch)

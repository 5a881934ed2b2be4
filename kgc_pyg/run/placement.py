"""Placing new entities in a trained model, with everything else held still."""

import copy
from dataclasses import replace

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples, both_sides, expand
from kgc_pyg.errors import InputError
from kgc_pyg.nn.kge.graph_model import GraphModel
from kgc_pyg.training.loop import reseed, seeded, sparse_gradients
from kgc_pyg.training.models import entity_tables
from kgc_pyg.training.objective import Objective
from kgc_pyg.training.recipe import Recipe

_PEERS = 200
_EPOCHS = 60
_RATE = 0.05


def grown_graph(graph: KnowledgeGraph, names: list[str], x: Tensor | None) -> KnowledgeGraph:
    """The graph with more entities, which are in no triple yet."""
    grown = copy.copy(graph)
    grown.entity_names = [*graph.entity_names, *names]
    grown.num_nodes = len(grown.entity_names)
    if "entity_labels" in graph:
        grown.entity_labels = [*graph.entity_labels, *names]
    if graph.x is not None:
        grown.x = torch.cat(
            [graph.x, graph.x.new_zeros(len(names), graph.x.size(1)) if x is None else x]
        )
    if "node_type" in graph:
        del grown.node_type
    return grown


def _peers(graph: KnowledgeGraph, facts: Tensor, old: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each new entity, old ones that share a fact with it or, failing that, a relation.

    Returns the new entity, the peer and a weight. Each fact has a total weight of 1.
    """
    size = graph.num_relations
    head, rel, tail = facts.T
    anchor, relation, entity = both_sides((head, rel, tail), size)
    anchor, relation, entity = (x[entity >= old] for x in (anchor, relation, entity))
    known = KnownTriples(graph.triples("train"), graph.num_nodes, size)
    start, count = (
        torch.searchsorted(known.keys, known.key(anchor, relation)),
        known.count(anchor, relation),
    )

    _, relations, answers = both_sides(graph.triples("train"), size)
    uses = relations.bincount(minlength=2 * size)
    pool = torch.cat([known.keys % graph.num_nodes, answers[relations.argsort(stable=True)]])
    start = torch.where(count > 0, start, len(known.keys) + (uses.cumsum(0) - uses)[relation])
    count = torch.where(count > 0, count, uses[relation])

    taken = count.clamp(max=_PEERS)
    fact, i = expand(torch.zeros_like(taken), taken)
    return entity[fact] - old, pool[start[fact] + i * count[fact] // taken[fact]], 1 / taken[fact]


def place(
    model: KGEModel, graph: KnowledgeGraph, facts: Tensor, recipe: Recipe, seed: int
) -> KGEModel:
    """A copy of `model` with the entities that `graph` has gained, fitted to `[n, 3]` facts.

    Each starts as the mean of its peers, and then takes a few small steps on the model's own loss.
    A graph model passes no messages to or from it, so that no other entity changes.
    """
    old, device = model.num_nodes, next(model.parameters()).device
    rows = [name for name, p in model.named_parameters() if p.shape[:1] == (old,)]
    tables = entity_tables(model)
    if not isinstance(model, GraphModel) and old not in (
        model.num_relations,
        model.hidden_channels,
    ):
        for name in set(rows) - {f"{table}.weight" for table in tables}:
            raise InputError(f"Cannot add entities: {name} is not an Embedding named node_emb*.")
    model = copy.deepcopy(model).eval().requires_grad_(False)
    tables, added = entity_tables(model), graph.num_nodes - old
    entity, peer, weight = (x.to(device) for x in _peers(graph, facts, old))
    total = weight.new_zeros(added).index_add_(0, entity, weight).clamp(min=1e-9)
    spreads = []
    for table in tables.values():
        source = table.weight.data
        if isinstance(model, GraphModel):
            source = model.isolated_equivalents()
        start = source.new_zeros(added, source.size(1))
        start.index_add_(0, entity, source[peer] * (weight / total[entity])[:, None])
        spreads.append(source.std(dim=0).mean().nan_to_num().item())
        table.weight = torch.nn.Parameter(torch.cat([table.weight.data, start]))
        table.num_embeddings = graph.num_nodes
    model.num_nodes = graph.num_nodes
    if isinstance(model, GraphModel):
        model.grow(graph.x)

    first = graph.num_edges
    graph.edge_index = torch.cat([graph.edge_index, facts[:, [0, 2]].T], dim=1)
    graph.edge_type = torch.cat([graph.edge_type, facts[:, 1]])
    objective = Objective(model, graph, replace(recipe, group_size=0, compile=False))
    new = [table.weight.data[old:] for table in tables.values()]  # views
    groups = [{"params": [x], "lr": _RATE * spread} for x, spread in zip(new, spreads)]
    optimizer = torch.optim.Adam(groups, eps=1e-12)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, _EPOCHS)
    # A few facts are repeated, so that each is asked from both sides in every step.
    index = torch.arange(first, graph.num_edges, device=device).repeat(max(64 // len(facts), 1))
    with seeded(device, seed), sparse_gradients(model):
        for epoch in range(_EPOCHS):
            reseed(device, seed, epoch)
            for batch in index.split(recipe.batch_size):
                objective(objective.sample(batch)).backward()
            for x, table in zip(new, tables.values()):
                grad, table.weight.grad = table.weight.grad, None
                x.grad = grad.narrow_copy(0, old, added).to_dense()  # type: ignore[union-attr]
            optimizer.step()
            schedule.step()
    return model.requires_grad_(True)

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
from kgc_pyg.nn.protocol import belong_to, device_of, entity_tables
from kgc_pyg.training.loop import seeded, sparse_gradients
from kgc_pyg.training.models import CUSTOM, describe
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


def _grown_model(model: KGEModel, graph: KnowledgeGraph, facts: Tensor) -> KGEModel:
    """A copy in which each new entity is the mean of its peers."""
    old, added = model.num_nodes, graph.num_nodes - model.num_nodes
    tables = {f"{name}.weight" for name in entity_tables(model)}
    if describe(model)[0] == CUSTOM and old not in (model.num_relations, model.hidden_channels):
        for name, parameter in model.named_parameters():
            if parameter.shape[:1] == (old,) and name not in tables:
                raise InputError(f"Cannot add entities: {name} is no Embedding named node_emb*.")

    model = copy.deepcopy(model).eval().requires_grad_(False)
    entity, peer, weight = (x.to(device_of(model)) for x in _peers(graph, facts, old))
    weight = weight / weight.new_zeros(added).index_add_(0, entity, weight)[entity]
    for table in entity_tables(model).values():
        source = model.isolated_equivalents() if isinstance(model, GraphModel) else table.weight
        start = source.new_zeros(added, source.size(1))
        start.index_add_(0, entity, source[peer] * weight[:, None])
        table.weight = torch.nn.Parameter(torch.cat([table.weight, start]))
        table.num_embeddings = graph.num_nodes
    model.num_nodes = graph.num_nodes
    if isinstance(model, GraphModel):
        model.grow(graph.x)
    return model


def place(
    model: KGEModel, graph: KnowledgeGraph, facts: Tensor, recipe: Recipe, seed: int
) -> KGEModel:
    """Adds `[n, 3]` facts to a grown `graph`, and returns a copy of `model` fitted to them.

    Only the new entities' rows move, in small steps on the model's own loss. A graph model passes
    no messages to or from them, so no other entity changes.
    """
    old, first, device = model.num_nodes, graph.num_edges, device_of(model)
    model = _grown_model(model, graph, facts)
    graph.edge_index = torch.cat([graph.edge_index, facts[:, [0, 2]].T], dim=1)
    graph.edge_type = torch.cat([graph.edge_type, facts[:, 1]])
    belong_to(model, graph)

    objective = Objective(model, graph, replace(recipe, group_size=0, compile=False))
    tables = [table.weight for table in entity_tables(model).values()]
    new = [table.data[old:] for table in tables]  # views
    spreads = (table.data[:old].std(dim=0).mean().nan_to_num().item() for table in tables)
    groups = [{"params": [x], "lr": _RATE * spread} for x, spread in zip(new, spreads)]
    optimizer = torch.optim.Adam(groups, eps=1e-12)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, _EPOCHS)
    # A few facts are repeated, so that each is asked from both sides in every step.
    index = torch.arange(first, graph.num_edges, device=device).repeat(max(64 // len(facts), 1))
    with seeded(device, seed), sparse_gradients(model):
        for _ in range(_EPOCHS):
            optimizer.zero_grad()
            for batch in index.split(recipe.batch_size):
                grads = torch.autograd.grad(objective(objective.sample(batch)), tables)
                for x, grad in zip(new, grads):
                    part = grad.narrow_copy(0, old, len(x)).to_dense()
                    x.grad = part if x.grad is None else x.grad + part
            optimizer.step()
            schedule.step()
    return model.requires_grad_(True)

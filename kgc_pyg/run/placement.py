"""Placing new entities in a trained model, with everything else held still."""

import copy
from dataclasses import replace

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples, both_sides, expand
from kgc_pyg.data.matching import renumbered
from kgc_pyg.data.types import UNTYPED
from kgc_pyg.errors import InputError
from kgc_pyg.nn import protocol
from kgc_pyg.training.loop import seeded, sparse_gradients
from kgc_pyg.training.models import CUSTOM
from kgc_pyg.training.objective import Objective
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.storage import describe

_PEERS = 200
_EPOCHS = 60
_RATE = 0.05


def grown_graph(graph: KnowledgeGraph, names: list[str], x: Tensor | None) -> KnowledgeGraph:
    """The graph with more entities, which are in no triple and have no type yet."""
    grown = renumbered(graph, [*graph.entity_names, *names], graph.relation_names)
    if x is not None:
        grown.x = torch.cat([graph.x, x.to(graph.x)])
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


def _give_types(graph: KnowledgeGraph, old: int, peers: tuple[Tensor, Tensor, Tensor]) -> None:
    """Each new entity takes the type that is commonest among its peers, if it has any."""
    entity, peer, weight = peers
    votes = weight.new_zeros(graph.num_nodes - old, int(graph.node_type.max()) + 1)
    votes.index_put_((entity, graph.node_type[peer]), weight, accumulate=True)
    most, commonest = votes.max(dim=1)
    new = torch.where(most > 0, commonest, graph.node_type[old:])
    graph.node_type = torch.cat([graph.node_type[:old], new])
    # Growing the graph may have added a name for "no type", which no entity needs now.
    if graph.node_type_names[-1] == UNTYPED and graph.node_type.max() < votes.size(1) - 1:
        graph.node_type_names = graph.node_type_names[:-1]


def _check_growable(model: KGEModel) -> None:
    tables = {f"{name}.weight" for name in protocol.entity_tables(model)}
    size = model.num_nodes
    if describe(model).name == CUSTOM and size not in (model.num_relations, model.hidden_channels):
        for name, tensor in model.state_dict().items():
            if tensor.shape[:1] == (size,) and name not in tables:
                raise InputError(f"Cannot add entities: {name} is no Embedding named node_emb*.")


def _grown_model(
    model: KGEModel, graph: KnowledgeGraph, peers: tuple[Tensor, Tensor, Tensor]
) -> KGEModel:
    """A copy in which each new entity is the mean of its peers."""
    added = graph.num_nodes - model.num_nodes
    model = copy.deepcopy(model).eval().requires_grad_(False)
    entity, peer, weight = (x.to(protocol.device_of(model)) for x in peers)
    weight = weight / weight.new_zeros(added).index_add_(0, entity, weight)[entity]
    sources = protocol.standalone_rows(model)
    for name, table in protocol.entity_tables(model).items():
        start = table.weight.new_zeros(added, table.embedding_dim)
        start.index_add_(0, entity, sources[name][peer] * weight[:, None])
        table.weight = torch.nn.Parameter(torch.cat([table.weight, start]))
        table.num_embeddings = graph.num_nodes
    model.num_nodes = graph.num_nodes
    # The edges stay as they were, so that no message reaches or leaves a new entity.
    protocol.use_graph(model, {"x": graph.x} if "x" in graph else {})
    return model


def place(
    model: KGEModel, graph: KnowledgeGraph, facts: Tensor, recipe: Recipe, seed: int
) -> KGEModel:
    """Adds `[n, 3]` facts to a grown `graph`, and returns a copy of `model` fitted to them.

    Only the new entities' rows move, in small steps on the model's own loss. A graph model passes
    no messages to or from them, so no other entity changes.
    """
    _check_growable(model)
    old, peers = model.num_nodes, _peers(graph, facts, model.num_nodes)
    model = _grown_model(model, graph, peers)
    if "node_type" in graph:
        _give_types(graph, old, peers)
    graph.edge_index = torch.cat([graph.edge_index, facts[:, [0, 2]].T], dim=1)
    graph.edge_type = torch.cat([graph.edge_type, facts[:, 1]])
    protocol.belong_to(model, graph)
    if protocol.entity_tables(model):
        _fit_new_rows(model, graph, old, len(facts), recipe, seed)
    else:  # such a model knows an entity by its facts alone
        protocol.use_graph(model, graph.to_dict())
    return model.requires_grad_(True)


def _fit_new_rows(
    model: KGEModel, graph: KnowledgeGraph, old: int, facts: int, recipe: Recipe, seed: int
) -> None:
    """Trains the rows from `old` on, on the last `facts` triples of the graph."""
    device = protocol.device_of(model)
    objective = Objective(model, graph, replace(recipe, group_size=0, compile=False))
    tables = [table.weight for table in protocol.entity_tables(model).values()]
    new = [table.data[old:] for table in tables]  # views
    spreads = (table.data[:old].std(dim=0).mean().nan_to_num().item() for table in tables)
    groups = [{"params": [x], "lr": _RATE * spread} for x, spread in zip(new, spreads)]
    optimizer = torch.optim.Adam(groups, eps=1e-12)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, _EPOCHS)
    # A few facts are repeated, so that each is asked from both sides in every step.
    index = torch.arange(graph.num_edges - facts, graph.num_edges, device=device)
    index = index.repeat(max(64 // facts, 1))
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

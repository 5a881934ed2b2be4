"""Placing new entities in a trained model, with everything else held still."""

import copy

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples, both_sides, expand
from kgc_pyg.data.matching import renumbered
from kgc_pyg.data.types import UNTYPED
from kgc_pyg.errors import InputError
from kgc_pyg.nn import protocol
from kgc_pyg.run.new_rows import fit_new_rows
from kgc_pyg.training.models import CUSTOM
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.storage import describe

_PEERS = 200
_ROWS = 8192  # gathered at once
_EPOCHS = 60
#: An entity, an old one that is like it, and a weight.
Peers = tuple[Tensor, Tensor, Tensor]


def grown_graph(graph: KnowledgeGraph, names: list[str], x: Tensor | None) -> KnowledgeGraph:
    """The graph with more entities, which are in no triple and have no type yet."""
    grown = renumbered(graph, [*graph.entity_names, *names], graph.relation_names)
    if x is not None:
        grown.x = torch.cat([graph.x, x.to(graph.x)])
    return grown


def add_facts(graph: KnowledgeGraph, facts: Tensor) -> None:
    """Makes `[n, 3]` triples training facts of the graph."""
    graph.edge_index = torch.cat([graph.edge_index, facts[:, [0, 2]].T], dim=1)
    graph.edge_type = torch.cat([graph.edge_type, facts[:, 1]])


def peers_of(graph: KnowledgeGraph, new: Tensor) -> Peers:
    """For each new entity, old ones that share a fact with it or, failing that, a relation.

    Each training fact of a new entity has a total weight of 1.

    Args:
        new: Whether each entity is new.
    """
    size, among_old = graph.num_relations, ~new[graph.edge_index].any(dim=0)
    anchor, relation, entity = both_sides(graph.triples("train"), size)
    anchor, relation, entity = (x[new[entity]] for x in (anchor, relation, entity))
    head, rel, tail = (x[among_old] for x in graph.triples("train"))
    known = KnownTriples((head, rel, tail), graph.num_nodes, size)
    start, count = (
        torch.searchsorted(known.keys, known.key(anchor, relation)),
        known.count(anchor, relation),
    )

    _, relations, answers = both_sides((head, rel, tail), size)
    uses = relations.bincount(minlength=2 * size)
    pool = torch.cat([known.keys % graph.num_nodes, answers[relations.argsort(stable=True)]])
    start = torch.where(count > 0, start, len(known.keys) + (uses.cumsum(0) - uses)[relation])
    count = torch.where(count > 0, count, uses[relation])

    taken = count.clamp(max=_PEERS)
    fact, i = expand(torch.zeros_like(taken), taken)
    return entity[fact], pool[start[fact] + i * count[fact] // taken[fact]], 1 / taken[fact]


def move_to_peers(table: Tensor, rows: Tensor, peers: Peers) -> None:
    """Sets the row of each entity that has peers to the mean of their `rows`."""
    entity, peer, weight = (x.to(table.device) for x in peers)
    weight = weight / weight.new_zeros(len(table)).index_add_(0, entity, weight)[entity]
    table.index_fill_(0, entity.unique(), 0)
    for part in zip(*(x.split(_ROWS) for x in (entity, peer, weight))):
        table.index_add_(0, part[0], rows[part[1]] * part[2][:, None])


def _give_types(graph: KnowledgeGraph, old: int, peers: Peers) -> None:
    """Each new entity takes the type that is commonest among its peers, if it has any."""
    entity, peer, weight = peers
    votes = weight.new_zeros(graph.num_nodes - old, int(graph.node_type.max()) + 1)
    votes.index_put_((entity - old, graph.node_type[peer]), weight, accumulate=True)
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


def _grown_model(model: KGEModel, graph: KnowledgeGraph, peers: Peers) -> KGEModel:
    """A copy in which each new entity is the mean of its peers."""
    added = graph.num_nodes - model.num_nodes
    model = copy.deepcopy(model).eval().requires_grad_(False)
    sources = protocol.standalone_rows(model)
    for name, table in protocol.entity_tables(model).items():
        rows = torch.cat([table.weight, table.weight.new_zeros(added, table.embedding_dim)])
        move_to_peers(rows, sources[name], peers)
        table.weight = torch.nn.Parameter(rows)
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
    add_facts(graph, facts)
    old, new = model.num_nodes, torch.arange(graph.num_nodes) >= model.num_nodes
    peers = peers_of(graph, new)
    model = _grown_model(model, graph, peers)
    if "node_type" in graph:
        _give_types(graph, old, peers)
    protocol.belong_to(model, graph)
    if protocol.entity_tables(model):
        fit_new_rows(model, graph, recipe, seed, _EPOCHS, new)
    else:  # such a model knows an entity by its facts alone
        protocol.use_graph(model, graph.to_dict())
    return model.requires_grad_(True)

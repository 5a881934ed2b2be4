"""Matching one graph to another by name."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.names import Names
from kgc_pyg.data.storage import TRIPLE_KEYS, follow_entities
from kgc_pyg.data.types import UNTYPED
from kgc_pyg.errors import InputError

_LISTED = 20


def renumbered(
    graph: KnowledgeGraph, entity_names: Sequence[str] | None, relation_names: Sequence[str]
) -> KnowledgeGraph:
    """The same graph, in the ids of another vocabulary.

    That vocabulary must have every name of the graph, and may have more. An entity that only it
    has gets no triples, its name as its label, features of zero, and no type.

    Args:
        entity_names: The new entities, or `None` to keep the graph's own.
        relation_names: The new relations.
    """
    relation = _positions("relation", graph.relation_names, relation_names)
    relation = relation.to(graph.edge_type.device)
    graph = copy.copy(graph) if entity_names is None else _with_entities(graph, entity_names)
    graph.relation_names = list(relation_names)
    graph.edge_type = relation[graph.edge_type]
    for key in TRIPLE_KEYS:
        if key in graph:
            head, rel, tail = graph[key].T
            graph[key] = torch.stack([head, relation[rel], tail], dim=1)
    return graph


def _with_entities(old: KnowledgeGraph, names: Sequence[str]) -> KnowledgeGraph:
    new_id = _positions("entity", old.entity_names, names).to(old.edge_index.device)
    graph = copy.copy(old)
    graph.entity_names, graph.num_nodes = list(names), len(names)
    graph.edge_index = new_id[old.edge_index]
    follow_entities(graph._store, new_id)
    if "entity_labels" in old:
        labels = dict(zip(new_id.tolist(), old.entity_labels))
        graph.entity_labels = [labels.get(i, name) for i, name in enumerate(names)]
    if "x" in old:
        graph.x = old.x.new_zeros(len(names), *old.x.shape[1:]).index_copy(0, new_id, old.x)
    if "node_type" in old:
        types = list(getattr(old, "node_type_names", map(str, range(old.node_type.max() + 1))))
        untyped = types.index(UNTYPED) if UNTYPED in types else len(types)
        if untyped == len(types) and len(names) > old.num_nodes:
            types.append(UNTYPED)
        graph.node_type = new_id.new_full((len(names),), untyped)
        graph.node_type[new_id] = old.node_type
        graph.node_type_names = types
    return graph


def _positions(kind: str, own: Sequence[str], other: Sequence[str]) -> Tensor:
    names = Names(kind, other)
    if missing := [name for name in own if name not in names]:
        listed = ", ".join(map(repr, missing[:_LISTED]))
        if len(missing) > _LISTED:
            listed += f" and {len(missing) - _LISTED:,} more"
        raise InputError(f"Unknown {kind} names ({len(missing):,} of {len(own):,}): {listed}.")
    return names.index(own)

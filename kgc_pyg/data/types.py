"""Entity types."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.data.known import both_sides
from kgc_pyg.data.names import canonical

UNTYPED = ""


def type_attributes(entities: np.ndarray, types: np.ndarray, num_nodes: int) -> dict[str, Any]:
    """A graph's `node_type`, `node_type_names` and `more_types`, from entity ids and type names.

    `a|b` gives two types, and letter case makes no difference. An entity's `node_type` is its
    rarest, which says the most about it.
    """
    text, texts = pd.factorize(types)
    names = pd.Series(texts, dtype=object).str.split("|").explode().map(canonical).rename("name")
    names = names.str.normalize("NFKC")
    folded = names.str.casefold().str.rstrip(".")
    names = names.groupby(folded.to_numpy()).transform("first")
    pairs = pd.DataFrame({"entity": entities, "text": text}).join(names, on="text")
    pairs = pairs[pairs["name"] != UNTYPED].drop_duplicates(["entity", "name"])
    entity, (kind, found) = pairs["entity"].to_numpy(), pd.factorize(pairs["name"], sort=True)
    type_names = list(found)
    order = np.lexsort((kind, np.bincount(kind)[kind], entity))
    entity, kind = entity[order], kind[order]
    first = np.diff(entity, prepend=-1) != 0
    node_type = np.full(num_nodes, len(type_names))
    node_type[entity[first]] = kind[first]
    if first.sum() < num_nodes:
        type_names.append(UNTYPED)
    return {
        "node_type": torch.from_numpy(node_type).long(),
        "node_type_names": type_names,
        "more_types": torch.from_numpy(np.stack([entity, kind], axis=1)[~first]).long(),
    }


def has_type(graph: KnowledgeGraph, wanted: Tensor) -> Tensor:
    """`[..., num_nodes]`: the entities that may have one of the `[..., num_types]` wanted types.

    Every type of an entity counts, and one with no known type may have any.
    """
    found = wanted[..., graph.node_type.to(wanted.device)]
    if "more_types" in graph and len(graph.more_types):
        entity, kind = graph.more_types.to(wanted.device).T
        found = found.int().index_add_(-1, entity, wanted[..., kind].int()) > 0
    if UNTYPED in getattr(graph, "node_type_names", ()):
        found |= graph.node_type.to(wanted.device) == graph.node_type_names.index(UNTYPED)
    return found


def answer_types(graph: KnowledgeGraph, triples: Triples) -> Tensor:
    """`[2 * num_relations, num_types]`: the types that each directed relation takes.

    They are the types of its answers that have just one. An answer with several adds its own only
    where none of them is taken, so one film named like a person does not make films composers.
    """
    _, relation, answer = both_sides(triples, graph.num_relations)
    group, members = type_groups(graph)
    group, members = group.to(answer.device), members.to(answer.device)
    relation, group = unpack(
        pack((relation, group[answer]), (len(members),)).unique(), (len(members),)
    )
    taken = members.new_zeros(2 * graph.num_relations, members.size(1))
    for asked in (members.sum(dim=1)[group] == 1, members.any(dim=1)[group]):
        asked &= ~(taken[relation] & members[group]).any(dim=1)
        row, kind = members[group[asked]].nonzero().T
        taken[relation[asked][row], kind] = True
    return taken


def type_groups(graph: KnowledgeGraph) -> tuple[Tensor, Tensor]:
    """Entities with the same types form a group: `[num_nodes]` groups, and `[groups, num_types]`.

    The group of entities with no known type has none.
    """
    node_type = graph.node_type.cpu()
    names = getattr(graph, "node_type_names", range(int(node_type.max()) + 1))
    members = torch.diag(torch.tensor([name != UNTYPED for name in names]))
    group = node_type.clone()
    if "more_types" in graph and len(graph.more_types):
        entity, kind = graph.more_types.cpu().T
        several, row = entity.unique(return_inverse=True)
        own = members[node_type[several]]
        own[row, kind] = True
        combinations, combination = own.unique(dim=0, return_inverse=True)
        group[several] = len(members) + combination
        members = torch.cat([members, combinations])
    return group, members


def answer_groups(graph: KnowledgeGraph, triples: Triples) -> tuple[Tensor, Tensor]:
    """Each entity's group, and `[2 * num_relations, groups]`: which may answer a relation.

    Every answer in `triples` may. An entity with no known type may answer anything, and anything
    may answer a relation that has no answer of a known type.
    """
    group, members = type_groups(graph)
    taken = answer_types(graph, triples).cpu()
    allowed = taken.float() @ members.T.float() > 0
    return group, allowed | ~members.any(dim=1) | ~taken.any(dim=1, keepdim=True)

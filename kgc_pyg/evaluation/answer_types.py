"""Which types of entity can answer each relation."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import both_sides
from kgc_pyg.data.split import first_positions
from kgc_pyg.data.storage import follow_entities, positions_in
from kgc_pyg.data.types import has_type


def _type_sets(graph: KnowledgeGraph) -> Tensor:
    """For each entity, a number from 0 that is the same where the set of types is."""
    sets = graph.node_type.cpu().clone()
    more: dict[int, set[int]] = {}
    for entity, kind in graph.more_types.tolist() if "more_types" in graph else ():
        more.setdefault(entity, set()).add(kind)
    numbers: dict[tuple[int, frozenset[int]], int] = {}
    keys = zip(sets[list(more)].tolist(), map(frozenset, more.values()))
    sets[list(more)] = -1 - torch.tensor([numbers.setdefault(x, len(numbers)) for x in keys]).long()
    return sets.unique(return_inverse=True)[1]


def _types_of(graph: KnowledgeGraph, entities: Tensor) -> KnowledgeGraph:
    """A graph of just these entities and their types."""
    entities = entities.to(graph.node_type.device)
    types = KnowledgeGraph(node_type=graph.node_type[entities])
    types.update({key: graph[key] for key in ("node_type_names", "more_types") if key in graph})
    follow_entities(types._store, positions_in(entities, graph.num_nodes))
    return types


@dataclass
class AnswerTypes:
    """Which entities have a type that each end of each relation has in the training facts.

    Attributes:
        group: `[num_nodes]`. The entities of one group can answer the same relations.
        allowed: `[2 * num_relations, groups]`, by directed relation. A relation with no training
            fact allows every group.
    """

    group: Tensor
    allowed: Tensor

    @classmethod
    def of(cls, graph: KnowledgeGraph, device: torch.device) -> "AnswerTypes | None":
        """`None` for a graph with no types."""
        if "node_type" not in graph:
            return None
        _, relation, answer = both_sides(graph.triples("train"), graph.num_relations)
        shape = 2 * graph.num_relations, int(graph.node_type.max()) + 1
        wanted = relation.new_zeros(shape, dtype=torch.bool)
        wanted[relation, graph.node_type[answer]] = True
        wanted |= ~wanted.any(dim=1, keepdim=True)
        # One entity stands for each set of types, so that no table is entities × relations.
        sets = _type_sets(graph)
        examples = first_positions(sets, int(sets.max()) + 1)
        allowed, group = has_type(_types_of(graph, examples), wanted).unique(
            dim=1, return_inverse=True
        )
        return cls(group.cpu()[sets].to(device), allowed.to(device))

    def fits(self, relation: Tensor, entity: Tensor) -> Tensor:
        """Whether each entity has a type that answers its directed relation. They broadcast."""
        return self.allowed[relation, self.group[entity]]

    def split(self, entities: Tensor) -> list[Tensor]:
        """The entities of each group, in the order given."""
        group, order = self.group[entities].sort(stable=True)
        return list(entities[order].split(group.unique_consecutive(return_counts=True)[1].tolist()))

    def count(self, entities: Tensor) -> Tensor:
        """For each directed relation, how many of these entities fit it."""
        sizes = self.group[entities].bincount(minlength=self.allowed.size(1))
        return (self.allowed * sizes).sum(dim=1)

"""The facts as arrays that compiled loops can walk."""

from typing import Any, NamedTuple

import numpy as np

from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.data.known import KnownTriples


class Adjacency(NamedTuple):
    """Every fact as an edge in both directions, sorted by entity, directed relation and neighbour.

    A *group* is the edges of one entity under one directed relation: the answers to one query.

    Attributes:
        first_group: `[entities + 1]`, where each entity's groups start.
        entity, relation: `[groups]`, the query that each group answers.
        first_edge: `[groups + 1]`, where each group's edges start.
        neighbor: `[edges]`.
        opposite: `[edges]`, the group that holds the same fact from the neighbour's side.
        by_relation: The groups, sorted by relation.
        first_of_relation: `[directed relations + 1]`, where each starts in `by_relation`.
    """

    first_group: np.ndarray
    entity: np.ndarray
    relation: np.ndarray
    first_edge: np.ndarray
    neighbor: np.ndarray
    opposite: np.ndarray
    by_relation: np.ndarray
    first_of_relation: np.ndarray

    @classmethod
    def of(cls, facts: KnownTriples) -> Adjacency:
        directed = 2 * facts.num_relations
        query, neighbor = unpack(facts.keys.cpu().numpy(), [facts.num_nodes])
        first_edge = np.flatnonzero(np.diff(query, prepend=-1))
        entity, relation = unpack(query[first_edge], [directed])
        # Turned round and sorted, the edges are the same edges again.
        inverse = (query + facts.num_relations) % directed
        turned = pack((neighbor, inverse, query // directed), (directed, facts.num_nodes))
        first_edge = np.append(first_edge, len(query))
        opposite = np.empty(len(query), dtype=np.int32)
        opposite[turned.argsort()] = np.arange(len(entity)).repeat(np.diff(first_edge))
        return cls(
            first_group=_starts(entity, facts.num_nodes),
            entity=entity.astype(np.int32),
            relation=relation.astype(np.int32),
            first_edge=first_edge,
            neighbor=neighbor.astype(np.int32),
            opposite=opposite,
            by_relation=relation.argsort(kind="stable").astype(np.int32),
            first_of_relation=_starts(relation, directed),
        )

    @property
    def num_nodes(self) -> int:
        return len(self.first_group) - 1

    @property
    def num_directed(self) -> int:
        """Twice the number of relations."""
        return len(self.first_of_relation) - 1

    def inverse(self, relation: Any) -> Any:
        return (relation + self.num_directed // 2) % self.num_directed

    def degrees(self) -> np.ndarray:
        return np.diff(self.first_edge[self.first_group])

    def members(self, group: int) -> np.ndarray:
        return self.neighbor[self.first_edge[group] : self.first_edge[group + 1]]

    def answers(self, anchor: int, relation: int) -> np.ndarray:
        """The sorted answers to one query."""
        first, last = self.first_group[anchor : anchor + 2]
        found = np.flatnonzero(self.relation[first:last] == relation)
        return self.members(first + found[0]) if len(found) else self.neighbor[:0]


def _starts(ids: np.ndarray, size: int) -> np.ndarray:
    return np.append(0, np.bincount(ids, minlength=size).cumsum())

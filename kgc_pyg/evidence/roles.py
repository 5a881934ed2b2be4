"""Roles: which directed relations an entity has, and what those say about the others."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from kgc_pyg.compiled import compiled
from kgc_pyg.evidence.adjacency import Adjacency

_ENDS = ("degree", "has", "has inverse", "role best", "role mean", "role least", "expected")
_DEGREE, _HAS, _HAS_INVERSE, _BEST, _MEAN, _LEAST, _EXPECTED = range(len(_ENDS))
ROLE_FEATURES = (
    *(f"{end} {name}" for end in ("anchor", "candidate") for name in _ENDS),
    *("is anchor", "anchor several", "candidate several", "anchor mean", "candidate mean"),
)
_PER_END = len(_ENDS)
_UNSEEN = 3
#: How often one role must go with another for an entity that has the one to suit the other.
PLAUSIBLE = 0.03
#: Where a smaller share of a role's entities have it twice, one fact speaks against another.
SELDOM_TWO = 0.1


class Roles(NamedTuple):
    """How often roles go together, as a sparse matrix with a row for each directed relation.

    Attributes:
        first, other: For each role, the other roles that some entity has beside it.
        share: The share of the entities with the other role that have this one.
        several: `[directed relations]`, the share of a role's entities that have it twice or more.
        mean: Their mean number of facts in that role.
    """

    first: np.ndarray
    other: np.ndarray
    share: np.ndarray
    several: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, graph: Adjacency) -> Roles:
        has = incidence(graph)
        together = (has.T @ has).tocsr()
        holders, size = together.diagonal(), np.diff(graph.first_edge)
        together.setdiag(0)
        together.eliminate_zeros()
        facts, several = (np.bincount(graph.relation, x, len(holders)) for x in (size, size > 1))
        return cls(
            first=together.indptr.astype(np.int64),
            other=together.indices.astype(np.int64),
            share=(together.data / (holders[together.indices] + _UNSEEN)).astype(np.float32),
            several=(several + 0.1) / (holders + 1),
            mean=np.maximum(facts, 1) / np.maximum(holders, 1),
        )

    def matrix(self) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array((self.share, self.other, self.first), (len(self.mean),) * 2)


def incidence(graph: Adjacency) -> scipy.sparse.csr_array:
    """`[entities, directed relations]`, 1 where an entity has a role."""
    entries = np.ones(len(graph.relation)), graph.relation, graph.first_group
    return scipy.sparse.csr_array(entries, shape=(graph.num_nodes, graph.num_directed))


@compiled
def role_fit(
    graph: Adjacency, roles: Roles, entities: np.ndarray, relations: np.ndarray
) -> np.ndarray:
    """`[n, m, _ENDS]`: how well each of `[n, m]` entities suits the role of its row."""
    num_directed = len(roles.mean)
    out = np.zeros((entities.shape[0], entities.shape[1], _PER_END), np.float32)
    share = np.zeros(num_directed, np.float32)
    for query in range(len(relations)):
        role = relations[query]
        inverse = (role + num_directed // 2) % num_directed
        for entry in range(roles.first[role], roles.first[role + 1]):
            share[roles.other[entry]] = roles.share[entry]
        for i in range(entities.shape[1]):
            entity, row, others, least = entities[query, i], out[query, i], 0, 1.0
            if entity < 0:
                continue
            for group in range(graph.first_group[entity], graph.first_group[entity + 1]):
                other = graph.relation[group]
                size = graph.first_edge[group + 1] - graph.first_edge[group]
                row[_DEGREE] += size
                if other == role:
                    row[_HAS] = size
                    continue
                if other == inverse:
                    row[_HAS_INVERSE] = size
                row[_BEST] = max(row[_BEST], share[other])
                row[_MEAN] += share[other]
                row[_EXPECTED] += share[other] * size / roles.mean[other]
                least = min(least, share[other])
                others += 1
            if others:
                row[_MEAN] /= others
                row[_LEAST] = least
                row[_EXPECTED] /= others
        for entry in range(roles.first[role], roles.first[role + 1]):
            share[roles.other[entry]] = 0
    return out


def out_of_role(
    graph: Adjacency, roles: Roles, entities: np.ndarray, relations: np.ndarray
) -> np.ndarray:
    """`[n, m]`: whether an entity has roles, and none of them goes with that of its row."""
    fit = role_fit(graph, roles, entities, relations)
    return (fit[..., _DEGREE] > 0) & (fit[..., _HAS] == 0) & (fit[..., _BEST] < PLAUSIBLE)


def role_features(
    graph: Adjacency,
    roles: Roles,
    anchors: np.ndarray,
    relations: np.ndarray,
    candidates: np.ndarray,
) -> np.ndarray:
    """`[queries, candidates, ROLE_FEATURES]`."""
    inverses = graph.inverse(relations)
    out = np.empty((*candidates.shape, len(ROLE_FEATURES)), np.float32)
    out[..., :_PER_END] = role_fit(graph, roles, anchors[:, None].copy(), relations)
    out[..., _PER_END : 2 * _PER_END] = role_fit(graph, roles, candidates, inverses)
    out[..., 2 * _PER_END] = candidates == anchors[:, None]
    columns = (x[side] for x in (roles.several, roles.mean) for side in (relations, inverses))
    out[..., 2 * _PER_END + 1 :] = np.stack(list(columns), axis=-1)[:, None]
    return out

"""Triples as sorted integer keys, for filtering and for masking false negatives.

Throughout the package a *query* is an anchor entity and a *directed relation*: `r` asks for the
tails of `(anchor, r, ?)`, and `r + num_relations` for the heads of `(?, r, anchor)`.
"""

import copy

import torch
from torch import Tensor

from kgc_pyg.data.graph import Triples
from kgc_pyg.data.keys import pack
from kgc_pyg.errors import InputError
lazy from kgc_pyg.data.masking import shared_mask  # numba is slow to import

_LEAST_COMPILED = 2**16  # pairs of a query and a candidate


def both_sides(triples: Triples, num_relations: int) -> Triples:
    """Anchors, directed relations and answers: every tail query, then every head query."""
    head, rel, tail = triples
    return torch.cat([head, tail]), torch.cat([rel, rel + num_relations]), torch.cat([tail, head])


def check_size(num_nodes: int, num_relations: int) -> None:
    if 2 * num_relations * num_nodes**2 >= 2**63:
        raise InputError(
            f"{num_nodes:,} entities and {num_relations:,} relations are past the limit: "
            "entities² × relations must stay below 2⁶². Check that the columns are in the order "
            "head, relation, tail, or name them with --columns."
        )


def expand(start: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """Lists the ranges `[start, start + count)`: the range and the position of each element."""
    owner = torch.repeat_interleave(count)
    shift = start - count.cumsum(0) + count
    return owner, torch.arange(len(owner), device=start.device) + shift[owner]


def find(ordered: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Where each value stands in a sorted tensor, and whether it is there at all."""
    if not len(ordered):
        return torch.zeros_like(values), torch.zeros_like(values, dtype=torch.bool)
    position = torch.searchsorted(ordered, values.contiguous()).clamp_(max=len(ordered) - 1)
    return position, ordered[position] == values


class KnownTriples:
    """A set of triples that answers queries from either side, on the triples' device."""

    def __init__(self, triples: Triples, num_nodes: int, num_relations: int) -> None:
        check_size(num_nodes, num_relations)
        self.num_nodes, self.num_relations = num_nodes, num_relations
        self.keys = self.key(*both_sides(triples, num_relations)).sort().values

    def to(self, device: torch.device) -> KnownTriples:
        moved = copy.copy(self)
        moved.keys = self.keys.to(device)
        return moved

    def key(self, anchor: Tensor, relation: Tensor | int, answer: Tensor | int = 0) -> Tensor:
        return pack((anchor, relation, answer), (2 * self.num_relations, self.num_nodes))

    def _between(self, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        start = torch.searchsorted(self.keys, low)
        return start, torch.searchsorted(self.keys, high) - start

    def _answers(self, anchor: Tensor, relation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each query's key for the answer 0, and the start and number of its keys."""
        low = self.key(anchor, relation)
        return low, *self._between(low, low + self.num_nodes)

    def count(self, anchor: Tensor, relation: Tensor) -> Tensor:
        """How many answers each query has."""
        return self._answers(anchor, relation)[2]

    def contains(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        """Whether each answer is known. The arguments broadcast."""
        return find(self.keys, self.key(anchor, relation, answer))[1]

    def among(self, anchor: Tensor, relation: Tensor, entities: Tensor) -> tuple[Tensor, Tensor]:
        """The known answers among sorted, distinct `entities`, as (query, position) pairs."""
        low = self.key(anchor, relation)
        query, position = expand(*self._between(low + entities[0], low + entities[-1] + 1))
        column, found = find(entities, self.keys[position] - low[query])
        return query[found], column[found]

    def mask(self, anchor: Tensor, relation: Tensor, candidates: Tensor) -> Tensor:
        """`[groups, g, n]`: which of `[groups, n]` candidates answer `[groups, g]` queries."""
        few = anchor.size(1) < 128 or anchor.numel() * candidates.size(1) < _LEAST_COMPILED
        if few or not anchor.is_cpu:  # fixed shapes, so the host need not wait
            return self.contains(anchor[..., None], relation[..., None], candidates[:, None])
        queries = torch.stack(self._answers(anchor, relation), dim=-1)
        return torch.stack([shared_mask(self.keys, *group) for group in zip(queries, candidates)])

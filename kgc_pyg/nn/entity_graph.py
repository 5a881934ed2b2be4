"""The graph that a model passes messages over."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric import EdgeIndex

from kgc_pyg.data.graph import Triples
from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.data.known import both_sides, expand, find


@dataclass
class EntityGraph:
    """One edge each way between two different entities that share a triple.

    A *support* is a triple seen from one of its ends. An edge has one or more, so it outlives the
    removal of a triple or a relation while another of them remains.

    Attributes:
        nodes: The sorted entities of a subgraph, or `None` for the whole graph.
        edge_index: Positions in `nodes`, sorted by target.
        keys: The supports as sorted integers, made of target, source and directed relation.
        edge: The edge of each support.
    """

    num_nodes: int
    num_relations: int
    nodes: Tensor | None
    edge_index: EdgeIndex
    keys: Tensor
    edge: Tensor

    @classmethod
    def of(cls, triples: Triples, num_nodes: int, num_relations: int) -> EntityGraph:
        target, relation, source = both_sides(triples, num_relations)
        keys = pack((target, source, relation), (num_nodes, 2 * num_relations))[target != source]
        return cls._of_keys(keys.unique(), num_nodes, num_relations, None)

    @classmethod
    def _of_keys(
        cls, keys: Tensor, num_nodes: int, num_relations: int, nodes: Tensor | None
    ) -> EntityGraph:
        pairs, edge = (keys // (2 * num_relations)).unique_consecutive(return_inverse=True)
        ends = torch.stack(unpack(pairs, (num_nodes,))[::-1])
        size = num_nodes if nodes is None else len(nodes)
        ends = ends if nodes is None else torch.searchsorted(nodes, ends)
        edge_index = EdgeIndex(ends, sparse_size=(size, size), sort_order="col")
        return cls(num_nodes, num_relations, nodes, edge_index, keys, edge)

    @property
    def relation(self) -> Tensor:
        """The relation of each support, with no direction."""
        return self.keys % self.num_relations

    @property
    def directed_relation(self) -> Tensor:
        """The type of each support, as in `typed_edges`."""
        return self.keys % (2 * self.num_relations)

    @property
    def target(self) -> Tensor:
        """The position of each support's target."""
        return self.edge_index.as_tensor()[1].index_select(0, self.edge)

    def typed_edges(self, kept: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """An `edge_index` and `edge_type` with one edge for each kept support, as for `RGCNConv`.

        A triple sends its tail to its head under type `r`, and the reverse under `r + R`.
        """
        edge, relation = self.edge, self.directed_relation
        if kept is not None:
            edge, relation = edge[kept > 0], relation[kept > 0]
        return self.edge_index.as_tensor()[:, edge], relation

    def positions(self, entities: Tensor) -> Tensor:
        """Where some entities stand among the `nodes`."""
        return entities if self.nodes is None else torch.searchsorted(self.nodes, entities)

    def around(self, seeds: Tensor, hops: int, fanout: int) -> EntityGraph:
        """The part of the whole graph that messages to `seeds` cross in `hops` steps.

        With a `fanout` above 0, each entity hears from a random sample of that many neighbours.
        """
        (pointer, source), _ = self.edge_index.get_csc()
        nodes = frontier = seeds.unique()
        edges = [nodes[:0]]
        for _ in range(hops):
            start, degree = pointer[frontier], pointer[frontier + 1] - pointer[frontier]
            count = degree.clamp(max=fanout) if fanout else degree
            owner, i = expand(torch.zeros_like(count), count)
            # Evenly spaced from a random start: distinct neighbours, each as likely as the next.
            shift = torch.randint_like(degree, 2**31) % degree.clamp(min=1)
            edges.append(start[owner] + (i * degree[owner] + shift[owner]) // count[owner])
            reached = source[edges[-1]].unique()
            frontier = reached[~find(nodes, reached)[1]]
            nodes = torch.cat([nodes, frontier]).sort().values
        chosen = torch.cat(edges).sort().values
        first, last = (torch.searchsorted(self.edge, chosen, right=end) for end in (False, True))
        keys = self.keys[expand(first, last - first)[1]]
        return self._of_keys(keys, self.num_nodes, self.num_relations, nodes)

    def without(self, queries: Triples) -> Tensor:
        """1 for each support, but 0 for those of some (anchor, directed relation, answer)."""
        kept = torch.ones(len(self.keys), device=self.keys.device)
        if not len(kept):
            return kept
        anchor, relation, answer = queries
        sizes = self.num_nodes, 2 * self.num_relations
        there = pack((anchor, answer, relation), sizes)
        back = pack((answer, anchor, (relation + self.num_relations) % sizes[1]), sizes)
        position, found = find(self.keys, torch.cat([there, back]))
        return kept.index_add_(0, position, -found.float()).clamp_(min=0)

    def within(self, entities: Tensor, relations: Tensor) -> Tensor:
        """1 for each support whose two entities and relation are kept by the masks, else 0."""
        kept = entities if self.nodes is None else entities[self.nodes]
        ends = kept[self.edge_index.as_tensor()].all(dim=0)
        return (ends[self.edge] & relations[self.relation]).float()

    def per_edge(self, values: Tensor) -> Tensor:
        """Sums a value for each support over its edge."""
        return values.new_zeros(self.edge_index.size(1)).index_add(0, self.edge, values)

    def mean_weights(self, kept: Tensor) -> Tensor:
        """Edge weights that turn a mean over all neighbours into one over those still supported."""
        present = self.per_edge(kept).clamp_(max=1)
        pointer, target = self.edge_index.get_indptr(), self.edge_index.as_tensor()[1]
        left = present.new_zeros(len(pointer) - 1).index_add_(0, target, present)
        return present * (pointer.diff() / left.clamp_(min=1)).index_select(0, target)

from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.nn.dispatch import scorer
from kgc_pyg.nn.kge.base import FastKGEModel
from kgc_pyg.nn.protocol import device_of, use_graph
from kgc_pyg.nn.scoring import ProductScorer, Queries, Scorer, Step


class Ensemble(FastKGEModel):
    r"""A weighted sum of trained models' scores, :math:`f = \sum_m w_m f_m`.

    Relation `r + num_relations` asks each member for heads, in that member's own way.

    Args:
        members: Any `KGEModel`s of the same entities.
        num_relations: The graph's number of relations.
        weights: One for each member. By default, all are 1.
    """

    reciprocal = True
    weights: Tensor

    def __init__(
        self, members: Sequence[KGEModel], num_relations: int, weights: Tensor | None = None
    ) -> None:
        super().__init__(members[0].num_nodes, num_relations, 0)
        del self.node_emb, self.rel_emb
        self.hidden_channels = sum(member.hidden_channels for member in members)
        self.members = torch.nn.ModuleList(members)
        weights = torch.ones(len(members)) if weights is None else weights
        self.register_buffer("weights", weights.to(device_of(self.members)))

    def reset_parameters(self) -> None:
        for member in self.member_models():
            member.reset_parameters()

    def member_models(self) -> Sequence[KGEModel]:
        return list(self.members)

    def use_graph(self, tensors: Mapping[str, Tensor]) -> None:
        for member in self.members:
            use_graph(member, tensors)

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        head, rel, tail = torch.broadcast_tensors(head_index, rel_type, tail_index)
        scoring = self.scorer()
        queries = scoring.queries(head.flatten(), rel.flatten())
        return scoring.pairs(queries, scoring.candidates(tail.flatten())).view(head.shape)

    def scorer(self, step: Step | None = None) -> Scorer:
        scorers = [scorer(member, step) for member in self.members]
        return (JoinedScorer if all(x.linear for x in scorers) else SummedScorer)(self, scorers)


class SummedScorer(Scorer):
    """Holds the members' prepared queries in one tuple, and their candidates side by side."""

    def __init__(self, model: Ensemble, scorers: list[Scorer]) -> None:
        super().__init__(model)
        self.scorers = scorers
        self._lengths: list[int] = []
        self._layout: list[tuple[int, torch.dtype]] = []

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        parts = [member.queries(anchor, relation) for member in self.scorers]
        self._lengths = [len(part) for part in parts]
        return tuple(x for part in parts for x in part)

    def candidates(self, index: Tensor) -> Tensor:
        parts = [member.candidates(index) for member in self.scorers]
        self._layout = [(part.size(1), part.dtype) for part in parts]
        if not all(part.is_floating_point() for part in parts):
            # A model that is scored through `forward` gives ids, which float32 would round.
            parts = [part.double() for part in parts]
        return torch.cat(parts, dim=1)

    def _own_queries(self, queries: Queries) -> list[Queries]:
        rest = iter(queries)
        return [tuple(next(rest) for _ in range(length)) for length in self._lengths]

    def _members(
        self, queries: Queries, candidates: Tensor
    ) -> Iterator[tuple[Scorer, Queries, Tensor]]:
        widths, dtypes = zip(*self._layout)
        own = (part.to(dtype) for part, dtype in zip(candidates.split(widths, dim=-1), dtypes))
        return zip(self.scorers, self._own_queries(queries), own)

    def _weighted(self, scores: Iterator[Tensor]) -> Tensor:
        first, *rest = (weight * part for weight, part in zip(self.model.weights, scores))
        return sum(rest, first)

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self._weighted(x.scores(q, c) for x, q, c in self._members(queries, candidates))

    def pairs(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self._weighted(x.pairs(q, c) for x, q, c in self._members(queries, candidates))

    def listed(self, queries: Queries, index: Tensor) -> Tensor:
        members = zip(self.scorers, self._own_queries(queries))
        return self._weighted(member.listed(own, index) for member, own in members)


class JoinedScorer(ProductScorer):
    """A sum of inner products is one inner product."""

    def __init__(self, model: Ensemble, scorers: list[Scorer]) -> None:
        super().__init__(model)
        self.scorers = scorers

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        vectors, offset = [], self.model.weights.new_zeros(len(anchor))
        for weight, member in zip(self.model.weights, self.scorers):
            vector, *own = member.queries(anchor, relation)
            vectors.append(weight * vector)
            offset = offset + weight * sum(own)
        return torch.cat(vectors, dim=1), offset

    def candidates(self, index: Tensor) -> Tensor:
        return torch.cat([member.candidates(index) for member in self.scorers], dim=1)

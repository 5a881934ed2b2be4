from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.nn.dispatch import scorer
from kgc_pyg.nn.kge.base import FastKGEModel
from kgc_pyg.nn.scoring import ProductScorer, Queries, Scorer, Step


class Ensemble(FastKGEModel):
    r"""A weighted sum of trained models' scores, :math:`f = \sum_m w_m f_m`.

    Relation `r + num_relations` asks each member for heads, in that member's own way.

    Args:
        members: Models of the same entities, each with a scorer that gives vectors.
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
        self.register_buffer("weights", torch.ones(len(members)) if weights is None else weights)

    def reset_parameters(self) -> None:
        for member in self.members:
            member.reset_parameters()  # type: ignore[operator]

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        head, rel, tail = torch.broadcast_tensors(head_index, rel_type, tail_index)
        form = self.scorer()
        queries = form.queries(head.flatten(), rel.flatten())
        return form.pairs(queries, form.candidates(tail.flatten())).view(head.shape)

    def scorer(self, step: Step | None = None) -> Scorer:
        forms = [scorer(member, step) for member in self.members]
        linear = all(getattr(type(form), "link", None) is ProductScorer.link for form in forms)
        return (JoinedScorer if linear else SummedScorer)(self, forms)


class SummedScorer(Scorer):
    """Holds the members' prepared queries in one tuple, and their candidates side by side."""

    def __init__(self, model: Ensemble, forms: list[Scorer]) -> None:
        super().__init__(model)
        self.forms = forms
        self._lengths: list[int] = []
        self._widths: list[int] = []

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        parts = [form.queries(anchor, relation) for form in self.forms]
        self._lengths = [len(part) for part in parts]
        return tuple(x for part in parts for x in part)

    def candidates(self, index: Tensor) -> Tensor:
        parts = [form.candidates(index) for form in self.forms]
        self._widths = [part.size(1) for part in parts]
        return torch.cat(parts, dim=1)

    def _members(
        self, queries: Queries, candidates: Tensor
    ) -> Iterator[tuple[Tensor, Scorer, Queries, Tensor]]:
        rest = iter(queries)
        own = [tuple(next(rest) for _ in range(length)) for length in self._lengths]
        return zip(self.model.weights, self.forms, own, candidates.split(self._widths, dim=-1))

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        first, *rest = (
            w * form.scores(q, c) for w, form, q, c in self._members(queries, candidates)
        )
        return sum(rest, first)

    def pairs(self, queries: Queries, candidates: Tensor) -> Tensor:
        first, *rest = (
            w * form.pairs(q, c) for w, form, q, c in self._members(queries, candidates)
        )
        return sum(rest, first)


class JoinedScorer(ProductScorer):
    """A sum of inner products is one inner product."""

    def __init__(self, model: Ensemble, forms: list[Scorer]) -> None:
        super().__init__(model)
        self.forms = forms

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        vectors, offset = [], self.model.weights.new_zeros(len(anchor))
        for weight, form in zip(self.model.weights, self.forms):
            vector, *own = form.queries(anchor, relation)
            vectors.append(weight * vector)
            offset = offset + weight * sum(own)
        return torch.cat(vectors, dim=1), offset

    def candidates(self, index: Tensor) -> Tensor:
        return torch.cat([form.candidates(index) for form in self.forms], dim=1)

"""The fastest exact scorers for PyG's own models."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.complex_vectors import between, multiply, n3_penalty
from kgc_pyg.nn.fusing import Result, Rows, fused, split
from kgc_pyg.nn.scoring import ProductScorer, Queries, Scorer, shared_rows


def _sign(head: Tensor) -> Tensor:
    return 1 - 2 * head[:, None].to(torch.int8)


@fused
def _joined(_: Any, re: Any, im: Any) -> Result:
    return Result([re, im])


class FactorScorer(ProductScorer):
    """A score that is linear in each of the head, the relation and the tail."""

    parts = 1

    def n3(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        rows, position = shared_rows(self.side(relation)[0], self.model.num_relations)
        return n3_penalty(anchor, Rows(self.relations(rows), position), answer, self.parts)

    def dual_queries(self, answer: Tensor, relation: Tensor) -> Tensor:
        return answer * self.relations(self.side(relation)[0])

    def relation_loss(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        relation, asks_head = self.side(relation)
        every = self.relations(torch.arange(self.model.num_relations, device=relation.device))
        scores = self.link(self.products(self.between(anchor, answer, asks_head), every))
        return F.cross_entropy(scores, relation, reduction="none")

    def relations(self, index: Tensor) -> Tensor:
        return self.model.rel_emb(index)

    def between(self, anchor: Tensor, answer: Tensor, asks_head: Tensor) -> Tensor:
        """The vector whose product with a relation's is the score."""
        return anchor * answer


class DistMultScorer(FactorScorer):
    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return (self.model.node_emb(anchor) * self.model.rel_emb(self.side(relation)[0]),)

    def candidates(self, index: Tensor) -> Tensor:
        return self.model.node_emb(index)


class ComplExScorer(FactorScorer):
    parts = 2

    def _rotated(self, x: Tensor, relation: Tensor, direction: int) -> Tensor:
        relation, head = self.side(relation)
        rows, position = shared_rows(relation, self.model.num_relations)
        re, im = (
            Rows(part(rows), position) for part in (self.model.rel_emb, self.model.rel_emb_im)
        )
        return multiply(split(x, 2), re, im, direction * _sign(head)[:, 0])[0]

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return (self._rotated(self.candidates(anchor), relation, 1),)

    def candidates(self, index: Tensor) -> Tensor:
        return _joined(self.model.node_emb(index), self.model.node_emb_im(index))[0]

    def relations(self, index: Tensor) -> Tensor:
        return _joined(self.model.rel_emb(index), self.model.rel_emb_im(index))[0]

    def dual_queries(self, answer: Tensor, relation: Tensor) -> Tensor:
        return self._rotated(answer, relation, -1)

    def between(self, anchor: Tensor, answer: Tensor, asks_head: Tensor) -> Tensor:
        return between(split(anchor, 2), split(answer, 2), _sign(asks_head)[:, 0])[0]


class RotatEScorer(ProductScorer):
    """PyG's RotatE takes one L2 norm, and `-|q - c|² = 2 q·c - |c|² - |q|²`."""

    mixed_precision = False  # the three terms nearly cancel for a true triple

    def _entities(self, index: Tensor) -> Tensor:
        return _joined(self.model.node_emb(index), self.model.node_emb_im(index))[0]

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        relation, head = self.side(relation)
        x, angle = split(self._entities(anchor), 2), self.model.rel_emb(relation)
        (q,) = multiply(x, angle.cos(), angle.sin(), _sign(head)[:, 0])
        return F.pad(2 * q, (0, 1), value=-1.0), -q.square().sum(dim=1)

    def candidates(self, index: Tensor) -> Tensor:
        c = self._entities(index)
        return torch.cat([c, c.square().sum(dim=1, keepdim=True)], dim=1)

    def link(self, product: Tensor, offset: Tensor | None = None) -> Tensor:
        return self.model.margin - super().link(product, offset).neg().clamp(min=1e-12).sqrt()


class TransEScorer(Scorer):
    """An L1 distance has no product form."""

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        relation, head = self.side(relation)
        return (self.candidates(anchor) + self.model.rel_emb(relation) * _sign(head),)

    def candidates(self, index: Tensor) -> Tensor:
        return F.normalize(self.model.node_emb(index), p=self.model.p_norm, dim=-1)

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        return -torch.cdist(queries[0], candidates, p=self.model.p_norm)

    def pairs(self, queries: Queries, candidates: Tensor) -> Tensor:
        return -(queries[0] - candidates).norm(p=self.model.p_norm, dim=-1)

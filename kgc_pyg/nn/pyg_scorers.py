"""The fastest exact scorers for PyG's own models."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.product import inner, working_dtype
from kgc_pyg.nn.protocol import is_reciprocal
from kgc_pyg.nn.scoring import ProductScorer, Queries, Scorer, shared_rows


def _sign(head: Tensor) -> Tensor:
    return 1 - 2 * head[:, None].to(torch.int8)


def _joined(re: Tensor, im: Tensor) -> Tensor:
    return torch.cat([part.to(working_dtype(part)) for part in (re, im)], dim=1)


def _multiply(x: Tensor, re: Tensor, im: Tensor) -> Tensor:
    """A complex product, where `x` and the result hold real parts and then imaginary parts."""
    x_re, x_im = x.chunk(2, dim=1)
    return torch.cat([x_re * re - x_im * im, x_re * im + x_im * re], dim=1)


class _CubedModuli(torch.autograd.Function):
    """`[n, parts, k]` real and any imaginary parts, to `[n]` sums of cubed moduli."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        real, *imaginary = x.unbind(dim=1)
        square = real * real
        for part in imaginary:
            square.addcmul_(part, part)
        modulus = square.sqrt()
        ctx.save_for_backward(x, modulus)
        return square.mul_(modulus).sum(dim=1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        x, modulus = ctx.saved_tensors
        return x * (modulus * (3 * grad[:, None]))[:, None]


class FactorScorer(ProductScorer):
    """A score that is linear in each of the head, the relation and the tail."""

    parts = 1

    def n3(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        rows, position = shared_rows(self.side(relation)[0], self.model.num_relations)
        first, middle, last = (
            _CubedModuli.apply(x.unflatten(1, (self.parts, -1)))
            for x in (anchor, self.relations(rows), answer)
        )
        return first + middle.index_select(0, position) + last

    def dual_queries(self, answer: Tensor, relation: Tensor) -> Tensor:
        return answer * self.relations(self.side(relation)[0])

    def relation_loss(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        relation, asks_head = self.side(relation)
        if not is_reciprocal(self.model):
            swap = asks_head[:, None]
            anchor, answer = torch.where(swap, answer, anchor), torch.where(swap, anchor, answer)
        every = self.relations(torch.arange(self.model.num_relations, device=relation.device))
        scores = self.link(inner(self.between(anchor, answer), every))
        return F.cross_entropy(scores, relation, reduction="none")

    def relations(self, index: Tensor) -> Tensor:
        return self.model.rel_emb(index)

    def between(self, head: Tensor, tail: Tensor) -> Tensor:
        """The vector whose product with a relation's is the score."""
        return head * tail


class DistMultScorer(FactorScorer):
    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return (self.model.node_emb(anchor) * self.model.rel_emb(self.side(relation)[0]),)

    def candidates(self, index: Tensor) -> Tensor:
        return self.model.node_emb(index)


class ComplExScorer(FactorScorer):
    parts = 2

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        relation, head = self.side(relation)
        x = self.candidates(anchor)
        re, im = self.model.rel_emb(relation), self.model.rel_emb_im(relation)
        return (_multiply(x, re.to(x.dtype), im.to(x.dtype) * _sign(head).to(x.dtype)),)

    def candidates(self, index: Tensor) -> Tensor:
        return _joined(self.model.node_emb(index), self.model.node_emb_im(index))

    def relations(self, index: Tensor) -> Tensor:
        return _joined(self.model.rel_emb(index), self.model.rel_emb_im(index))

    def dual_queries(self, answer: Tensor, relation: Tensor) -> Tensor:
        relation, head = self.side(relation)
        re, im = self.relations(relation).chunk(2, dim=1)
        return _multiply(answer, re, -im * _sign(head).to(im.dtype))

    def between(self, head: Tensor, tail: Tensor) -> Tensor:
        re, im = head.chunk(2, dim=1)
        return _multiply(tail, re, -im)


class RotatEScorer(ProductScorer):
    """PyG's RotatE takes one L2 norm, and `-|q - c|² = 2 q·c - |c|² - |q|²`."""

    mixed_precision = False  # the three terms nearly cancel for a true triple

    def _entities(self, index: Tensor) -> Tensor:
        return _joined(self.model.node_emb(index), self.model.node_emb_im(index))

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        relation, head = self.side(relation)
        angle = self.model.rel_emb(relation) * _sign(head)
        q = _multiply(self._entities(anchor), angle.cos(), angle.sin())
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

"""The fastest exact forms of PyG's own models."""

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.product import working_dtype
from kgc_pyg.nn.scoring import ProductScorer, Queries, Scorer


def _sign(head: Tensor) -> Tensor:
    return 1 - 2 * head[:, None].to(torch.int8)


def _multiply(x: Tensor, re: Tensor, im: Tensor) -> Tensor:
    """A complex product, where `x` and the result hold real parts and then imaginary parts."""
    x_re, x_im = x.chunk(2, dim=1)
    return torch.cat([x_re * re - x_im * im, x_re * im + x_im * re], dim=1)


class DistMultScorer(ProductScorer):
    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return (self.model.node_emb(anchor) * self.model.rel_emb(self.side(relation)[0]),)

    def candidates(self, index: Tensor) -> Tensor:
        return self.model.node_emb(index)


class ComplExScorer(ProductScorer):
    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        relation, head = self.side(relation)
        x = self.candidates(anchor)
        re, im = self.model.rel_emb(relation), self.model.rel_emb_im(relation) * _sign(head)
        return (_multiply(x, re.to(x.dtype), im.to(x.dtype)),)

    def candidates(self, index: Tensor) -> Tensor:
        parts = self.model.node_emb(index), self.model.node_emb_im(index)
        return torch.cat([part.to(working_dtype(part)) for part in parts], dim=1)


class RotatEScorer(ComplExScorer):
    """PyG's RotatE takes one L2 norm, and `-|q - c|² = 2 q·c - |c|² - |q|²`."""

    mixed_precision = False  # the three terms nearly cancel for a true triple

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        relation, head = self.side(relation)
        angle = self.model.rel_emb(relation) * _sign(head)
        q = _multiply(super().candidates(anchor), angle.cos(), angle.sin())
        return F.pad(2 * q, (0, 1), value=-1.0), -q.square().sum(dim=1)

    def candidates(self, index: Tensor) -> Tensor:
        c = super().candidates(index)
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

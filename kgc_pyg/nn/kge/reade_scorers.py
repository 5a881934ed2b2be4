"""ReadE's two forms."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from kgc_pyg.nn.kge.diagonal import DiagonalScorer
from kgc_pyg.nn.kge.graph_model import GraphModel
from kgc_pyg.nn.product import inner
from kgc_pyg.nn.scoring import Queries, Step


class ReadEScorer(DiagonalScorer):
    def __init__(self, model: GraphModel, step: Step | None = None) -> None:
        super().__init__(model, step)
        self.encoder = self.model.encoder
        self.gates = self.encoder.gates(self.h)

    def decode(self, anchor: Tensor, relation: Tensor) -> tuple[Tensor, Tensor]:
        """Conv-TransE's query vectors, and their gates."""
        gates = self.gates.index_select(0, relation)
        z = self.encoder.represent(self.candidates(anchor), gates)
        return self.model.decoder(z, self.relations(relation)), gates

    @cached_property
    def diagonals(self) -> Tensor:
        """The gates act on the anchor, and again on the candidate."""
        signs = self.model.decoder.diagonal(self.h) if self.encoder.centred else self.h
        gates = self.gates.prod(dim=1)
        return signs * (gates * self.facing(gates))

    def relation_loss(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        """Scores by the product that the decoder starts as. Decoding each relation is too slow."""
        if not self.encoder.centred:
            anchor = F.layer_norm(anchor, anchor.shape[-1:])
        return super().relation_loss(anchor, relation, answer)

    def penalty(self) -> Tensor | float:
        if self.step is None or self.model.contrast is None:
            return 0.0
        return self.model.contrast(self.model, self.gates, *self.step.queries[:2])


class FastReadEScorer(ReadEScorer):
    """`q · (P_j M_r)` is `(q M_rᵀ) · P_j`, so the relation moves to the query's side."""

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return (self.encoder.transposed(*self.decode(anchor, relation)),)


class PaperReadEScorer(ReadEScorer):
    """`q · σ(P_j M_r)`: one candidate matrix for each relation in the batch."""

    mixed_precision = False  # too coarse for sigmoids near ½
    product = False

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return self.decode(anchor, relation)[0], relation

    def _of_relation(self, q: Tensor, candidates: Tensor, gates: Tensor) -> Tensor:
        return inner(q, self.encoder.represent(candidates, gates))

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        q, relation = queries
        if q.dim() > 2:
            return torch.stack([self.scores(x[:2], x[2]) for x in zip(q, relation, candidates)])
        order = relation.argsort(stable=True)
        relations, counts = relation[order].unique_consecutive(return_counts=True)
        groups = zip(q.index_select(0, order).split(counts.tolist()), self.gates[relations])
        # Recomputed in the backward pass, or each relation would hold a matrix until then.
        parts = [
            checkpoint(self._of_relation, group, candidates, gates, use_reentrant=False)
            for group, gates in groups
        ]
        return torch.cat(parts).index_select(0, order.argsort())

    def pairs(self, queries: Queries, candidates: Tensor) -> Tensor:
        q, relation = queries
        gates = self.gates.index_select(0, relation)
        return (q * self.encoder.represent(candidates, gates)).sum(dim=-1)

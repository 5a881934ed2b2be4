"""ReadE's two forms, and its contrastive loss for one training step."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from kgc_pyg.nn.kge.graph_model import GraphModel, GraphScorer
from kgc_pyg.nn.product import inner
from kgc_pyg.nn.scoring import Queries, Step
from kgc_pyg.transforms import sample_kept


class ReadEScorer(GraphScorer):
    def __init__(self, model: GraphModel, step: Step | None = None) -> None:
        super().__init__(model, step)
        self.h = self.model.relations()
        self.gates = self.model.gates(self.h)

    def represent(self, p: Tensor, gates: Tensor) -> Tensor:
        """:math:`z(r)`."""
        return self.model.project(p, gates).sigmoid()

    def decode(self, anchor: Tensor, relation: Tensor) -> tuple[Tensor, Tensor]:
        """Conv-TransE's query vectors, and their gates."""
        gates = self.gates.index_select(0, relation)
        z = self.represent(self.candidates(anchor), gates)
        return self.model.decoder(z, self.h.index_select(0, relation)), gates

    def relation_loss(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        """A decoder for each relation is too dear, so the product that it starts as stands in."""
        between = F.layer_norm(anchor, anchor.shape[-1:]) * answer
        scores = inner(between, self.h * self.gates.prod(dim=1).square())
        return F.cross_entropy(self.link(scores), relation, reduction="none")

    def penalty(self) -> Tensor | float:
        model = self.model
        if self.step is None or not model.contrastive:
            return 0.0
        anchor, relation = (x[: model.contrastive_size or None] for x in self.step.queries[:2])
        entities, column = anchor.unique(return_inverse=True)
        gates, row = self.gates, relation
        if model.contrastive_size:
            relations, row = relation.unique(return_inverse=True)
            gates = gates.index_select(0, relations)

        graph = model.graph.around(entities, model.num_layers, model.fanout)
        place = torch.searchsorted(graph.nodes, entities)
        views = []
        for _ in range(2):
            kept = (sample_kept(degree, model.drop_ratio) for degree in model.structure()[1:])
            p = model.encode(graph, graph.within(*kept)).index_select(0, place)
            z = self.represent(p, gates[:, None])
            # Sigmoids are all positive, so their cosines would all be close to 1.
            views.append(F.layer_norm(z, z.shape[-1:], eps=1e-8) if model.norm else z)
        return model.contrastive_weight * model.contrast(*views, row, column)


class FastReadEScorer(ReadEScorer):
    """`q · (P_j M_r)` is `(q M_rᵀ) · P_j`, so the relation moves to the query's side."""

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        q, gates = self.decode(anchor, relation)
        for conv, gate in reversed(list(zip(self.model.convs, gates.unbind(dim=1)))):
            q = (q @ conv.lin.weight) * gate
        return (q,)


class PaperReadEScorer(ReadEScorer):
    """`q · σ(P_j M_r)`: one candidate matrix for each relation in the batch."""

    mixed_precision = False  # too coarse for sigmoids near ½
    product = False

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return self.decode(anchor, relation)[0], relation

    def _of_relation(self, q: Tensor, candidates: Tensor, gates: Tensor) -> Tensor:
        return inner(q, self.represent(candidates, gates))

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
        return (q * self.represent(candidates, self.gates.index_select(0, relation))).sum(dim=-1)

"""Models in which a decoder turns an entity and a relation into a query vector."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding

from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.data.known import both_sides
from kgc_pyg.nn.kge.base import FastKGEModel
from kgc_pyg.nn.scoring import ProductScorer, Queries, Scorer, Step
from kgc_pyg.nn.settings import NonNegative


class DecoderModel(FastKGEModel):
    r"""A model that scores :math:`\mathrm{decoder}(z_h, h_r) \cdot z_t`.

    Relation `r + num_relations` is the inverse of `r`. A subclass makes the decoder, and ends its
    constructor with `reset_parameters`.

    Args:
        num_nodes: The number of entities.
        num_relations: The number of relations, less their inverses.
        hidden_channels: The embedding size.
        decoder: A module with `reset_parameters`, from `[b, d]` entities and `[b, d_r]` relations
            to `[b, d]` queries.
        relation_width: :math:`d_r`, if it is not `hidden_channels`.
        init_std: The standard deviation of the first entity embeddings.
        sparse: Whether the embeddings' gradients are sparse.
    """

    reciprocal = True

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        *,
        decoder: torch.nn.Module,
        relation_width: int | None = None,
        init_std: NonNegative = 0.05,
        sparse: bool = False,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, sparse)
        self.init_std, self.sparse = init_std, sparse
        self.rel_emb = Embedding(
            2 * num_relations, relation_width or hidden_channels, sparse=sparse
        )
        self.decoder: Any = decoder

    @classmethod
    def build(
        cls,
        num_nodes: int,
        num_relations: int,
        reciprocal: bool,
        tensors: Mapping[str, Tensor],
        arguments: Mapping[str, Any],
    ) -> DecoderModel:
        return cls(num_nodes, num_relations, **arguments)

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.node_emb.weight, std=self.init_std)
        # An inverse starts equal to its relation, so a symmetric one is learnt once for both.
        forward, inverse = self.rel_emb.weight.data.chunk(2)
        inverse.copy_(forward.normal_(std=0.2))
        self.decoder.reset_parameters()

    def scorer(self, step: Step | None = None) -> Scorer:
        return DecoderScorer(self, step)

    def loss(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        """Cross-entropy of both ends against all entities, plus any loss of the model's own."""
        step = Step(both_sides((head_index, rel_type, tail_index), self.num_relations))
        anchor, relation, answer = step.queries
        scorer = self.scorer(step)
        entities = scorer.candidates(torch.arange(self.num_nodes, device=anchor.device))
        scores = scorer.scores(scorer.queries(anchor, relation), entities)
        return F.cross_entropy(scores, answer) + scorer.penalty()

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        scorer = self.scorer()
        head, rel, tail = torch.broadcast_tensors(head_index, rel_type, tail_index)
        # A loop over candidates repeats one query many times, and the decoder costs the most.
        sizes = (2 * self.num_relations,)
        keys, position = pack((head, rel), sizes).flatten().unique(return_inverse=True)
        queries = tuple(x.index_select(0, position) for x in scorer.queries(*unpack(keys, sizes)))
        return scorer.pairs(queries, scorer.candidates(tail.flatten())).view(head.shape)


class DecoderScorer(ProductScorer):
    def relations(self, index: Tensor) -> Tensor:
        """The vectors of some directed relations."""
        return self.model.rel_emb(index)

    def candidates(self, index: Tensor) -> Tensor:
        return self.model.node_emb(index)

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        return (self.model.decoder(self.candidates(anchor), self.relations(relation)),)

    def dual_queries(self, answer: Tensor, relation: Tensor) -> Tensor:
        """A decoder has no transpose, so the inverse relation's query stands in."""
        count = self.model.num_relations
        inverse = self.relations((relation + count) % (2 * count))
        return self.model.decoder(answer[:, : self.model.hidden_channels], inverse)

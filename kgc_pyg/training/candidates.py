"""Scoring a batch's queries against their answers and their negatives."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.nn.product import wide_dtype
from kgc_pyg.nn.scoring import Queries, Scorer
from kgc_pyg.training.negatives import Batch, NegativeTypes
from kgc_pyg.training.recipe import Recipe

# Preparing a candidate costs about as much as multiplying it with this many queries.
_CANDIDATE_COST = 200


class Prepared(NamedTuple):
    """A batch's entities, as `Scorer.candidates` gives them. Those that nothing needs are empty."""

    anchors: Tensor
    answers: Tensor
    negatives: Tensor


class Scores(NamedTuple):
    """What a loss needs.

    Attributes:
        positive: `[b]`, of the answers.
        negative: `[b, n]`.
        excluded: `[b, n]`, true where a candidate is no negative.
        log_ratio: The log of how much likelier each negative was than under a uniform draw.
        multiplicity: How many entities each negative represents.
    """

    positive: Tensor
    negative: Tensor
    excluded: Tensor
    log_ratio: Tensor | None
    multiplicity: float


class Candidates:
    """Scores a batch group by group, or picks its scores out of one product with all entities."""

    def __init__(
        self, graph: KnowledgeGraph, recipe: Recipe, known: KnownTriples, log_ratio: Tensor | None
    ) -> None:
        device = known.keys.device
        self.recipe, self.known, self.log_ratio = recipe, known, log_ratio
        self.entities = torch.arange(graph.num_nodes, device=device)
        self.types = NegativeTypes(graph, device) if "node_type" in graph else None

    def one_product_is_cheaper(self, batch: Batch) -> bool:
        """With many small groups, one product with all entities costs less than the groups do."""
        if batch.negatives is None:
            return True
        at_once = len(self.entities) * (batch.anchor.numel() + _CANDIDATE_COST)
        return at_once < batch.negatives.numel() * (batch.anchor.size(1) + _CANDIDATE_COST)

    def excluded(self, batch: Batch) -> Tensor:
        """`[b, n]`: the candidates that are no negatives: true answers, and other types."""
        candidates = self.entities[None] if batch.negatives is None else batch.negatives
        if not self.recipe.mask_known and self.recipe.loss != "binary":
            mask = batch.answer.int()[..., None] == candidates.int()[:, None]
        elif batch.negatives is not None or not candidates.is_cpu:
            mask = self.known.mask(batch.anchor, batch.relation, candidates)
        else:
            mask = candidates.new_zeros(*batch.anchor.shape, len(self.entities), dtype=torch.bool)
            mask[0][self.known.among(batch.anchor[0], batch.relation[0], self.entities)] = True
        if self.types is not None and self.recipe.loss != "binary":
            mask |= self.types.mismatch(batch, candidates)
        return mask.flatten(0, 1)

    def prepare(
        self, scorer: Scorer, batch: Batch, one_product: bool, anchors: bool, answers: bool
    ) -> Prepared:
        """What scoring needs, and the `anchors` and `answers` too if a regulariser asks for them.

        All are prepared at once, since the sparse gradients of many look-ups are slow to add.
        """
        anchor, _, answer = batch.queries()
        index = (
            anchor if anchors or (self.recipe.anchor_negative and not one_product) else anchor[:0],
            answer if answers or not one_product else answer[:0],
            self.entities if one_product or batch.negatives is None else batch.negatives.flatten(),
        )
        return Prepared(*scorer.candidates(torch.cat(index)).split([len(x) for x in index]))

    def score(
        self, scorer: Scorer, queries: Queries, batch: Batch, prepared: Prepared, one_product: bool
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Of the answers, the negatives and, if it is a negative too, each query's anchor."""
        (anchor, _, answer), negatives = batch.queries(), batch.negatives
        if one_product or negatives is None:
            scores = scorer.scores(queries, prepared.negatives)
            positive, own = scores.gather(1, torch.stack([answer, anchor], dim=1)).unbind(1)
            if negatives is None:
                return positive, scores, None
            scores = scores.gather(1, negatives.repeat_interleave(batch.anchor.size(1), dim=0))
            return positive, scores, own if self.recipe.anchor_negative else None

        grouped = tuple(x.unflatten(0, batch.anchor.shape) for x in queries)
        scores = scorer.scores(grouped, prepared.negatives.unflatten(0, negatives.shape))
        itself = scorer.pairs(queries, prepared.anchors) if self.recipe.anchor_negative else None
        return scorer.pairs(queries, prepared.answers), scores.flatten(0, 1), itself

    def weigh(
        self, batch: Batch, excluded: Tensor, positive: Tensor, negative: Tensor, own: Tensor | None
    ) -> Scores:
        """Adds to what `score` gives how much each negative counts."""
        if (factor := self.recipe.score_factor) != 1:
            positive, negative = factor * positive, factor * negative
            own = None if own is None else factor * own
        positive = positive.to(wide_dtype(positive))
        sampled = len(self.entities) / negative.size(1)
        multiplicity, ratio = sampled if self.recipe.loss == "softmax" else 1.0, None
        if self.log_ratio is not None and batch.negatives is not None:
            ratio = F.pad(self.log_ratio[batch.negatives], (0, int(own is not None)))
            ratio = ratio.repeat_interleave(batch.anchor.size(1), 0) if len(ratio) > 1 else ratio
        if own is not None:  # the anchor is there every time, so it counts once
            anchor, relation, _ = batch.queries()
            own = (own - math.log(multiplicity)).to(negative.dtype)
            negative = torch.cat([negative, own[:, None]], dim=1)
            loop = self.known.contains(anchor, relation, anchor)
            excluded = torch.cat([excluded, loop[:, None]], dim=1)
        return Scores(positive, negative, excluded, ratio, multiplicity)

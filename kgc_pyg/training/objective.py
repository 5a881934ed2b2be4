"""The loss of one batch."""

import math

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.metrics import known_triples
from kgc_pyg.evaluation.sweep import device_of
from kgc_pyg.nn.dispatch import scorer
from kgc_pyg.nn.losses import binary_loss, negative_sampling_loss, softmax_loss
from kgc_pyg.nn.pyg_scorers import FactorScorer
from kgc_pyg.nn.scoring import Scorer, Step
from kgc_pyg.training.negatives import Batch, Sampler
from kgc_pyg.training.recipe import Recipe

# Preparing a candidate costs about as much as multiplying it with this many queries.
_CANDIDATE_COST = 200


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


class Objective:
    """A recipe's loss for a model. It sees the training triples alone."""

    def __init__(self, model: KGEModel, graph: KnowledgeGraph, recipe: Recipe) -> None:
        self.model, self.recipe, self.device = model, recipe, device_of(model)
        self.triples = graph.rows("train").to(self.device)
        self.known = known_triples(graph, "train", self.device)
        self.sampler = Sampler(graph, recipe, self.device)
        self.entities = torch.arange(graph.num_nodes, device=self.device)
        self.node_type = graph.node_type.to(self.device) if "node_type" in graph else None
        self.bfloat16 = recipe.precision == "bfloat16" or (
            recipe.precision == "auto" and has_fast_bfloat16(self.device)
        )

    def sample(self, index: Tensor) -> Batch:
        """Sides and negatives for the training triples at `index`."""
        triples = self.triples[index]
        weight = torch.ones(len(index), device=self.device)
        if self.recipe.frequency_weights:  # as in RotatE's training, where counts start at 4
            head, rel, tail = triples.T
            inverse = rel + self.known.num_relations
            weight = (self.known.count(head, rel) + self.known.count(tail, inverse) + 6).rsqrt()
        return self.sampler(triples, weight)

    def __call__(self, batch: Batch, rank: int = 0, processes: int = 1) -> Tensor:
        """The batch's loss, or one process's part of it."""
        whole = batch.anchor.flatten(), batch.relation.flatten(), batch.answer.flatten()
        batch = batch.shard(rank, processes)
        anchor, relation, answer = (
            x.flatten() for x in (batch.anchor, batch.relation, batch.answer)
        )
        negatives, nodes = batch.negatives, None
        # With many small groups, one product with all entities costs less than the groups do.
        dense = negatives is None or (
            len(self.entities) * (len(anchor) + _CANDIDATE_COST)
            < negatives.numel() * (batch.anchor.size(1) + _CANDIDATE_COST)
        )
        if negatives is not None and not dense:
            nodes = torch.cat([anchor, answer, negatives.flatten()])
        form = scorer(self.model, Step(whole, nodes))
        dense = negatives is None or (dense and form.product)

        mixed = self.bfloat16 and form.mixed_precision
        with torch.autocast(self.device.type, torch.bfloat16, enabled=mixed):
            penalty = form.penalty() / processes
            queries = form.queries(anchor, relation)
            extra = self._factor_losses(form, anchor, relation, answer)
            if self.recipe.l2_weight:
                vectors = torch.cat([queries[0], form.candidates(answer)], dim=1)
                extra = extra + self.recipe.l2_weight * vectors.square().sum(dim=1)
            if negatives is None or dense:
                scores = form.scores(queries, form.candidates(self.entities))
                positive, itself = scores.gather(1, torch.stack([answer, anchor], 1)).unbind(1)
                if negatives is not None:
                    index = negatives.repeat_interleave(batch.anchor.size(1), dim=0)
                    scores = scores.gather(1, index)
            else:
                positive = form.pairs(queries, form.candidates(answer))
                grouped = tuple(x.unflatten(0, batch.anchor.shape) for x in queries)
                rivals = form.candidates(negatives.flatten()).unflatten(0, negatives.shape)
                scores = form.scores(grouped, rivals).flatten(0, 1)
                if self.recipe.anchor_negative:
                    itself = form.pairs(queries, form.candidates(anchor))

        excluded = self._excluded(batch)
        softmax = self.recipe.loss == "softmax"
        stands_for = len(self.entities) / scores.size(1) if softmax else 1.0
        if self.recipe.anchor_negative and negatives is not None:
            # It is there every time, so it stands for itself alone.
            scores = torch.cat(
                [scores, itself[:, None] - math.log(stands_for) + self.recipe.anchor_margin], dim=1
            )
            loop = self.known.contains(anchor, relation, anchor)
            excluded = torch.cat([excluded, loop[:, None]], dim=1)
        losses = self._losses(positive, scores, excluded, stands_for) + extra
        return (batch.weight.flatten() * losses).sum() + penalty

    def _factor_losses(self, form: Scorer, *queries: Tensor) -> Tensor | float:
        n3, relation = self.recipe.n3_weight, self.recipe.relation_weight
        if not n3 and not relation:
            return 0.0
        if not isinstance(form, FactorScorer):
            raise InputError("n3_weight and relation_weight are for complex and distmult.")
        loss = n3 * form.n3(*queries) if n3 else 0.0
        return loss + relation * form.relation_loss(*queries) if relation else loss

    def _excluded(self, batch: Batch) -> Tensor:
        """`[b, n]`: the candidates that are no negatives: true answers, and other types."""
        candidates = self.entities[None] if batch.negatives is None else batch.negatives
        if batch.negatives is not None or not candidates.is_cpu:
            mask = self.known.mask(batch.anchor, batch.relation, candidates)
        else:
            mask = candidates.new_zeros(*batch.anchor.shape, len(self.entities), dtype=torch.bool)
            mask[0][self.known.among(batch.anchor[0], batch.relation[0], self.entities)] = True
        if self.node_type is not None and self.recipe.loss != "binary":
            mask |= self.node_type[batch.answer][..., None] != self.node_type[candidates][:, None]
        return mask.flatten(0, 1)

    def _losses(
        self, positive: Tensor, scores: Tensor, excluded: Tensor, stands_for: float
    ) -> Tensor:
        recipe = self.recipe
        if recipe.loss == "binary":
            return binary_loss(scores, excluded, recipe.label_smoothing)
        if recipe.loss == "softmax":
            return softmax_loss(positive, scores, excluded, recipe.label_smoothing, stands_for)
        temperature = 0.0 if recipe.sampling == "uniform" else recipe.temperature
        loss = negative_sampling_loss(positive, scores, excluded, recipe.margin, temperature)
        if recipe.softmax_weight:
            extra = softmax_loss(positive, scores, excluded, recipe.label_smoothing)
            loss = loss + recipe.softmax_weight * extra
        return loss

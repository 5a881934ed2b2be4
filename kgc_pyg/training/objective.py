"""The loss of one batch."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.metrics import known_triples
from kgc_pyg.nn.dispatch import scorer
from kgc_pyg.nn.kge.graph_model import GraphModel
from kgc_pyg.nn.losses import binary_loss, negative_sampling_loss, softmax_loss
from kgc_pyg.nn.protocol import device_of
from kgc_pyg.nn.pyg_scorers import FactorScorer
from kgc_pyg.nn.scoring import Queries, Scorer, Step
from kgc_pyg.training.negatives import Batch, Sampler
from kgc_pyg.training.recipe import Recipe

# Preparing a candidate costs about as much as multiplying it with this many queries.
_CANDIDATE_COST = 200


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


class _Rows(NamedTuple):
    """A batch's entities as candidates. Those that the recipe does not use are empty."""

    anchors: Tensor
    answers: Tensor
    rivals: Tensor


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
        if recipe.compile:
            if recipe.sparse or isinstance(model, GraphModel):
                raise InputError("compile is for models that pass no messages, with sparse=false.")
            mode = "reduce-overhead" if self.device.type == "cuda" else None  # CUDA graphs
            self._loss = torch.compile(self._loss, dynamic=False, mode=mode)  # type: ignore[method-assign]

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
        whole, everything = batch.queries(), self._scores_everything(batch)
        batch = batch.shard(rank, processes)
        return self._loss(batch, self._excluded(batch), whole, everything, processes)

    def _loss(
        self, batch: Batch, excluded: Tensor, whole: Triples, everything: bool, processes: int
    ) -> Tensor:
        anchor, relation, answer = batch.queries()
        nodes = None
        if batch.negatives is not None and not everything:
            nodes = torch.cat([anchor, answer, batch.negatives.flatten()])
        form = scorer(self.model, Step(whole, nodes))

        mixed = self.bfloat16 and form.mixed_precision
        with torch.autocast(self.device.type, torch.bfloat16, enabled=mixed):
            penalty = form.penalty() / processes
            queries = form.queries(anchor, relation)
            everything = batch.negatives is None or (everything and form.product)
            rows = self._rows(form, batch, everything)
            extra = self._regularisers(form, queries, relation, rows)
            positive, scores, itself = self._scores(form, queries, batch, rows, everything)

        stands_for = len(self.entities) / scores.size(1) if self.recipe.loss == "softmax" else 1.0
        ratio = None
        if self.sampler.log_ratio is not None and batch.negatives is not None:
            ratio = F.pad(self.sampler.log_ratio[batch.negatives], (0, int(itself is not None)))
            ratio = ratio.repeat_interleave(batch.anchor.size(1), 0) if len(ratio) > 1 else ratio
        if itself is not None:  # it is there every time, so it stands for itself alone
            scores = torch.cat([scores, itself[:, None] - math.log(stands_for)], dim=1)
            loop = self.known.contains(anchor, relation, anchor)
            excluded = torch.cat([excluded, loop[:, None]], dim=1)
        losses = self._losses(positive, scores, excluded, stands_for, ratio) + extra
        return (batch.weight.flatten() * losses).sum() + penalty

    def _scores_everything(self, batch: Batch) -> bool:
        """With many small groups, one product with all entities costs less than the groups do."""
        if batch.negatives is None:
            return True
        at_once = len(self.entities) * (batch.anchor.numel() + _CANDIDATE_COST)
        return at_once < batch.negatives.numel() * (batch.anchor.size(1) + _CANDIDATE_COST)

    def _rows(self, form: Scorer, batch: Batch, everything: bool) -> _Rows:
        """Prepared at once, since the sparse gradients of many look-ups are slow to add."""
        recipe, (anchor, _, answer) = self.recipe, batch.queries()
        factors = recipe.n3_weight or recipe.relation_weight
        index = (
            anchor if factors or (recipe.anchor_negative and not everything) else anchor[:0],
            answer if factors or recipe.l2_weight or not everything else answer[:0],
            self.entities if everything or batch.negatives is None else batch.negatives.flatten(),
        )
        return _Rows(*form.candidates(torch.cat(index)).split([len(x) for x in index]))

    def _scores(
        self, form: Scorer, queries: Queries, batch: Batch, rows: _Rows, everything: bool
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Of the answers, the negatives and, if it is a negative too, each query's anchor."""
        (anchor, _, answer), negatives = batch.queries(), batch.negatives
        if everything or negatives is None:
            scores = form.scores(queries, rows.rivals)
            positive, itself = scores.gather(1, torch.stack([answer, anchor], dim=1)).unbind(1)
            if negatives is None:
                return positive, scores, None
            scores = scores.gather(1, negatives.repeat_interleave(batch.anchor.size(1), dim=0))
            return positive, scores, itself if self.recipe.anchor_negative else None

        grouped = tuple(x.unflatten(0, batch.anchor.shape) for x in queries)
        scores = form.scores(grouped, rows.rivals.unflatten(0, negatives.shape)).flatten(0, 1)
        own = form.pairs(queries, rows.anchors) if self.recipe.anchor_negative else None
        return form.pairs(queries, rows.answers), scores, own

    def _regularisers(
        self, form: Scorer, queries: Queries, relation: Tensor, rows: _Rows
    ) -> Tensor | float:
        recipe = self.recipe
        total: Tensor | float = 0.0
        if recipe.l2_weight:
            if not queries[0].is_floating_point():
                raise InputError("l2_weight needs a model with a scorer of its own.")
            vectors = torch.cat([queries[0], rows.answers], dim=1)
            total = recipe.l2_weight * vectors.square().sum(dim=1)
        triples = rows.anchors, relation, rows.answers
        if recipe.n3_weight:
            if not isinstance(form, FactorScorer):
                raise InputError("n3_weight is for complex and distmult.")
            total = total + recipe.n3_weight * form.n3(*triples)
        if recipe.relation_weight:
            total = total + recipe.relation_weight * form.relation_loss(*triples)
        return total

    def _excluded(self, batch: Batch) -> Tensor:
        """`[b, n]`: the candidates that are no negatives: true answers, and other types."""
        candidates = self.entities[None] if batch.negatives is None else batch.negatives
        if not self.recipe.mask_known and self.recipe.loss != "binary":
            mask = batch.answer.int()[..., None] == candidates.int()[:, None]
        elif batch.negatives is not None or not candidates.is_cpu:
            mask = self.known.mask(batch.anchor, batch.relation, candidates)
        else:
            mask = candidates.new_zeros(*batch.anchor.shape, len(self.entities), dtype=torch.bool)
            mask[0][self.known.among(batch.anchor[0], batch.relation[0], self.entities)] = True
        if self.node_type is not None and self.recipe.loss != "binary":
            mask |= self.node_type[batch.answer][..., None] != self.node_type[candidates][:, None]
        return mask.flatten(0, 1)

    def _losses(
        self,
        positive: Tensor,
        scores: Tensor,
        excluded: Tensor,
        stands_for: float,
        ratio: Tensor | None,
    ) -> Tensor:
        """A negative counts less by the log `ratio` by which it is drawn more often."""
        recipe = self.recipe
        fair = scores if ratio is None else scores - ratio
        if recipe.loss == "binary":
            return binary_loss(scores, excluded, recipe.label_smoothing)
        if recipe.loss == "softmax":
            return softmax_loss(positive, fair, excluded, recipe.label_smoothing, stands_for)
        temperature = 0.0 if recipe.sampling == "uniform" else recipe.temperature
        loss = negative_sampling_loss(positive, scores, excluded, recipe.margin, temperature, ratio)
        if recipe.softmax_weight:
            extra = softmax_loss(positive, fair, excluded, recipe.label_smoothing)
            loss = loss + recipe.softmax_weight * extra
        return loss

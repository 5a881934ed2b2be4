"""The loss of one batch: a ranking loss over its candidates, and the regularisers."""

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.data.known import KnownTriples, both_sides
from kgc_pyg.errors import InputError
from kgc_pyg.evaluation.metrics import known_triples
from kgc_pyg.nn import dispatch
from kgc_pyg.nn.losses import binary_loss, negative_sampling_loss, softmax_loss
from kgc_pyg.nn.protocol import compiles, device_of
from kgc_pyg.nn.scoring import Step
from kgc_pyg.training.candidates import Candidates, Scores
from kgc_pyg.training.negatives import Batch, Sampler
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.regularisers import REGULARISERS, Positives


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def ranking_loss(recipe: Recipe, scores: Scores) -> Tensor:
    """`[b]`: the recipe's `loss`. A negative that is drawn more often counts less."""
    positive, negative, excluded, ratio, multiplicity = scores
    smoothing = recipe.label_smoothing
    if recipe.loss == "binary":
        return binary_loss(negative, excluded, smoothing)
    if recipe.loss == "softmax":
        return softmax_loss(positive, negative, excluded, smoothing, multiplicity, ratio)
    temperature = 0.0 if recipe.sampling == "uniform" else recipe.temperature
    loss = negative_sampling_loss(positive, negative, excluded, recipe.margin, temperature, ratio)
    if recipe.softmax_weight:
        extra = softmax_loss(positive, negative, excluded, smoothing, log_ratio=ratio)
        loss = loss + recipe.softmax_weight * extra
    return loss


def _frequency_weights(graph: KnowledgeGraph, known: KnownTriples) -> Tensor:
    """One for each training triple, as in RotatE's training, where counts start at 4."""
    anchor, relation, _ = both_sides(graph.triples("train"), graph.num_relations)
    _, query, answers = known.key(anchor, relation).unique(True, True, True)
    return (answers[query].view(2, -1).sum(dim=0) + 6).rsqrt()


class Objective:
    """A recipe's loss for a model. It sees the training triples alone."""

    def __init__(self, model: KGEModel, graph: KnowledgeGraph, recipe: Recipe) -> None:
        self.model, self.recipe, self.device = model, recipe, device_of(model)
        self.triples = graph.rows("train").to(self.device)
        self.known = known_triples(graph, "train", self.device)
        self._weights = torch.ones((), device=self.device).expand(len(self.triples))
        if recipe.frequency_weights:
            self._weights = _frequency_weights(graph, self.known).to(self.device)
        self.sampler = Sampler(graph, recipe, self.device)
        self.candidates = Candidates(graph, recipe, self.known, self.sampler.log_ratio)
        weights = recipe.flat()
        self.regularisers = [(weights[key], x) for key, x in REGULARISERS.items() if weights[key]]
        self.bfloat16 = recipe.precision == "bfloat16" or (
            recipe.precision == "auto" and has_fast_bfloat16(self.device)
        )
        if recipe.compile:
            if recipe.sparse or not compiles(model):
                raise InputError("compile is for models that pass no messages, with sparse=false.")
            mode = "reduce-overhead" if self.device.type == "cuda" else None  # CUDA graphs
            self._loss = torch.compile(self._loss, dynamic=False, mode=mode)  # type: ignore[method-assign]

    def sample(self, index: Tensor) -> Batch:
        """Sides and negatives for the training triples at `index`."""
        return self.sampler(self.triples[index], self._weights[index])

    def entities(self, batch: Batch, processes: int) -> list[Tensor]:
        """Those that each process scores, for its part of the batch."""
        if self.candidates.one_product_is_cheaper(batch):
            return [self.candidates.entities] * processes
        return [batch.shard(rank, processes).entities() for rank in range(processes)]

    def __call__(self, batch: Batch, rank: int = 0, processes: int = 1) -> Tensor:
        """The batch's loss, or one process's part of it."""
        whole, all_entities = batch.queries(), self.candidates.one_product_is_cheaper(batch)
        batch = batch.shard(rank, processes)
        return self._loss(batch, self.candidates.excluded(batch), whole, all_entities, processes)

    def _loss(
        self, batch: Batch, excluded: Tensor, whole: Triples, all_entities: bool, processes: int
    ) -> Tensor:
        anchor, relation, _ = batch.queries()
        nodes = None if all_entities else batch.entities()
        scorer = dispatch.scorer(self.model, Step(whole, nodes, self.recipe.gradient_samples))
        one_product = batch.negatives is None or (all_entities and scorer.product)
        needs = any(x.needs_anchors for _, x in self.regularisers), len(self.regularisers) > 0

        mixed = self.bfloat16 and scorer.mixed_precision
        with torch.autocast(self.device.type, torch.bfloat16, enabled=mixed):
            own_penalty = scorer.penalty() / processes
            queries = scorer.queries(anchor, relation)
            prepared = self.candidates.prepare(scorer, batch, one_product, *needs)
            positives = Positives(queries, prepared.anchors, relation, prepared.answers)
            penalties = sum(w * x.penalty(scorer, positives) for w, x in self.regularisers)
            scores = self.candidates.score(scorer, queries, batch, prepared, one_product)

        losses = ranking_loss(self.recipe, self.candidates.weigh(batch, excluded, *scores))
        return (batch.weight.flatten() * (losses + penalties)).sum() + own_penalty

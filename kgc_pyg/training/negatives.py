"""Which end of a triple to predict, and which entities to set against it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgc_pyg.data.graph import KnowledgeGraph, Triples
from kgc_pyg.data.statistics import mapping_ratios
from kgc_pyg.data.types import UNTYPED, answer_groups
from kgc_pyg.training.recipe import Recipe


@dataclass
class Batch:
    """Queries in groups that share their negatives.

    Attributes:
        anchor, relation, answer, weight: `[groups, g]`. The whole batch's weights sum to 1.
        negatives: `[groups, n]`, or `None` for all entities.
    """

    anchor: Tensor
    relation: Tensor
    answer: Tensor
    weight: Tensor
    negatives: Tensor | None

    def queries(self) -> Triples:
        return self.anchor.flatten(), self.relation.flatten(), self.answer.flatten()

    def entities(self) -> Tensor:
        """The anchors, the answers and any negatives."""
        negatives = () if self.negatives is None else (self.negatives.flatten(),)
        return torch.cat([self.anchor.flatten(), self.answer.flatten(), *negatives])

    def shard(self, rank: int, processes: int) -> Batch:
        """One process's part: whole groups where there are enough, or else part of each."""
        mine = slice(rank, None, processes)
        where = (mine, slice(None)) if len(self.anchor) >= processes else (slice(None), mine)
        negatives = None if self.negatives is None else self.negatives[where[0]]
        anchor, relation, answer = self.anchor[where], self.relation[where], self.answer[where]
        return Batch(anchor, relation, answer, self.weight[where], negatives)


class NegativeTypes:
    """On a typed graph, a negative has the answer's type.

    Where entities have several types or none, it has any type that can answer the relation.
    """

    def __init__(self, graph: KnowledgeGraph, device: torch.device) -> None:
        self.group, self.allowed = graph.node_type.to(device), None
        if len(getattr(graph, "more_types", ())) or UNTYPED in getattr(
            graph, "node_type_names", ()
        ):
            self.group, self.allowed = (x.to(device) for x in answer_groups(graph, graph.triples()))

    def mismatch(self, batch: Batch, candidates: Tensor) -> Tensor:
        """`[groups, g, n]`: which of `[groups, n]` candidates have the wrong type for a query."""
        theirs = self.group[candidates][:, None]
        if self.allowed is None:
            return self.group[batch.answer][..., None] != theirs
        return ~self.allowed[batch.relation[..., None], theirs]


class Sampler:
    """Algorithm 1 of the OpticE paper, with negatives shared within groups of triples."""

    def __init__(self, graph: KnowledgeGraph, recipe: Recipe, device: torch.device) -> None:
        self.num_nodes, self.num_relations = graph.num_nodes, graph.num_relations
        self.group_size = recipe.group_size
        all_entities = recipe.loss == "binary" or recipe.negatives >= graph.num_nodes
        self.num_negatives = 0 if all_entities else recipe.negatives
        #: The log of how much likelier than under a uniform draw each entity is.
        self.log_ratio: Tensor | None = None
        if recipe.degree_power and self.num_negatives:
            degree = graph.edge_index.flatten().bincount(minlength=graph.num_nodes) + 1
            share = (recipe.degree_power * degree.double().log()).softmax(dim=0).to(device)
            self.log_ratio, self._bounds = (share * len(share)).log().float(), share.cumsum(0)[:-1]
        self.tail_probability = torch.full((graph.num_relations,), 0.5, device=device)
        if recipe.loss == "negative-sampling" and recipe.sampling == "bernoulli":
            hpt, tph = mapping_ratios(graph)
            self.tail_probability = (hpt / (hpt + tph)).to(device)

    def _draw(self, shape: tuple[int, int], device: torch.device) -> Tensor:
        if self.log_ratio is None:
            return torch.randint(self.num_nodes, shape, device=device)
        # One draw from each of equal slices, so that a hub is neither missed nor drawn too often.
        point = torch.rand(shape, device=device, dtype=torch.float64)
        point = (point + torch.arange(shape[1], device=device)) / shape[1]
        return torch.searchsorted(self._bounds, point)

    def __call__(self, triples: Tensor, weight: Tensor) -> Batch:
        """Draws for `[b, 3]` triples. Those that do not fill a last group are left out."""
        size = min(self.group_size or len(triples), len(triples))
        size = size if self.num_negatives else len(triples)
        groups = len(triples) // size
        head, rel, tail = triples[: groups * size].T.reshape(3, groups, size)
        weight = weight[: groups * size].view(groups, size)

        asks_tail = torch.rand(rel.shape, device=rel.device) < self.tail_probability[rel]
        negatives = None
        if self.num_negatives:
            negatives = self._draw((groups, self.num_negatives), rel.device)
        return Batch(
            anchor=torch.where(asks_tail, head, tail),
            relation=torch.where(asks_tail, rel, rel + self.num_relations),
            answer=torch.where(asks_tail, tail, head),
            weight=weight / weight.sum(),
            negatives=negatives,
        )

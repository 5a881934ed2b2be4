"""The scoring contract that the trainer, the evaluator and the search share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.data.keys import pack, unpack
from kgc_pyg.errors import InputError
from kgc_pyg.nn.fusing import Result, fused
from kgc_pyg.nn.product import paired_inner
from kgc_pyg.nn.protocol import device_of, is_reciprocal
from kgc_pyg.nn.sampled_product import sampled_inner

Queries = tuple[Tensor, ...]
_FORWARD_ELEMENTS = 2**22
_LISTED_ENTITIES = 1024  # prepared at once
_LISTED_PAIRS = 2048  # scored at once, where each needs its own copy of a query and a candidate


@dataclass
class Step:
    """What a training step is about to ask, for models that pass messages.

    Attributes:
        queries: The anchors, directed relations and answers of the batch.
        nodes: Every entity that will be scored, or `None` for all.
        gradient_samples: The candidates that a query's gradient is estimated from, or 0 for all.
    """

    queries: tuple[Tensor, Tensor, Tensor]
    nodes: Tensor | None = None
    gradient_samples: int = 0


class Scorer:
    """Scores queries against candidates, for as long as the model's weights stay as they are.

    A query is an anchor and a directed relation: `r` asks for tails, and `r + num_relations` for
    heads. This base class works for any model, by calling its `forward` in blocks.

    A scorer with no model behind it sets `num_nodes` and `device` in its own `__init__`.
    """

    #: Whether `scores` keeps enough precision under bfloat16 autocast to train with.
    mixed_precision = False
    #: Whether a query's first tensor times the candidates orders them as their scores do.
    product = False

    def __init__(self, model: KGEModel, step: Step | None = None) -> None:
        self.model: Any = model
        self.step = step

    @cached_property
    def num_nodes(self) -> int:
        """The number of entities."""
        return self.model.num_nodes

    @cached_property
    def device(self) -> torch.device:
        """Where the ids that it is given must be."""
        return device_of(self.model)

    @property
    def linear(self) -> bool:
        """Whether the score is the product itself plus an offset, so that such scores add up."""
        return False

    def side(self, relation: Tensor) -> tuple[Tensor, Tensor]:
        """The model's own id for each directed relation, and whether the answer is its head."""
        if is_reciprocal(self.model):
            return relation, torch.zeros_like(relation, dtype=torch.bool)
        return relation % self.model.num_relations, relation >= self.model.num_relations

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        """Prepares `[b]` queries, as tensors with one row for each."""
        return anchor, *self.side(relation)

    def candidates(self, index: Tensor) -> Tensor:
        """Prepares `[n]` entities, as a tensor with one row for each."""
        return index[:, None]

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        """`[..., b, n]`: every query against every candidate. Leading dimensions are groups."""
        anchor, relation, head, other = torch.broadcast_tensors(
            *(part[..., None] for part in queries), candidates.mT
        )
        triples = torch.where(head, other, anchor), relation, torch.where(head, anchor, other)
        size = max(_FORWARD_ELEMENTS // max(self.model.hidden_channels, 1), 1)
        blocks = zip(*(part.flatten().split(size) for part in triples))
        return torch.cat([self.model(*block) for block in blocks]).view(anchor.shape)

    def pairs(self, queries: Queries, candidates: Tensor) -> Tensor:
        """`[b]`: each query against the candidate in its own row."""
        return self.scores(tuple(part[:, None] for part in queries), candidates[:, None]).flatten()

    def listed(self, queries: Queries, index: Tensor) -> Tensor:
        """`[b, m]`: each prepared query against the entities in its own row of `index`.

        Each distinct entity is prepared once for the whole call, and memory stays bounded.
        """
        if not index.numel():
            return torch.zeros(index.shape, device=index.device)
        query = torch.arange(len(index), device=index.device)[:, None]
        keys, position = pack((index.long(), query), (len(index),)).unique(return_inverse=True)
        entity, query = unpack(keys, (len(index),))
        entities, counts = entity.unique_consecutive(return_counts=True)
        queries, scores, start = tuple(x.contiguous() for x in queries), [], 0
        for block, count in zip(entities.split(_LISTED_ENTITIES), counts.split(_LISTED_ENTITIES)):
            end = start + int(count.sum())
            scores.append(self._chosen(queries, self.candidates(block), query[start:end], count))
            start = end
        return torch.cat(scores)[position]

    def _chosen(self, queries: Queries, candidates: Tensor, query: Tensor, count: Tensor) -> Tensor:
        """Candidate 0 against the first `count[0]` queries that `query` lists, and so on."""
        candidate = torch.repeat_interleave(count)
        blocks = zip(query.split(_LISTED_PAIRS), candidate.split(_LISTED_PAIRS))
        return torch.cat(
            [self.pairs(tuple(x[rows] for x in queries), candidates[own]) for rows, own in blocks]
        )

    def shortlist(self, queries: Queries) -> tuple[Tensor, Tensor] | None:
        """`[b, k]` entities and their scores, padded with -1 and -inf, or `None`.

        A scorer gives them if it knows of some that score above every other new answer. Ranking
        and search then seldom need the other candidates.
        """
        return None

    def n3(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        """`[b]`: the cubed moduli of each triple's three factors (Lacroix et al. 2018).

        The anchors and the answers come as `candidates` prepares them.
        """
        raise InputError("n3_weight is for complex, distmult, reade, sacn, rgcn and compgcn.")

    def dual_queries(self, answer: Tensor, relation: Tensor) -> Tensor:
        """`[b, w]`: the vectors whose products with the anchors score the triples from the far end.

        The answers come as `candidates` prepares them.
        """
        raise InputError(
            "dura_weight is for complex, distmult, reade, sacn, rgcn, compgcn, conve and tucker."
        )

    def relation_loss(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        """`[b]`: cross-entropy of each triple's relation among all (Chen et al. 2021).

        The anchors and the answers come as `candidates` prepares them.
        """
        raise InputError(
            "relation_weight is for complex, distmult, reade, sacn, rgcn, and compgcn with "
            "distmult's or complex's score."
        )

    def penalty(self) -> Tensor | float:
        """A loss of the model's own for this training step."""
        return 0.0


@fused
def _dot(_: Any, query: Any, candidate: Any) -> Result:
    return Result(sums=[query * candidate])


class ProductScorer(Scorer):
    """A model whose score rises with a query vector times a candidate vector.

    `queries` returns the vectors first, then optionally an offset for each.
    """

    mixed_precision = True
    product = True

    @property
    def linear(self) -> bool:
        return self.product and type(self).link is ProductScorer.link

    def link(self, product: Tensor, offset: Tensor | None = None) -> Tensor:
        """The score for a product. It must not fall as the product rises."""
        return product if offset is None else product + offset

    def products(self, vectors: Tensor, candidates: Tensor) -> Tensor:
        """Every vector times every candidate, with the gradient that the step asks for."""
        return sampled_inner(vectors, candidates, self.step.gradient_samples if self.step else 0)

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        offsets = (x[..., None] for x in queries[1:])
        return self.link(self.products(queries[0], candidates), *offsets)

    def pairs(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self.link(*_dot(queries[0], candidates), *queries[1:])

    def _chosen(self, queries: Queries, candidates: Tensor, query: Tensor, count: Tensor) -> Tensor:
        if not self.product or not candidates.is_cpu or torch.is_autocast_enabled("cpu"):
            return super()._chosen(queries, candidates, query, count)
        products = paired_inner(queries[0], candidates, query, count)
        return self.link(products, *(x[query] for x in queries[1:]))


def shared_rows(index: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The fewest rows to compute for `index` into a table of `size`, and each one's position there.

    Unlike `unique`, this does not make the host wait for a GPU.
    """
    if size <= len(index):
        return torch.arange(size, device=index.device), index
    return index, torch.arange(len(index), device=index.device)

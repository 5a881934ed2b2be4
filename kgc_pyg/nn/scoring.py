"""The scoring contract that the trainer, the evaluator and the search share."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import KGEModel

from kgc_pyg.errors import InputError
from kgc_pyg.nn.product import inner

Queries = tuple[Tensor, ...]
_FORWARD_ELEMENTS = 2**22


@dataclass
class Step:
    """What a training step is about to ask, for models that pass messages.

    Attributes:
        queries: The anchors, directed relations and answers of the batch.
        nodes: Every entity that will be scored, or `None` for all.
    """

    queries: tuple[Tensor, Tensor, Tensor]
    nodes: Tensor | None = None


class Scorer:
    """Scores queries against candidates, for as long as the model's weights stay as they are.

    A query is an anchor and a directed relation: `r` asks for tails, and `r + num_relations` for
    heads. This base class works for any model, by calling its `forward` in blocks.
    """

    #: Whether `scores` keeps enough precision under bfloat16 autocast to train with.
    mixed_precision = False
    #: Whether a query's first tensor times the candidates orders them as their scores do.
    product = False

    def __init__(self, model: KGEModel, step: Step | None = None) -> None:
        self.model: Any = model
        self.step = step

    def side(self, relation: Tensor) -> tuple[Tensor, Tensor]:
        """The model's own id for each directed relation, and whether the answer is its head."""
        if getattr(self.model, "reciprocal", False):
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
        size = max(_FORWARD_ELEMENTS // self.model.hidden_channels, 1)
        blocks = zip(*(part.flatten().split(size) for part in triples))
        return torch.cat([self.model(*block) for block in blocks]).view(anchor.shape)

    def pairs(self, queries: Queries, candidates: Tensor) -> Tensor:
        """`[b]`: each query against the candidate in its own row."""
        return self.scores(tuple(part[:, None] for part in queries), candidates[:, None]).flatten()

    def relation_loss(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        """`[b]`: cross-entropy of each triple's relation among all (Chen et al. 2021).

        The anchors and the answers come as `candidates` prepares them.
        """
        raise InputError("relation_weight is for complex, distmult and reade.")

    def penalty(self) -> Tensor | float:
        """A loss of the model's own for this training step."""
        return 0.0


class ProductScorer(Scorer):
    """A model whose score rises with a query vector times a candidate vector.

    `queries` returns the vectors first, then optionally an offset for each.
    """

    mixed_precision = True
    product = True

    def link(self, product: Tensor, offset: Tensor | None = None) -> Tensor:
        """The score for a product. It must not fall as the product rises."""
        product = product.to(torch.promote_types(product.dtype, torch.float32))
        return product if offset is None else product + offset

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self.link(inner(queries[0], candidates), *(x[..., None] for x in queries[1:]))

    def pairs(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self.link((queries[0] * candidates).sum(dim=-1), *queries[1:])


def shared_rows(index: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The fewest rows to compute for `index` into a table of `size`, and each one's place there.

    Unlike `unique`, this does not make the host wait for a GPU.
    """
    if size <= len(index):
        return torch.arange(size, device=index.device), index
    return index, torch.arange(len(index), device=index.device)

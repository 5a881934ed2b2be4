"""Decoders that multiply each dimension of an entity by a factor of the relation's."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.crossing import cross
from kgc_pyg.nn.kge.graph_model import GraphScorer


class DistMultDecoder(torch.nn.Module):
    r"""The query :math:`z \odot h`."""

    crossing = 0.0

    def reset_parameters(self) -> None:
        """It has none."""

    def forward(self, z: Tensor, h: Tensor) -> Tensor:
        return z * h

    def diagonal(self, h: Tensor) -> Tensor:
        return h


class DiagonalScorer(GraphScorer):
    """Its regularisers use the decoder's `diagonal`, which costs far less than decoding."""

    @cached_property
    def diagonals(self) -> Tensor:
        """`[2R, d]`: each directed relation's factors."""
        return self.model.decoder.diagonal(self.h)

    def facing(self, answer: Tensor) -> Tensor:
        """An answer's dimensions, in the order of the anchor's that they are multiplied with."""
        return cross(answer, self.model.decoder.crossing)

    def dual_queries(self, answer: Tensor, relation: Tensor) -> Tensor:
        return self.facing(answer) * self.diagonals.index_select(0, relation)

    def relation_loss(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        scores = self.link(self.products(anchor * self.facing(answer), self.diagonals))
        return F.cross_entropy(scores, relation, reduction="none")

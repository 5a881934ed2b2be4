"""ComplEx's score function, for a model that passes messages."""

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.errors import InputError
from kgc_pyg.nn.complex_vectors import between, multiply
from kgc_pyg.nn.fusing import split
from kgc_pyg.nn.kge.graph_model import GraphScorer


def _times(z: Tensor, h: Tensor, sign: float) -> Tensor:
    return multiply(split(z, 2), *h.chunk(2, dim=1), sign)[0]


class ComplExDecoder(torch.nn.Module):
    r"""The complex product :math:`z \odot h`. A vector's second half is its imaginary part."""

    def __init__(self, width: int) -> None:
        super().__init__()
        if width % 2:
            raise InputError(
                f"score_function=complex needs an even hidden_channels, but it is {width}."
            )

    def reset_parameters(self) -> None:
        """It has none."""

    def forward(self, z: Tensor, h: Tensor) -> Tensor:
        return _times(z, h, 1.0)


class ComplExDecoderScorer(GraphScorer):
    """ComplEx's regularisers, on the encoded entities and relations."""

    parts = 2

    def dual_queries(self, answer: Tensor, relation: Tensor) -> Tensor:
        return _times(answer, self.relations(relation), -1.0)

    def relation_loss(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        scores = self.products(between(split(anchor, 2), split(answer, 2), 1.0)[0], self.h)
        return F.cross_entropy(scores, relation, reduction="none")

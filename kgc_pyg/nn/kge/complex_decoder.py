"""ComplEx's score function, for a model that passes messages."""

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.complex_vectors import between, multiply, n3_penalty
from kgc_pyg.nn.fusing import Rows, split
from kgc_pyg.nn.kge.graph_model import GraphScorer


def _even(x: Tensor) -> Tensor:
    return F.pad(x, (0, 1)) if x.size(1) % 2 else x


def _times(z: Tensor, h: Tensor, sign: float) -> Tensor:
    product = multiply(split(_even(z), 2), *_even(h).chunk(2, dim=1), sign)[0]
    return product[:, : z.size(1)]


class ComplExDecoder(torch.nn.Module):
    r"""The complex product :math:`z \odot h`.

    A vector's second half is its imaginary part. With an odd width, its last number is real.
    """

    def reset_parameters(self) -> None:
        """It has none."""

    def forward(self, z: Tensor, h: Tensor) -> Tensor:
        return _times(z, h, 1.0)


class ComplExDecoderScorer(GraphScorer):
    """ComplEx's regularisers, on the encoded entities and relations."""

    def n3(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        return n3_penalty(_even(anchor), Rows(_even(self.h), relation), _even(answer), parts=2)

    def dual_queries(self, answer: Tensor, relation: Tensor) -> Tensor:
        return _times(answer, self.relations(relation), -1.0)

    def relation_loss(self, anchor: Tensor, relation: Tensor, answer: Tensor) -> Tensor:
        (vectors,) = between(split(_even(anchor), 2), split(_even(answer), 2), 1.0)
        return F.cross_entropy(self.products(vectors, _even(self.h)), relation, reduction="none")

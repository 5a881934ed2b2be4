import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_pyg.nn.dropout import dropout
from kgc_pyg.nn.kge.decoder_model import DecoderModel, DecoderScorer
from kgc_pyg.nn.protocol import StepSize
from kgc_pyg.nn.scoring import Queries, Scorer, Step
from kgc_pyg.nn.settings import Count, Dropout


class ConvE(DecoderModel):
    r"""The model of "Convolutional 2D Knowledge Graph Embeddings" (Dettmers et al. 2018).

    .. math::
        f_r(h, t) = \mathrm{ReLU}\big(\mathrm{vec}(\mathrm{ReLU}([\bar z_h; \bar h_r] * \omega))
        \, W\big) \cdot z_t + b_t

    The bar reshapes a vector into an image that is as near to square as its size allows, such as
    10 by 20. The bias :math:`b_t` is `node_emb_bias`.

    Args:
        num_filters: The number of kernels (ω).
        kernel_size: The kernels' height and width, as far as the image has room.
        input_dropout: The dropout on the image.
        feature_dropout: The dropout on the convolution's output.
        hidden_dropout: The dropout after W.
        norm: Whether to apply layer normalisation to both inputs, and after W. The paper
            normalises batches, which would tie a step to how processes share its batch.
        **kwargs: The arguments of `DecoderModel`.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        *,
        num_filters: Count = 32,
        kernel_size: Count = 3,
        input_dropout: Dropout = 0.2,
        feature_dropout: Dropout = 0.2,
        hidden_dropout: Dropout = 0.3,
        norm: bool = True,
        **kwargs: Any,
    ) -> None:
        dropouts = input_dropout, feature_dropout, hidden_dropout
        decoder = ConvEDecoder(hidden_channels, num_filters, kernel_size, dropouts, norm)
        super().__init__(num_nodes, num_relations, hidden_channels, decoder=decoder, **kwargs)
        self.node_emb_bias = torch.nn.Embedding(num_nodes, 1, sparse=self.sparse)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.zeros_(self.node_emb_bias.weight)

    def scorer(self, step: Step | None = None) -> Scorer:
        return ConvEScorer(self, step)

    def extra_memory(self, step: StepSize) -> dict[str, int]:
        return {"num_filters or batch_size": 20 * step.queries * self.decoder.lin.in_features}


class ConvEDecoder(torch.nn.Module):
    def __init__(
        self,
        width: int,
        num_filters: int,
        kernel_size: int,
        dropouts: tuple[float, ...],
        norm: bool,
    ) -> None:
        super().__init__()
        rows = max(x for x in range(1, math.isqrt(width) + 1) if width % x == 0)
        self.image, self.dropouts = (2 * rows, width // rows), dropouts
        kernel = min(kernel_size, self.image[0]), min(kernel_size, self.image[1])
        pixels = math.prod(side - size + 1 for side, size in zip(self.image, kernel))
        self.conv = torch.nn.Conv2d(1, num_filters, kernel)
        self.lin = torch.nn.Linear(num_filters * pixels, width)
        self.norm = torch.nn.LayerNorm(width) if norm else None

    def reset_parameters(self) -> None:
        self.conv.reset_parameters()
        self.lin.reset_parameters()
        if self.norm is not None:
            self.norm.reset_parameters()

    def forward(self, z: Tensor, h: Tensor) -> Tensor:
        on_input, on_features, on_hidden = self.dropouts
        if self.norm is not None:
            z, h = F.layer_norm(z, z.shape[-1:]), F.layer_norm(h, h.shape[-1:])
        image = dropout(torch.cat([z, h], dim=1), on_input, self.training)
        features = self.conv(image.view(-1, 1, *self.image)).relu().flatten(1)
        hidden = self.lin(dropout(features, on_features, self.training)).to(z.dtype)
        hidden = dropout(hidden, on_hidden, self.training)
        return (hidden if self.norm is None else self.norm(hidden)).relu()


class ConvEScorer(DecoderScorer):
    """The bias is one more column of the product."""

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        query = self.model.decoder(self.model.node_emb(anchor), self.relations(relation))
        return (F.pad(query, (0, 1), value=1.0),)

    def candidates(self, index: Tensor) -> Tensor:
        return torch.cat([self.model.node_emb(index), self.model.node_emb_bias(index)], dim=1)

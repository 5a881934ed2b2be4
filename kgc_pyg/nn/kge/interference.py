"""What the three OpticE models share."""

import math
from collections.abc import Callable
from typing import Annotated, Any

import torch
from torch import Tensor

from kgc_pyg.nn.fusing import Result, fused
from kgc_pyg.nn.kge.base import FastKGEModel
from kgc_pyg.nn.losses import negative_sampling_loss
from kgc_pyg.nn.scoring import ProductScorer
from kgc_pyg.nn.settings import NonNegative, Setting

Scale = Annotated[float, Setting(above=0, search_factor=2)]


class InterferenceModel(FastKGEModel):
    r"""Entities are :math:`k` light sources, and a true triple's two beams cancel.

    .. math::
        f_r(h, t) = -\frac{s}{k} \sum_{i=1}^k
        A_h^2 + A_t^2 - 2 A_h A_t \cos(\varphi_h + \varphi_r - \varphi_t)

    `node_emb` and `rel_emb` hold the phases :math:`\varphi`, in radians.

    Args:
        num_nodes: The number of entities.
        num_relations: The number of relations.
        hidden_channels: The number of light sources :math:`k`.
        margin: What `loss` adds to the score (γ).
        scale: The factor that fits the score to the margin (s).
        init_range: Phases start within this multiple of ±π. The paper's is 1.
        sparse: Whether the embeddings' gradients are sparse.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float = 6.0,
        scale: Scale = 10.0,
        init_range: NonNegative = 0.02,
        sparse: bool = False,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, sparse)
        self.margin, self.scale, self.init_range = margin, scale, init_range
        InterferenceModel.reset_parameters(self)

    def reset_parameters(self) -> None:
        self.reset_phases(self.node_emb, self.rel_emb)

    def reset_phases(self, *embeddings: torch.nn.Embedding) -> None:
        bound = self.init_range * math.pi
        for embedding in embeddings:
            torch.nn.init.uniform_(embedding.weight, -bound, bound)

    def figure_values(self) -> dict[str, Callable[..., Any]]:
        return {"phases": lambda: self.rel_emb.weight}

    def interfere(self, a_h: Tensor | float, a_t: Tensor | float, difference: Tensor) -> Tensor:
        """The score of beams with two amplitudes and a phase difference (Equation 3)."""
        intensity = a_h**2 + a_t**2 - 2 * a_h * a_t * torch.cos(difference)
        return -self.scale * intensity.mean(dim=-1)

    def loss(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        """The paper's loss with one random negative a triple, as in PyG's own models."""
        positive = self(head_index, rel_type, tail_index)
        negative = self(*self.random_sample(head_index, rel_type, tail_index))
        return negative_sampling_loss(positive, negative[:, None], margin=self.margin).mean()


@fused
def beam(m: Any, phase: Any, amplitude: Any) -> Result:
    """Beams in the plane: all the first coordinates, and then all the second."""
    return Result([amplitude * m.cos(phase), amplitude * m.sin(phase)])


class InterferenceScorer(ProductScorer):
    def rotation(self, relation: Tensor) -> Tensor:
        """What each directed relation adds to the anchor's phase to give the answer's."""
        relation, head = self.side(relation)
        return self.model.rel_emb(relation) * (1 - 2 * head[:, None].to(torch.int8))

    @property
    def unit(self) -> float:
        return self.model.scale / self.model.hidden_channels

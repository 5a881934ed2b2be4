import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding

from kgc_pyg.nn.kge.interference import InterferenceModel, InterferenceScorer, Scale, beam
from kgc_pyg.nn.scoring import Queries, Scorer, Step
from kgc_pyg.nn.settings import NonNegative


class AOpticE(InterferenceModel):
    r"""aOpticE, from "OpticE: A Coherence Theory-Based Model for Link Prediction".

    Each entity learns its amplitudes :math:`A`, in `node_emb_amplitude`, whatever the relation.
    The score and the arguments are `InterferenceModel`'s.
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
        super().__init__(
            num_nodes, num_relations, hidden_channels, margin, scale, init_range, sparse
        )
        self.node_emb_amplitude = Embedding(num_nodes, hidden_channels, sparse=sparse)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        spread = self.init_range
        torch.nn.init.uniform_(self.node_emb_amplitude.weight, 1 - spread, 1 + spread)

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        head, tail = self.node_emb(head_index), self.node_emb(tail_index)
        a_h, a_t = self.node_emb_amplitude(head_index), self.node_emb_amplitude(tail_index)
        return self.interfere(a_h, a_t, head + self.rel_emb(rel_type) - tail)

    def scorer(self, step: Step | None = None) -> Scorer:
        return AOpticEScorer(self, step)


class AOpticEScorer(InterferenceScorer):
    """A candidate is `[A cos x, A sin x, mean(A²)]`."""

    def _beam(self, index: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
        amplitude = self.model.node_emb_amplitude(index)
        return beam(phase, amplitude)[0], amplitude.square().mean(dim=1)

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        vector, power = self._beam(anchor, self.model.node_emb(anchor) + self.rotation(relation))
        scale = self.model.scale
        return F.pad(2 * self.unit * vector, (0, 1), value=-scale), -scale * power

    def candidates(self, index: Tensor) -> Tensor:
        vector, power = self._beam(index, self.model.node_emb(index))
        return torch.cat([vector, power[:, None].to(vector.dtype)], dim=1)

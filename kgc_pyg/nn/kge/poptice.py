from torch import Tensor

from kgc_pyg.nn.kge.interference import InterferenceModel, InterferenceScorer, beam
from kgc_pyg.nn.scoring import Queries, Scorer, Step


class POpticE(InterferenceModel):
    r"""pOpticE, from "OpticE: A Coherence Theory-Based Model for Link Prediction": phases alone.

    .. math::
        f_r(h, t) = -\frac{s}{k} \lVert 2 - 2\cos(\varphi_h + \varphi_r - \varphi_t) \rVert_1

    The paper prints it without the minus sign. The arguments are `InterferenceModel`'s.
    """

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        head, tail = self.node_emb(head_index), self.node_emb(tail_index)
        return self.interfere(1.0, 1.0, head + self.rel_emb(rel_type) - tail)

    def scorer(self, step: Step | None = None) -> Scorer:
        return POpticEScorer(self, step)


class POpticEScorer(InterferenceScorer):
    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        phase = self.model.node_emb(anchor) + self.rotation(relation)
        offset = phase.new_full(anchor.shape, -2 * self.model.scale)
        return beam(phase, 2 * self.unit)[0], offset

    def candidates(self, index: Tensor) -> Tensor:
        return beam(self.model.node_emb(index), 1.0)[0]

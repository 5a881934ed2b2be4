from collections.abc import Callable
from typing import Annotated, Any

import torch
from torch import Tensor
from torch.nn import Embedding

from kgc_pyg.nn.fusing import Result, Rows, fused
from kgc_pyg.nn.kge.interference import InterferenceModel, InterferenceScorer, Scale
from kgc_pyg.nn.scoring import Queries, Scorer, Step, shared_rows
from kgc_pyg.nn.settings import NonNegative, Setting


class OpticE(InterferenceModel):
    r"""The model of "OpticE: A Coherence Theory-Based Model for Link Prediction" (Gui et al.).

    A relation turns the head's phase, and modulates the amplitudes of both entities:

    .. math::
        A_h &= 1 + \lambda \cos(\varphi_h + \phi_r) \\
        A_t &= 1 + \lambda \cos(\varphi_t + \phi'_r) \\
        f_r(h, t) &= -\frac{s}{k} \sum_{i=1}^k
        A_h^2 + A_t^2 - 2 A_h A_t \cos(\varphi_h + \varphi_r - \varphi_t)

    Args:
        modulation: How far a relation changes an amplitude (λ).

    The other arguments are `InterferenceModel`'s.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float = 6.0,
        scale: Scale = 10.0,
        modulation: Annotated[float, Setting(least=0, search_range=(0.1, 0.9))] = 0.5,
        init_range: NonNegative = 0.02,
        sparse: bool = False,
    ) -> None:
        super().__init__(
            num_nodes, num_relations, hidden_channels, margin, scale, init_range, sparse
        )
        self.modulation = modulation
        self.rel_emb_head = Embedding(num_relations, hidden_channels, sparse=sparse)
        self.rel_emb_tail = Embedding(num_relations, hidden_channels, sparse=sparse)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.reset_phases(self.rel_emb_head, self.rel_emb_tail)

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        head, tail = self.node_emb(head_index), self.node_emb(tail_index)
        a_h = 1 + self.modulation * torch.cos(head + self.rel_emb_head(rel_type))
        a_t = 1 + self.modulation * torch.cos(tail + self.rel_emb_tail(rel_type))
        return self.interfere(a_h, a_t, head + self.rel_emb(rel_type) - tail)

    def scorer(self, step: Step | None = None) -> Scorer:
        return OpticEScorer(self, step)

    def beams(self, entities: Tensor, relation: int, side: str) -> Tensor:
        """`[n, k]` complex numbers: the paper's M_r(h) for the `"head"` side, or else M'_r(t)."""
        phase = self.node_emb.weight[entities]
        table = self.rel_emb_head if side == "head" else self.rel_emb_tail
        amplitude = 1 + self.modulation * torch.cos(phase + table.weight[relation])
        turn = self.rel_emb.weight[relation] if side == "head" else 0
        return torch.polar(amplitude, phase + turn)

    def figure_values(self) -> dict[str, Callable[..., Any]]:
        own: dict[str, Any] = {"beams": self.beams, "modulation": lambda: self.modulation}
        return {**super().figure_values(), **own}


@fused
def _query(m: Any, phase: Any, relation: Any, unit: Any, modulation: Any) -> Result:
    """Write the candidate as the unit vector `z`, the anchor's modulated beam as `u`, and the
    candidate's amplitude as `1 + z·p`. With `v = 2u - p`, minus the intensity is

        2 z·(u - p) + (z·p)(z·v) - |u|² - 1

    and `2 (z·p)(z·v)` is `p·v` plus the complex product `p v` dotted with `[cos 2x, sin 2x]`.
    """
    turn, near, px, py = relation
    amplitude = 1 + modulation * m.cos(phase + near)
    ux, uy = amplitude * m.cos(phase + turn), amplitude * m.sin(phase + turn)
    vx, vy = unit * (ux - px / 2), unit * (uy - py / 2)  # with the factor s / 2k
    parts = 2 * unit * (ux - px), 2 * unit * (uy - py), px * vx - py * vy, px * vy + py * vx
    return Result(parts, [px * vx + py * vy - unit * amplitude**2])


@fused
def _candidate(m: Any, phase: Any) -> Result:
    cos, sin = m.cos(phase), m.sin(phase)
    return Result([cos, sin, 1 - 2 * sin**2, 2 * sin * cos])


class OpticEScorer(InterferenceScorer):
    """OpticE as an inner product with the candidate's `[cos x, sin x, cos 2x, sin 2x]`."""

    def queries(self, anchor: Tensor, relation: Tensor) -> Queries:
        model = self.model
        rows, position = shared_rows(relation, model.num_relations * (1 if model.reciprocal else 2))
        own, head = self.side(rows)
        at_head, at_tail = model.rel_emb_head(own), model.rel_emb_tail(own)
        near = torch.where(head[:, None], at_tail, at_head)
        far = torch.where(head[:, None], at_head, at_tail)
        px, py = model.modulation * far.cos(), -model.modulation * far.sin()
        table = Rows(torch.stack([self.rotation(rows), near, px, py], dim=1), position)
        vector, offset = _query(model.node_emb(anchor), table, self.unit, model.modulation)
        return vector, offset - model.scale

    def candidates(self, index: Tensor) -> Tensor:
        return _candidate(self.model.node_emb(index))[0]

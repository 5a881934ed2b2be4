"""Figures 2 to 4 of the OpticE paper."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.nn import OpticE
from kgc_pyg.nn.kge.interference import InterferenceModel
from kgc_pyg.plot.canvas import canvas, label, legend
from kgc_pyg.run import Run

Relations = str | Sequence[str]
_MOST_ENTITIES = 5000


def _relations(run: Run, relations: Relations, needs: type) -> dict[str, int]:
    if not isinstance(run.model, needs):
        raise InputError(f"This figure is of an OpticE model, not of {run.record['title']}.")
    names = [relations] if isinstance(relations, str) else list(relations)
    if not names:
        raise InputError("Name one or more relations, with --relation.")
    return {name: run.vocabulary.relations.id(name) for name in names}


def _beams(run: Run, entities: Tensor, relation: int, side: str) -> Tensor:
    """`[n, k]` complex numbers: the paper's M_r(h) or M'_r(t)."""
    check_choice("side", side, ("head", "tail"))
    model = run.model
    phase = model.node_emb.weight.detach()[entities].cpu()
    table = model.rel_emb_head if side == "head" else model.rel_emb_tail
    shift, turn = (x.weight[relation].detach().cpu() for x in (table, model.rel_emb))
    amplitude = 1 + model.modulation * torch.cos(phase + shift)
    return torch.polar(amplitude, phase + turn * (side == "head"))


def orbits(run: Run, entity: str, relations: Relations, side: str = "head") -> Any:
    """Figure 2: one entity's light sources in the complex plane, under each relation.

    The radius is the amplitude itself. The paper plots its logarithm.
    """
    chosen = _relations(run, relations, OpticE)
    index = torch.tensor([run.vocabulary.entities.id(entity)])
    figure, axes = canvas(size=(4.6, 5))
    beams = (_beams(run, index, r, side)[0] for r in chosen.values())
    handles = [axes.scatter(z.real, z.imag, s=8, alpha=0.7) for z in beams]
    axes.set(aspect="equal", xlabel="real", ylabel="imaginary", title=f"{label(entity)} as {side}")
    legend(figure, handles, list(chosen))
    return figure


def _histograms(values: dict[str, Tensor], bounds: tuple[float, float], xlabel: str) -> Any:
    figure, axes = canvas()
    handles = []
    for x in values.values():
        counts, edges = torch.histogram(x, bins=48, range=bounds)
        handles.append(axes.stairs(counts / len(x), edges, fill=True, alpha=0.55))
    axes.set(xlabel=xlabel, ylabel="share of dimensions")
    legend(figure, handles, list(values))
    return figure


def amplitudes(run: Run, relations: Relations, side: str = "head") -> Any:
    """Figure 3: each dimension's amplitude, averaged over a relation's heads or tails."""
    head, rel, tail = run.graph.triples("all")
    values = {}
    for name, r in _relations(run, relations, OpticE).items():
        entities = (head if side == "head" else tail)[rel == r].unique()[:_MOST_ENTITIES]
        values[name] = _beams(run, entities, r, side).abs().mean(dim=0)
    swing = run.model.modulation
    return _histograms(values, (1 - swing, 1 + swing), f"mean amplitude of the {side}s")


def phases(run: Run, relations: Relations) -> Any:
    """Figure 4: a relation's phases. A symmetric relation has them at 0 and ±π."""
    chosen = _relations(run, relations, InterferenceModel)
    wrapped = (run.model.rel_emb.weight.detach().cpu() + math.pi) % (2 * math.pi) - math.pi
    values = {name: wrapped[r] for name, r in chosen.items()}
    return _histograms(values, (-math.pi, math.pi), "phase, in radians")

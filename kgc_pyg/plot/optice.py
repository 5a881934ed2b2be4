"""Figures 2 to 4 of the OpticE paper."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.plot.canvas import canvas, label, legend
from kgc_pyg.plot.values import model_values
from kgc_pyg.run import Run

Relations = str | Sequence[str]
_MOST_ENTITIES = 5000
_OPTICE = "an OpticE model"
_SIDES = ("head", "tail")


def _relations(run: Run, relations: Relations) -> dict[str, int]:
    names = [relations] if isinstance(relations, str) else list(relations)
    if not names:
        raise InputError("Name one or more relations, with --relation.")
    return {name: run.vocabulary.relations.id(name) for name in names}


def orbits(run: Run, entity: str, relations: Relations, side: str = "head") -> Any:
    """Figure 2: one entity's light sources in the complex plane, under each relation.

    The radius is the amplitude itself. The paper plots its logarithm.
    """
    beams_of, chosen = model_values(run, "beams", _OPTICE), _relations(run, relations)
    check_choice("side", side, _SIDES)
    index = torch.tensor([run.vocabulary.entities.id(entity)])
    figure, axes = canvas(size=(4.6, 5))
    beams = (beams_of(index, r, side)[0] for r in chosen.values())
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
    beams_of = model_values(run, "beams", _OPTICE)
    check_choice("side", side, _SIDES)
    head, rel, tail = run.graph.triples("all")
    values = {}
    for name, r in _relations(run, relations).items():
        entities = (head if side == "head" else tail)[rel == r].unique()[:_MOST_ENTITIES]
        values[name] = beams_of(entities, r, side).abs().mean(dim=0)
    swing = model_values(run, "modulation", _OPTICE)().item()
    return _histograms(values, (1 - swing, 1 + swing), f"mean amplitude of the {side}s")


def phases(run: Run, relations: Relations) -> Any:
    """Figure 4: a relation's phases. A symmetric relation has them at 0 and ±π."""
    turns, chosen = model_values(run, "phases", _OPTICE)(), _relations(run, relations)
    wrapped = (turns + math.pi) % (2 * math.pi) - math.pi
    values = {name: wrapped[r] for name, r in chosen.items()}
    return _histograms(values, (-math.pi, math.pi), "phase, in radians")

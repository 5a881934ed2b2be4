"""Figures of a trained run, as matplotlib `Figure`s. They need the `[plot]` extra."""

from kgc_pyg.plot.comparison import ablations, sensitivity
from kgc_pyg.plot.optice import amplitudes, orbits, phases
from kgc_pyg.plot.reade import gates
from kgc_pyg.plot.training import learning_curve

__all__ = ["ablations", "amplitudes", "gates", "learning_curve", "orbits", "phases", "sensitivity"]

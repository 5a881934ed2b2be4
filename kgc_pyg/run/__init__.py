"""A trained model with its names: training, saving, loading, predicting and exporting."""

from kgc_pyg.run.load import load
from kgc_pyg.run.run import Run
from kgc_pyg.run.train import train

__all__ = ["Run", "load", "train"]

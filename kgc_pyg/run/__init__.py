"""A trained model with its names: training, saving, loading, predicting and exporting."""

from kgc_pyg.run.ensembling import ensemble
from kgc_pyg.run.load import load
from kgc_pyg.run.run import Run
from kgc_pyg.run.train import train
from kgc_pyg.run.tuning import tune

__all__ = ["Run", "ensemble", "load", "train", "tune"]

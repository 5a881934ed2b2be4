"""A trained model with its names.

`jobs` make runs out of `stages`, `folder` stores them, and `answering` and `export` use them.
"""

from kgc_pyg.run.jobs.ensembling import ensemble
from kgc_pyg.run.jobs.seeds import train_seeds
from kgc_pyg.run.jobs.train import train
from kgc_pyg.run.jobs.tuning import tune
from kgc_pyg.run.load import load
from kgc_pyg.run.run import Run

__all__ = ["Run", "ensemble", "load", "train", "train_seeds", "tune"]

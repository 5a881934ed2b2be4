"""Recipes and the training loop, for any `KGEModel`."""

from kgc_pyg.training.callbacks import Callback, TensorBoard
from kgc_pyg.training.loop import Diverged, Trainer
from kgc_pyg.training.models import MODELS, build_model
from kgc_pyg.training.objective import Objective
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.recipes import choose_recipe

__all__ = [
    "MODELS",
    "Callback",
    "Diverged",
    "Objective",
    "Recipe",
    "TensorBoard",
    "Trainer",
    "build_model",
    "choose_recipe",
]

"""The settings that tuning tries around a recipe."""

from collections.abc import Collection
from typing import Any

from kgc_pyg.training.recipe import Recipe

# The factor that a value may move by in either direction.
_SCALED = {
    "lr": 4,
    "shared_lr_factor": 3,
    "relation_lr_factor": 3,
    "scale": 2,
    "contrastive_weight": 5,
    "neighbor_weight": 3,
    "l2_weight": 3,
    "n3_weight": 4,
    "relation_weight": 8,
    "weight_decay": 5,
    "margin": 2,
    "temperature": 2,
}
# How far it may rise from 0. For the others, 0 is an ablation or suits the model, and stays.
_FROM_ZERO = {"relation_weight": 4.0, "weight_decay": 0.25, "margin": 2.0, "temperature": 2.0}
_RANGES = {
    "hold": (0.0, 0.7),
    "degree_power": (0.0, 1.0),
    "modulation": (0.1, 0.9),
    "softmax_weight": (0.0, 2.0),
    "label_smoothing": (0.0, 0.3),
    "entity_dropout": (0.0, 0.6),
    "feature_dropout": (0.0, 0.6),
}
_KINDS: dict[str, list[Any]] = {
    "sampling": ["uniform", "adversarial", "bernoulli"],
    "anchor_negative": [False, True],
    "mask_known": [False, True],
    "frequency_weights": [False, True],
}
_OF_NEGATIVE_SAMPLING = {"sampling", "margin", "temperature", "softmax_weight"}


def search_space(recipe: Recipe, fixed: Collection[str]) -> dict[str, Any]:
    """Optuna distributions, which all hold the recipe's own values."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    values, space = recipe.flat(), {}
    skipped = set(fixed)
    if recipe.loss != "negative-sampling":
        skipped |= _OF_NEGATIVE_SAMPLING
    if not (recipe.n3_weight or recipe.relation_weight):
        skipped.add("relation_weight")
    for key, value in values.items():
        if key in _SCALED and value:
            factor = _SCALED[key]
            space[key] = FloatDistribution(value / factor, value * factor, log=True)
        elif key in _FROM_ZERO:
            space[key] = FloatDistribution(0, _FROM_ZERO[key])
        elif key in _RANGES:
            low, high = _RANGES[key]
            space[key] = FloatDistribution(min(low, value), max(high, value))
    kinds = {key: CategoricalDistribution(choices) for key, choices in _KINDS.items()}
    return {key: x for key, x in {**space, **kinds}.items() if key not in skipped}

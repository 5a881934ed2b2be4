"""The settings that tuning tries around a recipe."""

from collections.abc import Collection
from typing import Any

from kgc_pyg.training.recipe import Recipe


def search_space(recipe: Recipe, fixed: Collection[str]) -> dict[str, Any]:
    """Optuna distributions, from each `Setting`. They all hold the recipe's own values."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    values, space = recipe.flat(), dict[str, Any]()
    for key, setting in recipe.settings().items():
        if key in fixed or (setting.search_if and not setting.search_if(values)):
            continue
        value, factor = values[key], setting.search_factor
        if factor and value:
            space[key] = FloatDistribution(value / factor, value * factor, log=True)
        elif setting.search_range:
            low, high = setting.search_range
            space[key] = FloatDistribution(min(low, value), max(high, value))
        elif setting.search_choices:
            space[key] = CategoricalDistribution(setting.choices or (False, True))
    return space

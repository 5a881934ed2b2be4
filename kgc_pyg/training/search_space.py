"""The settings that tuning tries around a recipe, and how it picks the next values."""

import random
from collections.abc import Collection
from typing import Any

lazy import optuna
lazy from optuna.distributions import CategoricalDistribution, FloatDistribution

from kgc_pyg.training.recipe import Recipe

_RANDOM_TRIALS = 20
_CHANGES = 3


def search_space(recipe: Recipe, fixed: Collection[str]) -> dict[str, Any]:
    """Optuna distributions, from each `Setting`. They all hold the recipe's own values."""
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


def suggest(study: Any, space: dict[str, Any], seed: int) -> dict[str, Any]:
    """The best trial with a few settings changed. Changing all at once nearly always does harm.

    It asks a copy of the study, so that a trial that is interrupted leaves no trace.
    """
    copy = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed),
    )
    copy.add_trials(study.trials)
    changed = random.Random(seed).sample(sorted(space), min(_CHANGES, len(space)))
    return {**study.best_params, **copy.ask({key: space[key] for key in changed}).params}

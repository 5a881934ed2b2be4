"""Choosing a recipe: a packaged one, the user's file, or one made from the graph's size."""

import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError, unknown
from kgc_pyg.training.models import model_defaults, setting_defaults
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.recipes.sized import sized_settings

RecipeSource = str | os.PathLike | Mapping[str, Any] | Recipe | None
_FAMILY = {"poptice": "optice", "aoptice": "optice", "sacn": "reade"}


def _family(model: str) -> str:
    return _FAMILY.get(model, model if model in _FAMILY.values() else "pyg")


def _book(model: str) -> dict[str, Any]:
    path = files(__name__).joinpath(f"{_family(model)}.toml")
    return tomllib.loads(path.read_text(encoding="utf-8"))


def best_known(model: str) -> list[str]:
    """The data sets for which a model has a `best` recipe."""
    return [data for data, models in _book(model)["best"].items() if model in models]


def _packaged(model: str, name: str, graph: KnowledgeGraph) -> dict[str, Any]:
    """Later layers win: the family's base, the size, the named recipe, and that for the data set.

    A table may hold one table for each model of the family.
    """
    book, dataset = _book(model), getattr(graph, "dataset", "")
    names = ["auto", *(key for key in book if key != "base")]
    if name not in names:
        raise unknown(f"recipe or .toml file for {model}", name, names)
    if name == "best" and dataset not in best_known(model):
        where = f", only for {', '.join(best_known(model))}" if best_known(model) else ""
        raise InputError(
            f"{model} has no best recipe for this graph{where}. Leave out --recipe, or search for "
            "one with kgc-pyg tune."
        )
    named = book.get(name, {})
    values: dict[str, Any] = {}
    sized = sized_settings(_family(model), model, graph)
    for layer in (book["base"], sized, named, named.get(dataset, {})):
        values |= {key: x for key, x in layer.items() if not isinstance(x, dict)}
        values |= layer.get(model, {})
    allowed = setting_defaults(model)
    return {key: value for key, value in values.items() if key in allowed}


def choose_recipe(
    model: str,
    graph: KnowledgeGraph,
    recipe: RecipeSource = None,
    settings: Mapping[str, Any] | None = None,
) -> Recipe:
    """A file's or a dictionary's settings change the quick recipe, and `settings` changes both.

    Args:
        model: A model's name, or `custom`.
        recipe: `quick` (the default), `auto` (from the size alone), `best`, `paper`, a TOML
            file or a dictionary.
    """
    defaults = model_defaults(model)
    name, own = "quick", {}
    if isinstance(recipe, Recipe):
        own = recipe.flat()
    elif isinstance(recipe, Mapping):
        own = dict(recipe)
    elif recipe is not None and (Path(recipe).suffix or os.sep in str(recipe)):
        try:
            own = tomllib.loads(Path(recipe).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the recipe {recipe}: {error}") from None
    elif recipe is not None:
        name = str(recipe)
    return Recipe.of({**_packaged(model, name, graph), **own, **(settings or {})}, defaults)


def stored_recipe(model: str, values: Mapping[str, Any]) -> Recipe:
    """The recipe that a run stored. A setting that is newer than the run has its default."""
    return Recipe.of(values, model_defaults(model))

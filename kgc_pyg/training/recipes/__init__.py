"""Choosing a recipe. Each model's packaged ones are in the file of its name, beside this one."""

import logging
import math
import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.errors import InputError, unknown
from kgc_pyg.training.models import model_settings, name_of
from kgc_pyg.training.recipe import Recipe
from kgc_pyg.training.recipes.rules import GraphSize, follow
from kgc_pyg.training.upgrade import upgrade_settings

logger = logging.getLogger("kgc_pyg")
RecipeSource = str | os.PathLike | Mapping[str, Any] | Recipe | None
_FALLBACK = "registered.toml"


def _model_file(model: str) -> tuple[str, dict[str, Any]]:
    folder = files(__name__)
    name = f"{model}.toml" if folder.joinpath(f"{model}.toml").is_file() else _FALLBACK
    return name, tomllib.loads(folder.joinpath(name).read_text(encoding="utf-8"))


def best_known(model: str) -> list[str]:
    """The data sets for which a model has a `best` recipe."""
    return list(_model_file(model)[1].get("best", {}))


def _packaged(
    model: str, name: str, graph: KnowledgeGraph, core_minutes: float, evidence: bool
) -> tuple[str, dict[str, Any]]:
    """Where a packaged recipe stands, and its values. It is one table, and inherits from none."""
    file, tables = _model_file(model)
    dataset = "" if name == "auto" else getattr(graph, "dataset", "")
    names = list(dict.fromkeys(["auto", *tables, "best"]))
    if name not in names:
        raise unknown(f"recipe or .toml file for {model}", name, names)
    if name != "best":
        heading = "quick" if name == "auto" else name
        table = tables[heading]
    elif dataset in best_known(model):
        heading, table = f"best.{dataset}", tables["best"][dataset]
    else:
        where = f", only for {', '.join(best_known(model))}" if best_known(model) else ""
        raise InputError(
            f"{model} has no best recipe for this graph{where}. Leave out --recipe, or search for "
            "one with kgc-pyg tune."
        )
    size = GraphSize(graph.num_nodes, graph.num_edges, dataset, core_minutes, evidence)
    values = follow(table, size)
    if file == _FALLBACK and "hidden_channels" not in model_settings(model):
        del values["hidden_channels"]
    return f"{file} [{heading}]", values


def _read(path: str | os.PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the recipe {path}: {error}") from None


def _layered(model: str | type, layers: Mapping[str, Mapping[str, Any]]) -> Recipe:
    upgraded: dict[str, Mapping[str, Any]] = {}
    below: dict[str, Any] = {}
    for origin, layer in layers.items():
        upgraded[origin] = values = upgrade_settings(model, layer, below)
        below |= values
        if retired := sorted(layer.keys() - values.keys()):
            changed = [f"{key} = {x!r}" for key, x in values.items() if layer.get(key) != x]
            advice = f"Write {' and '.join(changed)} instead." if changed else "Leave it out."
            logger.warning("%s: %s has been retired. %s", origin, " and ".join(retired), advice)
    return Recipe.of(upgraded, model_settings(model))


def choose_recipe(
    model: str | type,
    graph: KnowledgeGraph,
    recipe: RecipeSource = None,
    settings: Mapping[str, Any] | None = None,
    core_minutes: float = math.inf,
    evidence: bool = False,
) -> Recipe:
    """The recipe for a job. Each value is from the last of four layers that has it.

    They are the default, one table of the model's packaged file, the user's own `recipe`, and
    `settings`. The result's `origins` say which it was.

    Args:
        model: A model's name or class, or `custom` for a user's model that is already built.
        recipe: `quick` (the default), `auto` (from the size alone), `best`, `paper`, or else a
            TOML file, a dictionary or a `Recipe`, which changes the quick recipe.
        core_minutes: A time limit times the number of threads. A short one narrows the model.
        evidence: Whether evidence will re-rank the model, which may then train for fewer steps.
    """
    model_settings(model)  # refuses an unknown name before it is used as that of a file
    name, own = "quick", {}
    if isinstance(recipe, Recipe):
        own = {"recipe": recipe.flat()}
    elif isinstance(recipe, Mapping):
        own = {"recipe": dict(recipe)}
    elif recipe is not None and (Path(recipe).suffix or os.sep in str(recipe)):
        own = {str(recipe): _read(recipe)}
    elif recipe is not None:
        name = str(recipe)
    table, packaged = _packaged(name_of(model), name, graph, core_minutes, evidence)
    return _layered(model, {table: packaged, **own, "settings": settings or {}})


def stored_recipe(model: str | type, values: Mapping[str, Any]) -> Recipe:
    """The recipe that a run stored. A setting that is newer than the run has its default."""
    return Recipe.of({"stored": upgrade_settings(model, values)}, model_settings(model))

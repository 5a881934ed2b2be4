"""From what a user asks for to a model on its device, and its recipe."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
import torch.distributed as dist
from torch_geometric.nn import KGEModel

from kgc_pyg.data.graph import KnowledgeGraph
from kgc_pyg.data.known import KnownTriples
from kgc_pyg.errors import InputError
from kgc_pyg.nn import protocol
from kgc_pyg.training.loop import give_graph, seeded
from kgc_pyg.training.memory import check_memory
from kgc_pyg.training.models import (
    CUSTOM,
    MODELS,
    build_model,
    model_class,
    model_settings,
    name_of,
)
from kgc_pyg.training.parallel import core_minutes
from kgc_pyg.training.recipe import TRAINER_SETTINGS, Recipe
from kgc_pyg.training.recipes import RecipeSource, choose_recipe
from kgc_pyg.training.storage import describe

logger = logging.getLogger("kgc_pyg")


def prepare(
    graph: KnowledgeGraph,
    model: str | KGEModel,
    recipe: RecipeSource = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: torch.device | str = "cpu",
    max_minutes: float | None = None,
    evidence: bool = False,
) -> tuple[KGEModel, Recipe]:
    """Builds a named model, or gives a built one the graph. A job that cannot fit is refused."""
    device, settings = torch.device(device), settings or {}
    if isinstance(model, KGEModel):
        chosen = _recipe_of_built(model, graph, recipe, settings)
        check_memory(model, graph, chosen, device, _copies(device))
        before = protocol.trained_on(model)
        give_graph(model, graph)
        if before is not None:
            _warn_of_learnt_triples(before, graph)
        model.to(device)
        if dist.is_initialized():  # each process may have drawn its own first weights
            for tensor in model.state_dict().values():
                dist.broadcast(tensor, 0)
        return model, chosen
    if not isinstance(model, str):
        raise InputError(f"model is a name or a KGEModel, not a {type(model).__name__}.")
    limit = core_minutes(max_minutes, device)
    chosen = choose_recipe(model.lower(), graph, recipe, settings, limit, evidence)
    return _built(graph, model.lower(), chosen, seed, device), chosen


def instantiate(
    graph: KnowledgeGraph,
    cls: type,
    recipe: RecipeSource,
    settings: Mapping[str, Any],
    seed: int,
    device: torch.device,
) -> tuple[str | KGEModel, RecipeSource, Mapping[str, Any]]:
    """The `model`, `recipe` and `settings` that train a class. A recipe may set its arguments."""
    if (name := name_of(cls)) != CUSTOM:
        return name, recipe, settings
    chosen = choose_recipe(cls, graph, recipe, settings)
    model = _built(graph, cls, chosen, seed, device)
    origins = {key: chosen.origins[key] for key in TRAINER_SETTINGS}
    reciprocal = protocol.is_reciprocal(model)
    return model, replace(chosen, model={}, reciprocal=reciprocal, origins=origins), {}


def _copies(device: torch.device) -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if device.type == "cpu" else 1


def _built(
    graph: KnowledgeGraph, name: str | type, chosen: Recipe, seed: int, device: torch.device
) -> KGEModel:
    reciprocal = chosen.reciprocal or protocol.is_reciprocal(model_class(name))
    arguments = graph.num_nodes, graph.num_relations, chosen.model, reciprocal, graph.to_dict()
    with torch.device("meta"):
        outline = build_model(name, *arguments)
    check_memory(outline, graph, chosen, device, _copies(device))
    with seeded(device, seed):
        new = build_model(name, *arguments).to(device)
    protocol.belong_to(new, graph)
    return new


def _recipe_of_built(
    model: KGEModel, graph: KnowledgeGraph, source: RecipeSource, settings: Mapping[str, Any]
) -> Recipe:
    """A recipe in which whatever the constructor decided is as the model has it."""
    description = describe(model)
    name = description.name if description.name in MODELS else CUSTOM
    recipe = choose_recipe(name, graph, source, settings)
    built: dict[str, Any] = {key: description.arguments[key] for key in model_settings(name)}
    built["reciprocal"] = description.reciprocal
    if recipe.origins["margin"] == "settings":  # the trainer adds the margin itself
        built.pop("margin", None)
    for key in built.keys() - {"reciprocal"}:
        if recipe.origins[key] == "settings":
            raise InputError(f"{key} belongs to the model's constructor, and the model is built.")
    asked = recipe.origins["reciprocal"] in ("settings", "recipe", str(source))
    if asked and recipe.reciprocal != description.reciprocal:
        raise InputError(
            f"The model is built with reciprocal={description.reciprocal}, and a setting cannot "
            "change that. Leave the setting out, or train a model by name. To build one with "
            "inverse relations, give it twice the graph's relations and `reciprocal = True`."
        )
    return replace(
        recipe,
        **{key: value for key, value in built.items() if key in TRAINER_SETTINGS},
        model={key: description.arguments[key] for key in recipe.model},
        origins={**recipe.origins, **dict.fromkeys(built, "the built model")},
    )


def _warn_of_learnt_triples(before: protocol.TrainedOn, graph: KnowledgeGraph) -> None:
    held_out = torch.cat([graph.valid_triples, graph.test_triples]).to(before.triples[0].device)
    known = KnownTriples(before.triples, graph.num_nodes, graph.num_relations)
    if count := int(known.contains(*held_out.T).sum()):
        logger.warning(
            "The model has already been trained on %s of this graph's %s held-out triples, so its "
            "metrics will be too high. Train a new model to measure it.",
            f"{count:,}",
            f"{len(held_out):,}",
        )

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
from kgc_pyg.errors import InputError
from kgc_pyg.nn import protocol
from kgc_pyg.training.loop import seeded
from kgc_pyg.training.memory import check_memory
from kgc_pyg.training.models import build_model, model_defaults
from kgc_pyg.training.recipe import Recipe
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
) -> tuple[KGEModel, Recipe]:
    """Builds a named model, or gives a built one the graph. A job that cannot fit is refused."""
    device, settings = torch.device(device), settings or {}
    copies = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if device.type == "cpu" else 1
    if isinstance(model, KGEModel):
        description = describe(model)
        name, own = description.name, description.arguments
        for key in model_defaults(name).keys() & settings.keys() - {"margin"}:
            raise InputError(f"{key} belongs to the model's constructor, and the model is built.")
        margin = {"margin": own["margin"]} if "margin" in model_defaults(name) else {}
        chosen = choose_recipe(name, graph, recipe, {**margin, **settings})
        built = {key: own[key] for key in chosen.model}
        chosen = replace(chosen, model=built, reciprocal=description.reciprocal)
        check_memory(model, graph, chosen, device, copies)
        protocol.use_graph(model, graph.to_dict())
        protocol.belong_to(model, graph)
        model.to(device)
        if dist.is_initialized():  # each process may have drawn its own first weights
            for tensor in model.state_dict().values():
                dist.broadcast(tensor, 0)
        return model, chosen
    if not isinstance(model, str):
        raise InputError(f"model is a name or a KGEModel, not a {type(model).__name__}.")

    name = model.lower()
    chosen = choose_recipe(name, graph, recipe, settings)
    arguments = graph.num_nodes, graph.num_relations, chosen.model, chosen.reciprocal
    with torch.device("meta"):
        outline = build_model(name, *arguments, graph.to_dict())
    check_memory(outline, graph, chosen, device, copies)
    with seeded(device, seed):
        new = build_model(name, *arguments, graph.to_dict()).to(device)
    protocol.belong_to(new, graph)
    return new, chosen

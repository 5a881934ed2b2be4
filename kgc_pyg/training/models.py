"""Models by name, and the settings that rebuild one."""

import inspect
from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.nn import Embedding
from torch_geometric.nn import ComplEx, DistMult, KGEModel, RotatE, TransE

from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.nn import SACN, AOpticE, OpticE, POpticE, ReadE
from kgc_pyg.nn.kge.graph_model import GraphModel
from kgc_pyg.training.recipe import Recipe

MODELS: dict[str, type[KGEModel]] = {
    "optice": OpticE,
    "poptice": POpticE,
    "aoptice": AOpticE,
    "reade": ReadE,
    "sacn": SACN,
    "transe": TransE,
    "distmult": DistMult,
    "complex": ComplEx,
    "rotate": RotatE,
}
CUSTOM = "custom"


def model_defaults(name: str) -> dict[str, Any]:
    """The constructor arguments that a recipe may set, with their defaults."""
    if name == CUSTOM:
        return {}
    check_choice("model", name, MODELS)
    classes = [MODELS[name], *([GraphModel] if passes_messages(name) else [])]
    parameters = [p for cls in classes for p in inspect.signature(cls).parameters.values()]
    defaults = {p.name: p.default for p in parameters if type(p.default) in (bool, int, float, str)}
    defaults.pop("sparse", None)  # the trainer decides
    if MODELS[name].__module__.startswith("torch_geometric"):
        defaults.pop("margin", None)  # the recipe's margin is the trainer's
    return {"hidden_channels": 200, **defaults}


def setting_defaults(name: str) -> dict[str, Any]:
    """Every setting of a model and of the trainer, at its value where no recipe gives one."""
    return {**model_defaults(name), **Recipe().flat()}


def passes_messages(name: str) -> bool:
    return name in MODELS and issubclass(MODELS[name], GraphModel)


def describe(model: KGEModel) -> tuple[str, dict[str, Any]]:
    """A model's name and the arguments that would build it again."""
    name = next((name for name, cls in MODELS.items() if type(model) is cls), CUSTOM)
    keys = [*model_defaults(name), *(["margin"] if name != CUSTOM else [])]
    return name, {key: getattr(model, key) for key in keys if hasattr(model, key)}


def title(model: KGEModel) -> str:
    """The name to report. An ablation or a user's model never passes for one of ours."""
    name = describe(model)[0]
    name = type(model).__name__ if name == CUSTOM else name
    return f"{name} without {model.ablation}" if getattr(model, "ablation", "") else name


def build_model(
    name: str,
    num_nodes: int,
    num_relations: int,
    settings: Mapping[str, Any],
    reciprocal: bool = False,
    tensors: Mapping[str, Tensor] | None = None,
) -> KGEModel:
    """`tensors` holds the `edge_index`, `edge_type` and optional `x` of a model that needs them."""
    check_choice("model", name, MODELS)
    arguments = dict(settings)
    if passes_messages(name):
        given = tensors or {}
        arguments.update({key: given.get(key) for key in ("edge_index", "edge_type", "x")})
    elif reciprocal:
        num_relations *= 2
    try:
        model = MODELS[name](num_nodes, num_relations, **arguments)
    except ValueError as error:
        raise InputError(f"Cannot build {name}: {error}") from None
    model.reciprocal = reciprocal or passes_messages(name)
    return model


def entity_tables(model: KGEModel) -> dict[str, Embedding]:
    """The embeddings with one row for each entity, which PyG names `node_emb` and so on."""
    return {
        name: module
        for name, module in model.named_children()
        if name.startswith("node_emb") and isinstance(module, Embedding)
    }

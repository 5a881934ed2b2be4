"""Models by name, and the settings that rebuild one."""

import inspect
from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch_geometric.nn import ComplEx, DistMult, KGEModel, RotatE, TransE

from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.nn import SACN, AOpticE, OpticE, POpticE, ReadE, protocol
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
    try:
        return protocol.build(
            MODELS[name], num_nodes, num_relations, reciprocal, tensors or {}, settings
        )
    except ValueError as error:
        raise InputError(f"Cannot build {name}: {error}") from None


def takes_features(name: str) -> bool:
    check_choice("model", name, MODELS)
    return protocol.class_takes_features(MODELS[name])


def feature_models() -> list[str]:
    """The names of the models that take features."""
    return list(filter(takes_features, MODELS))

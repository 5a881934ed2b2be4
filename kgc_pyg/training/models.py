"""Models by name."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch_geometric.nn import ComplEx, DistMult, KGEModel, RotatE, TransE

from kgc_pyg.errors import InputError, check_choice
from kgc_pyg.nn import SACN, AOpticE, ConvE, OpticE, POpticE, ReadE, TuckER, protocol
from kgc_pyg.nn.settings import Setting

MODELS: dict[str, type[KGEModel]] = {
    "optice": OpticE,
    "poptice": POpticE,
    "aoptice": AOpticE,
    "reade": ReadE,
    "sacn": SACN,
    "conve": ConvE,
    "tucker": TuckER,
    "transe": TransE,
    "distmult": DistMult,
    "complex": ComplEx,
    "rotate": RotatE,
}
#: The name of any model that is not in `MODELS`.
CUSTOM = "custom"


def model_settings(name: str) -> dict[str, Setting]:
    """The constructor's arguments that a recipe may set."""
    if name == CUSTOM:
        return {}
    check_choice("model", name, MODELS)
    return protocol.class_settings(MODELS[name])


def takes_features(name: str) -> bool:
    check_choice("model", name, MODELS)
    return protocol.class_takes_features(MODELS[name])


def feature_models() -> list[str]:
    """The names of the models that take features."""
    return list(filter(takes_features, MODELS))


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
    sizes = num_nodes, num_relations
    try:
        return protocol.build(MODELS[name], *sizes, reciprocal, tensors or {}, settings)
    except ValueError as error:
        raise InputError(f"Cannot build {name}: {error}") from None
